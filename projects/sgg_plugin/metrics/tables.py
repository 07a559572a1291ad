"""Results as text."""

from collections import defaultdict
from dataclasses import astuple
from typing import Any

from tabulate import tabulate

from ..terminal import printable
from .report import Comparison, Report


def report_tables(report: Report) -> str:
    causes = next(iter(report.misses.values()))
    misses = [
        {"missed relations": cause, **{k: counts[cause] for k, counts in report.misses.items()}}
        for cause in causes
    ]
    parts = [_heading(report, _task(report)), _metric_table(report.metrics) + _gaps(report)]
    return "\n\n".join([*parts, _named_rows("group", report.groups), _table(misses)])


def predicate_table(report: Report) -> str:
    return _named_rows("predicate", report.predicates)


def comparison_table(comparison: Comparison) -> str:
    rows = []
    for name, each in comparison.differences.items():
        first, second, difference, low, high = astuple(each)
        verdict = "higher" if low > 0 else "lower" if high < 0 else ""
        rows.append([name, first, second, difference, low, high, verdict])
    table = tabulate(
        rows,
        ["metric", "first", "second", "difference", "95% from", "to", "second is"],
        floatfmt=["", ".2f", ".2f", "+.2f", "+.2f", "+.2f"],
    )
    tasks = " against ".join(dict.fromkeys(map(_task, (comparison.first, comparison.second))))
    note = f"Intervals are from {comparison.resamples:,} paired resamples of the images."
    return "\n\n".join(
        [
            _heading(comparison.first, tasks),
            table + _gaps(comparison.first, comparison.second),
            note,
        ]
    )


def _gaps(*reports: Report) -> str:
    if not any(report.constrained_only for report in reports):
        return ""
    return "\nNot measured without the graph constraint: the predictions have one predicate a pair."


def _task(report: Report) -> str:
    return report.task + (" (inferred)" if report.task_inferred else "")


def _heading(report: Report, task: str) -> str:
    heading = (
        f"{task}, {report.protocol} protocol: {report.images:,} images, "
        f"{report.relations:,} relations, split {report.fingerprint}"
    )
    if report.zero_shot_relations is not None:
        heading += (
            f"\n{report.zero_shot_relations:,} relations are zero-shot, "
            f"according to the {printable(str(report.sources['zero_shot']))}"
        )
    return heading


def _metric_table(metrics: dict[str, float]) -> str:
    """A row for each family of metrics and a column for each K, where all have a K."""
    if not all("@" in name for name in metrics):
        return _named_rows("metric", {name: {"value": value} for name, value in metrics.items()})
    families: dict[str, dict[str, float]] = defaultdict(dict)
    for name, value in metrics.items():
        family, at, rest = name.partition("@")
        k, slash, variant = rest.partition("/")
        families[family + slash + variant][at + k] = value
    return _named_rows("metric", families)


def _named_rows(title: str, rows: dict[str, dict[str, Any]]) -> str:
    return _table([{title: printable(name), **row} for name, row in rows.items()])


def _table(rows: list[dict[str, Any]]) -> str:
    # Names such as "007" stay text.
    return tabulate(rows, "keys", floatfmt=".2f", intfmt=",", disable_numparse=[0])
