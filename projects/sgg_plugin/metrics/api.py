"""Evaluation from files or graphs."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike

from ..errors import InputError, SggError
from ..formats import read_annotations
from ..formats.image_names import image_name
from ..formats.lines import read_lines
from ..formats.reading import read_secondary
from ..graph import SceneGraph
from .benchmark import Benchmark, Graphs, blaming, graphs_of
from .bootstrap import compare_tallies
from .caveats import ASK_FOR_TRUE_NAMES, some_of
from .report import Comparison, Report
from .scales import require_true_scale
from .scorer import Scorer
from .subsets import NovelSource, ZeroShotSource
from .tally import Tally
from .truth import Truth

Source = str | PathLike[str] | Graphs


def evaluate(
    truth: Source,
    predictions: Source,
    protocol: str = "standard",
    *,
    train: Source | None = None,
    zero_shot: ZeroShotSource | None = None,
    novel: NovelSource | None = None,
    ks: Iterable[int] | None = None,
    task: str | None = None,
    skip_unknown_images: bool = False,
) -> Report:
    """Score predictions against annotations.

    Args:
        truth, train: annotation files of any format, or graphs. The training set decides which
            triplets are zero-shot, which names are novel, and which predicates are rare.
            No photo is opened, so the same files give the same figures on every machine.
        predictions: a file of scene graph lines, or graphs. They are streamed, not held.
        protocol: "standard", "strict", "reldn", "vrd" or "openimages".
        zero_shot: (subject, predicate, object) names, or a JSON file that lists them.
        novel: the names held out of training, or a JSON file with the lists "novel_objects" and
            "novel_predicates".
        ks: the values of K, in place of the protocol's own.
        task: "predcls", "sgcls" or "sgdet". By default it is inferred from the boxes.
        skip_unknown_images: leave out images that the truth lacks, rather than refuse them.
    """
    benchmark = Benchmark(_truth(truth), protocol, _training_set(train), zero_shot, novel, ks)
    return benchmark.report(_score(benchmark, predictions, task, skip_unknown_images))


def compare(
    truth: Source,
    first: Source,
    second: Source,
    protocol: str = "standard",
    *,
    train: Source | None = None,
    zero_shot: ZeroShotSource | None = None,
    novel: NovelSource | None = None,
    ks: Iterable[int] | None = None,
    task: str | None = None,
    skip_unknown_images: bool = False,
) -> Comparison:
    """Score two models as `evaluate` does, with an interval for each metric's difference."""
    benchmark = Benchmark(_truth(truth), protocol, _training_set(train), zero_shot, novel, ks)
    tallies = [_score(benchmark, each, task, skip_unknown_images) for each in (first, second)]
    return compare_tallies(benchmark, *tallies)


def _truth(source: Source) -> Graphs:
    return read_annotations(source, images=[]) if isinstance(source, str | PathLike) else source


def _training_set(source: Source | None) -> Graphs | None:
    return read_secondary(source, "train") if isinstance(source, str | PathLike) else source


def _predicted(path: str | PathLike[str]) -> Iterator[SceneGraph]:
    try:
        yield from read_lines(path)
    except InputError as error:
        if error.record != "line 1":
            raise
        hint = "Predictions are scene graph lines, which `sgg convert` writes from other formats"
        raise InputError(path, f"{error.problem}. {hint}", error.record) from None


def _score(benchmark: Benchmark, source: Source, task: str | None, skip_unknown: bool) -> Tally:
    scorer = benchmark.scorer(task)
    if not isinstance(source, str | PathLike):
        return _score_graphs(scorer, graphs_of(source), skip_unknown)
    with blaming(source):
        return _score_graphs(scorer, _predicted(source), skip_unknown)


def _score_graphs(scorer: Scorer, graphs: Iterable[SceneGraph], skip_unknown: bool) -> Tally:
    truth, unknown = scorer.truth, []
    for graph in graphs:
        image = truth.index.find(image_name(graph))
        if image is None:
            unknown.append(image_name(graph))
        else:
            scorer.add(image, graph)
    tally = scorer.finish()
    tally.counts["unknown images"] = len(unknown)

    if not tally.seen.any():
        raise SggError(_nothing_in_common("image", unknown, truth.names))
    if unknown and not skip_unknown:
        raise SggError(
            f"unknown images, which match no single image of the truth: {some_of(unknown)}; "
            "check the split, or leave them out with --skip-unknown-images"
        )
    if truth.has_scores and 0 < tally.counts["unscored images"] == tally.predicted.sum():
        raise SggError("the truth has scores, and the predictions have none; name the truth first")
    if (inverted := tally.counts["inverted boxes"]) >= max(3, tally.counts["boxes"] / 5):
        raise SggError(
            f"{inverted:,} of {tally.counts['boxes']:,} boxes end before they start, so they are "
            "not [x1, y1, x2, y2]; `sgg convert --box-order` rewrites them"
        )
    _require_common_names(truth, tally)
    require_true_scale(truth, scorer.sample)
    return tally


def _require_common_names(truth: Truth, tally: Tally) -> None:
    names = truth.vocabulary
    if tally.labels and tally.labels.isdisjoint(names.objects):
        problem = _nothing_in_common("label", sorted(tally.labels), names.objects)
        raise SggError(f"{problem}; {ASK_FOR_TRUE_NAMES.format('objects')}")
    # One wrong word is a poor model; several, none of them right, are another vocabulary.
    if len(tally.predicates) > 1 and tally.predicates.isdisjoint(names.predicates):
        problem = _nothing_in_common("predicate label", sorted(tally.predicates), names.predicates)
        raise SggError(f"{problem}; {ASK_FOR_TRUE_NAMES.format('predicates')}")


def _nothing_in_common(kind: str, predicted: Sequence[str], true: Sequence[str]) -> str:
    return (
        f"the predictions and the truth have no {kind} in common: the predictions have "
        f"{some_of(predicted, 3) or 'none'}, and the truth has {some_of(true, 3)}"
    )
