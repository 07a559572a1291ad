"""The result of an evaluation, as data and as tables."""

import json
from collections import defaultdict
from dataclasses import asdict, astuple, dataclass
from typing import Any

from tabulate import tabulate

from ..terminal import printable


@dataclass(frozen=True)
class Difference:
    """One metric of two models, and the 95% bootstrap interval of `second - first`."""

    first: float
    second: float
    difference: float
    low: float
    high: float


class Result:
    """A dataclass that can be given as plain values."""

    def to_dict(self: Any) -> dict[str, Any]:
        """The whole result as plain values."""
        return asdict(self)

    def to_json(self) -> str:
        """The whole result as JSON."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)


@dataclass(frozen=True)
class Report(Result):
    """Percentages, and what makes them comparable. `str(report)` is a table.

    Attributes:
        metrics: the protocol's figures by name, such as "mR@50".
        constrained_only: whether `metrics` lacks the figures without the graph constraint,
            because the predictions have one predicate a pair.
        task_inferred: whether `task` was judged from the predictions, rather than stated.
        images, relations: how many were scored. Images without true relations are not.
        fingerprint: equal for two results only if they were scored on the same annotations.
        sources: where the "zero_shot" list, the predicates' "frequencies" and the "novel" names
            came from, or None.
        groups: "relations", "R@K" and "mR@K" of "head", "body", "tail", "zero-shot", "base",
            "novel-objects" and "novel-predicates".
        predicates: "group", "relations" and "R@K" of each predicate, most frequent first.
        misses: for each "@K", the number of true relations missed for each cause.
        absent_predicates: in the truth's name list but in none of its relations, so not in mR.
        unknown_labels, unknown_predicates: predicted, but never used by the truth.
    """

    metrics: dict[str, float]
    constrained_only: bool
    protocol: str
    task: str
    task_inferred: bool
    images: int
    relations: int
    fingerprint: str
    sources: dict[str, str | None]
    zero_shot_relations: int | None
    groups: dict[str, dict[str, float]]
    predicates: dict[str, dict[str, Any]]
    misses: dict[str, dict[str, int]]
    images_without_predictions: list[str]
    absent_predicates: list[str]
    unknown_labels: list[str]
    unknown_predicates: list[str]
    warnings: list[str]

    def __str__(self) -> str:
        misses: dict[str, dict[str, int]] = defaultdict(dict)
        for k, counts in self.misses.items():
            for cause, count in counts.items():
                misses[cause][k] = count
        tables = _table("group", self.groups), _table("missed relations", misses)
        return "\n\n".join([headed(_metric_table(self.metrics), self), *tables])

    def predicate_table(self) -> str:
        """Each predicate's recall, as text."""
        return _table("predicate", self.predicates)


@dataclass(frozen=True)
class Comparison(Result):
    """Two models on the same images. `str(comparison)` is a table."""

    differences: dict[str, Difference]
    resamples: int
    first: Report
    second: Report

    def __str__(self) -> str:
        rows = [
            [name, *astuple(lead), "higher" if lead.low > 0 else "lower" if lead.high < 0 else ""]
            for name, lead in self.differences.items()
        ]
        headers = ["metric", "first", "second", "difference", "95% from", "to", "second is"]
        table = tabulate(rows, headers, floatfmt=["", ".2f", ".2f", "+.2f", "+.2f", "+.2f"])
        note = f"Intervals are from {self.resamples:,} paired resamples of the images."
        return f"{headed(table, self.first, self.second)}\n\n{note}"


def headed(table: str, *reports: Report) -> str:
    """A table of metrics, with what it was measured on and what it lacks."""
    tasks = dict.fromkeys(report.task + " (inferred)" * report.task_inferred for report in reports)
    first = reports[0]
    text = (
        f"{' and '.join(tasks)}, {first.protocol} protocol: {first.images:,} images, "
        f"{first.relations:,} relations, split {first.fingerprint}\n"
    )
    if first.zero_shot_relations is not None:
        count, origin = first.zero_shot_relations, printable(str(first.sources["zero_shot"]))
        text += f"{count:,} relations are zero-shot, according to the {origin}\n"
    if any(report.constrained_only for report in reports):
        table += "\nNot measured without the graph constraint: no pair has a second predicate."
    return f"{text}\n{table}"


def _metric_table(metrics: dict[str, float]) -> str:
    """A row for each family of metrics and a column for each K, where all have a K."""
    if not all("@" in name for name in metrics):
        return _table("metric", {name: {"value": value} for name, value in metrics.items()})
    families: dict[str, dict[str, float]] = defaultdict(dict)
    for name, value in metrics.items():
        family, at, rest = name.partition("@")
        k, slash, variant = rest.partition("/")
        families[family + slash + variant][at + k] = value
    return _table("metric", families)


def _table(title: str, rows: dict[str, dict[str, Any]]) -> str:
    lines = [{title: printable(name), **row} for name, row in rows.items()]
    # Names such as "007" stay text.
    return tabulate(lines, "keys", floatfmt=".2f", intfmt=",", disable_numparse=[0])
