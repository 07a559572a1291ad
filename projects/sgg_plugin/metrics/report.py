"""The result of an evaluation."""

import json
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Difference:
    """One metric of two models, and the 95% bootstrap interval of `second - first`."""

    first: float
    second: float
    difference: float
    low: float
    high: float


class _Result:
    def to_dict(self: Any) -> dict[str, Any]:
        return asdict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)


@dataclass(frozen=True)
class Report(_Result):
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
        from .tables import report_tables

        return report_tables(self)

    def predicate_table(self) -> str:
        from .tables import predicate_table

        return predicate_table(self)


@dataclass(frozen=True)
class Comparison(_Result):
    """Two models on the same images. `str(comparison)` is a table."""

    differences: dict[str, Difference]
    resamples: int
    first: Report
    second: Report

    def __str__(self) -> str:
        from .tables import comparison_table

        return comparison_table(self)
