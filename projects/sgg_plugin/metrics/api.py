"""Evaluation from files or graphs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

from ..errors import SggError
from ..files import PathName
from ..formats import read_annotations
from ..formats.image_names import image_name
from ..formats.lines import read_lines
from ..formats.reading import holds_lines, read_secondary
from ..graph import SceneGraph
from .accumulator import Accumulator
from .benchmark import Benchmark, errors_in_file
from .bootstrap import compare_tallies
from .caveats import ASK_FOR_TRUE_NAMES, some_of
from .report import Comparison, Report
from .scales import require_true_scale
from .subsets import NovelSource, ZeroShotSource
from .table import ResultTable
from .tally import Tally
from .truth import Graphs, Truth, graphs_of

FileOrGraphs = PathName | Graphs


def evaluate(
    truth: FileOrGraphs,
    predictions: FileOrGraphs,
    protocol: str = "standard",
    *,
    train: FileOrGraphs | None = None,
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
        predictions: likewise. Graphs and scene graph lines are streamed, not held.
        protocol: "standard", "strict", "reldn", "vrd" or "openimages".
        zero_shot: (subject, predicate, object) names, or a JSON file that lists them.
        novel: the names held out of training, or a JSON file with the lists "novel_objects" and
            "novel_predicates".
        ks: the values of K, in place of the protocol's own.
        task: "predcls", "sgcls" or "sgdet". By default it is inferred from the boxes.
        skip_unknown_images: leave out images that the truth lacks, rather than refuse them.
    """
    benchmark = _benchmark(truth, protocol, train, zero_shot=zero_shot, novel=novel, ks=ks)
    return benchmark.report(_score(benchmark, predictions, task, skip_unknown_images))


def compare(
    truth: FileOrGraphs,
    first: FileOrGraphs,
    second: FileOrGraphs,
    protocol: str = "standard",
    *,
    task: str | None = None,
    skip_unknown_images: bool = False,
    **options: Any,
) -> Comparison:
    """Score two models with `evaluate`'s options, and give an interval for each difference."""
    benchmark = _benchmark(truth, protocol, **options)
    tallies = [_score(benchmark, model, task, skip_unknown_images) for model in (first, second)]
    return compare_tallies(benchmark, *tallies)


def evaluate_models(
    truth: FileOrGraphs,
    models: Mapping[str, PathName | Sequence[FileOrGraphs]],
    protocol: str = "standard",
    *,
    metrics: Sequence[str] | None = None,
    task: str | None = None,
    skip_unknown_images: bool = False,
    **options: Any,
) -> ResultTable:
    """Score any number of models with `evaluate`'s options, and average the runs of each.

    Args:
        models: by name, one file or a list of runs. A model's runs may be of several tasks.
        metrics: the table's columns: names such as "R@50", or families such as "mR".
    """
    listed = {
        name: [runs] if isinstance(runs, str | PathLike) else runs for name, runs in models.items()
    }
    for name, runs in listed.items():
        files = [os.path.realpath(run) for run in runs if isinstance(run, str | PathLike)]
        if not runs or isinstance(runs[0], SceneGraph) or len(set(files)) < len(files):
            raise SggError(f"{name!r} needs a list of runs, with no file in it twice")
    if not listed:
        raise SggError("name at least one model")
    benchmark = _benchmark(truth, protocol, **options)
    reports = [
        (name, benchmark.report(_score(benchmark, run, task, skip_unknown_images)))
        for name, runs in listed.items()
        for run in runs
    ]
    return ResultTable.from_runs(reports, metrics)


def _benchmark(
    truth: FileOrGraphs, protocol: str, train: FileOrGraphs | None = None, **options: Any
) -> Benchmark:
    truth = read_annotations(truth, images=[]) if isinstance(truth, str | PathLike) else truth
    train = read_secondary(train, "train") if isinstance(train, str | PathLike) else train
    return Benchmark(truth, protocol, train, **options)


def _score(
    benchmark: Benchmark, predictions: FileOrGraphs, task: str | None, skip_unknown: bool
) -> Tally:
    accumulator = benchmark.accumulator(task)
    if not isinstance(predictions, str | PathLike):
        return score_graphs(accumulator, graphs_of(predictions), skip_unknown)
    with errors_in_file(predictions):
        if holds_lines(predictions):
            return score_graphs(accumulator, read_lines(predictions), skip_unknown)
        file = read_secondary(predictions, dataset=benchmark.annotations)
        if not any(graph.predicates for graph in file.graphs):
            raise SggError(f"it holds no relations (it was taken for the {file.format} format)")
        return score_graphs(accumulator, file.graphs, skip_unknown)


def score_graphs(
    accumulator: Accumulator, graphs: Iterable[SceneGraph], skip_unknown: bool
) -> Tally:
    """Tally the predictions, or raise an `SggError` if they cannot be compared with the truth."""
    truth, unknown = accumulator.truth, []
    for graph in graphs:
        if (image := truth.index.find(image_name(graph))) is None:
            unknown.append(image_name(graph))
        else:
            accumulator.add(image, graph)
    tally = accumulator.finish()
    tally.counts["unknown images"] = len(unknown)

    if not tally.received.any():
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
    require_true_scale(truth, accumulator.sample)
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
