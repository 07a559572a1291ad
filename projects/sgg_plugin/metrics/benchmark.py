"""A split under a protocol: what turns a tally into a report."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError, SggError
from ..files import PathName
from ..formats import Annotations
from ..graph import Vocabulary
from .accumulator import Accumulator
from .averages import Averages
from .caveats import caveats
from .protocols import Figures, protocol_named
from .report import Report
from .subsets import NovelSource, Subsets, ZeroShotSource
from .tally import CAUSES, Tally
from .truth import Graphs, Truth, graphs_of


class Benchmark:
    """Scores any number of models on one split. The arguments are those of `evaluate`."""

    def __init__(
        self,
        truth: Graphs,
        protocol: str = "standard",
        train: Graphs | None = None,
        zero_shot: ZeroShotSource | None = None,
        novel: NovelSource | None = None,
        ks: Iterable[int] | None = None,
    ) -> None:
        self._protocol_name, self.protocol = protocol, protocol_named(protocol, ks)
        self.annotations = truth if isinstance(truth, Annotations) else None
        path, vocabulary, is_relative = None, Vocabulary(), False
        if isinstance(truth, Annotations):
            path, vocabulary, is_relative = truth.path, truth.vocabulary, truth.relative_boxes
        with errors_in_file(path):
            self.truth = Truth(graphs_of(truth), self.protocol.distinct, is_relative)
        self._listed_names = self.truth.vocabulary | vocabulary
        self._subsets = Subsets(self.truth, train, zero_shot, novel)
        weights = np.ones((len(self.truth.names), 1))
        self._averages = Averages(self.truth, weights, self.protocol.pooled)

    def accumulator(self, task: str | None = None) -> Accumulator:
        """What takes one model's predictions, and gives the tally for `report`."""
        return Accumulator(self.truth, self.protocol, task)

    def figures(self, tally: Tally, weights: np.ndarray) -> Figures:
        """The protocol's metrics under each of (images, B) weightings."""
        averages = replace(self._averages, weights=weights)
        return self.protocol.metrics(self.protocol, tally, averages, self._subsets.zero_shot)

    def report(self, tally: Tally) -> Report:
        """One model's figures, with their breakdowns and warnings."""
        truth, names, zero_shot = self.truth, self.truth.vocabulary, self._subsets.zero_shot
        hits = tally.hits(self.protocol.main_rule, self.protocol.ks)
        unpredicted = truth.scored_images[~tally.predicted[truth.scored_images]]
        report = Report(
            metrics=_plain(self.figures(tally, self._averages.weights)),
            constrained_only=len(self.protocol.measured_hits(tally)) < len(self.protocol.rules),
            protocol=self._protocol_name,
            task=tally.task,
            task_inferred=tally.stated_task is None,
            images=len(truth.scored_images),
            relations=len(hits),
            fingerprint=truth.fingerprint,
            sources=dict(self._subsets.sources),
            zero_shot_relations=None if zero_shot is None else int(zero_shot.sum()),
            groups={name: self._group(hits, rows) for name, rows in self._subsets.groups.items()},
            predicates=self._predicates(hits),
            misses={
                f"@{k}": self._misses(tally, ~hits[:, i]) for i, k in enumerate(self.protocol.ks)
            },
            images_without_predictions=[truth.names[image] for image in unpredicted],
            absent_predicates=list(self._listed_names.predicates[len(names.predicates) :]),
            unknown_labels=sorted(tally.labels.difference(names.objects)),
            unknown_predicates=sorted(tally.predicates.difference(names.predicates)),
            warnings=[],
        )
        report.warnings.extend(caveats(report, tally, self._listed_names))
        return report

    def _group(self, hits: np.ndarray, rows: np.ndarray) -> dict[str, float]:
        recall = self.protocol.named("R@{}", self._averages.recall(hits, rows))
        mean_recall = self.protocol.named("mR@{}", self._averages.mean_recall(hits, rows))
        return {"relations": int(rows.sum()), **_plain(recall | mean_recall)}

    def _predicates(self, hits: np.ndarray) -> dict[str, dict[str, Any]]:
        names, rows = self.truth.vocabulary.predicates, self.truth.predicate_rows
        recalls = dict(self._averages.predicate_recalls(hits))
        return {
            names[predicate]: {
                "group": self._subsets.predicate_groups[names[predicate]],
                "relations": len(rows[predicate]),
                **_plain(self.protocol.named("R@{}", recalls[predicate])),
            }
            for predicate in sorted(rows, key=lambda predicate: -len(rows[predicate]))
        }

    def _misses(self, tally: Tally, missed: np.ndarray) -> dict[str, int]:
        counts = np.bincount(tally.causes(self.truth)[missed], minlength=len(CAUSES))
        return dict(zip(CAUSES, counts.tolist(), strict=True))


@contextmanager
def errors_in_file(path: PathName | None) -> Iterator[None]:
    """Name the file, if there is one, in the block's errors."""
    try:
        yield
    except SggError as error:
        if path is None or isinstance(error, InputError):
            raise
        raise InputError(path, str(error)) from None


def _plain(figures: Figures) -> dict[str, float]:
    return {name: values.item() for name, values in figures.items()}
