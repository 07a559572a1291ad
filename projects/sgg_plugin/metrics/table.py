"""Several models' figures side by side, with the runs of each averaged."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import StringIO
from statistics import fmean, stdev

from tabulate import tabulate

from ..errors import SggError
from ..formats.writing import guarded
from ..terminal import printable
from .report import Report, Result, headed

_TASK_TITLES = {"predcls": "PredCls", "sgcls": "SGCls", "sgdet": "SGDet"}
_USUAL_FAMILIES = ("R", "mR", "zR")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"}
    | {"[": "{[}", "*": "{*}"}  # at the start of a row, the \\ before them would take them
)


@dataclass(frozen=True)
class Row:
    """One model in one task.

    Attributes:
        mean, spread: over the runs, of each metric that all of them have. The spread is the sample
            standard deviation, and is empty for a single run.
        reports: one for each run.
    """

    model: str
    task: str
    mean: dict[str, float]
    spread: dict[str, float]
    reports: list[Report]

    def mean_report(self) -> Report:
        """The first report, with the runs' mean as its metrics and its recall per predicate."""
        predicates = {
            name: row
            | {
                key: fmean(run.predicates[name][key] for run in self.reports)
                for key in row
                if "@" in key
            }
            for name, row in self.reports[0].predicates.items()
        }
        return replace(self.reports[0], metrics=self.mean, predicates=predicates)

    def _cell(self, metric: str, sign: str = " ± ") -> str:
        if metric not in self.mean:
            return "-"
        return sign.join(f"{values[metric]:.2f}" for values in (self.mean, self.spread) if values)


@dataclass(frozen=True)
class ResultTable(Result):
    """Models on the same images. `str(table)` is for the terminal.

    Attributes:
        metrics: the ones that the tables show.
    """

    rows: list[Row]
    metrics: list[str]

    @classmethod
    def from_runs(
        cls, runs: Sequence[tuple[str, Report]], metrics: Sequence[str] | None = None
    ) -> "ResultTable":
        """Average the reports that have one model's name and one task.

        Args:
            metrics: names such as "R@50", or families such as "mR". By default R, mR and zR, or
                all that the protocol has if it lacks those.
        """
        groups: dict[str, dict[str, list[Report]]] = {}
        for model, report in runs:
            groups.setdefault(model, {task: [] for task in _TASK_TITLES})[report.task].append(
                report
            )
        rows = [
            _averaged(model, task, reports)
            for model, tasks in groups.items()
            for task, reports in tasks.items()
            if reports
        ]
        return cls(rows, _choose(rows, metrics))

    def __str__(self) -> str:
        lines = [
            [printable(row.model), row.task, len(row.reports), *map(row._cell, self.metrics)]
            for row in self.rows
        ]
        alignment = ["left", "left", *["right"] * (1 + len(self.metrics))]
        headers = ["model", "task", "runs", *self.metrics]
        table = tabulate(lines, headers, disable_numparse=True, colalign=alignment)
        reports = [report for row in self.rows for report in row.reports]
        return f"{headed(table, *reports)}\n{self._spread_note()}".rstrip()

    def to_csv(self) -> str:
        """A line for each model and task, with each metric's mean and spread unrounded."""
        writer = csv.writer(text := StringIO())
        names = [name + suffix for name in self.metrics for suffix in ("", " std")]
        writer.writerow(["model", "task", "runs", *names, "protocol", "split"])
        for row in self.rows:
            figures = [
                values.get(name) for name in self.metrics for values in (row.mean, row.spread)
            ]
            origin = row.reports[0].protocol, f"split {row.reports[0].fingerprint}"
            writer.writerow(
                [guarded(printable(row.model)), row.task, len(row.reports), *figures, *origin]
            )
        return text.getvalue()

    def to_markdown(self) -> str:
        """A line for each model and a column for each task and metric, with the best in bold."""
        columns, lines = self._grid(" ± ", "**{}**")
        for line in lines:
            line[0] = re.sub(r"[\\`*_\[\]<>|&~$!:@#]", r"\\\g<0>", line[0])
        headers = ["Model", "Runs", *(f"{task} {metric}" for task, metric in columns)]
        alignment = ["left", *["right"] * (1 + len(columns))]
        table = tabulate(lines, headers, "pipe", disable_numparse=True, colalign=alignment)
        return f"{table}\n\n{self._caption()}\n"

    def to_latex(self) -> str:
        """As `to_markdown`, as a `tabular` that needs the booktabs package."""
        columns, lines = self._grid(r" $\pm$ ", r"\textbf{{{}}}")
        for line in lines:
            line[0] = line[0].translate(_LATEX_ESCAPES).replace("--", "-{}-")
        tasks = [task for task, _ in columns]
        spans = [(task, 3 + tasks.index(task), tasks.count(task)) for task in dict.fromkeys(tasks)]
        titles = [rf"\multicolumn{{{count}}}{{c}}{{{task}}}" for task, _, count in spans]
        metrics = [metric.translate(_LATEX_ESCAPES) for _, metric in columns]
        return "\n".join(
            [
                f"% {self._caption().replace('±', '+-')}",
                rf"\begin{{tabular}}{{l{'r' * (1 + len(columns))}}}",
                r"\toprule",
                " & ".join(["", "", *titles]) + r" \\",
                " ".join(
                    rf"\cmidrule(lr){{{first}-{first + count - 1}}}" for _, first, count in spans
                ),
                " & ".join(["Model", "Runs", *metrics]) + r" \\",
                r"\midrule",
                *(" & ".join(line) + r" \\" for line in lines),
                r"\bottomrule",
                "\\end{tabular}\n",
            ]
        )

    def _grid(self, sign: str, bold: str) -> tuple[list[tuple[str, str]], list[list[str]]]:
        """Each column's task and metric; and each model's name, number of runs and cells."""
        models: dict[str, dict[str, Row]] = {}
        for row in self.rows:
            models.setdefault(row.model, {})[row.task] = row
        lines = []
        for model, rows in models.items():
            counts = [str(len(row.reports)) for row in rows.values()]
            lines.append(
                [printable(model), counts[0] if len(set(counts)) == 1 else "/".join(counts)]
            )
        columns = []
        for task, metric in ((task, metric) for task in _TASK_TITLES for metric in self.metrics):
            means = {
                row.model: round(row.mean[metric], 2)
                for row in self.rows
                if row.task == task and metric in row.mean
            }
            if means:
                columns.append((_TASK_TITLES[task], metric))
                for line, model in zip(lines, models, strict=True):
                    cell = models[model][task]._cell(metric, sign) if model in means else "-"
                    is_best = len(means) > 1 and means.get(model) == max(means.values())
                    line.append(bold.format(cell) if is_best else cell)
        return columns, lines

    def _spread_note(self) -> str:
        is_averaged = any(row.spread for row in self.rows)
        return "Figures are the runs' mean ± their sample standard deviation." * is_averaged

    def _caption(self) -> str:
        report = self.rows[0].reports[0]
        return (
            f"In percent, under the {report.protocol} protocol, on {report.images:,} images "
            f"(split {report.fingerprint}). {self._spread_note()}"
        ).rstrip()


def _averaged(model: str, task: str, reports: list[Report]) -> Row:
    names = [name for name in reports[0].metrics if all(name in run.metrics for run in reports)]
    figures = {name: [run.metrics[name] for run in reports] for name in names}
    mean = {name: fmean(values) for name, values in figures.items()}
    spread = {name: stdev(values) for name, values in figures.items() if len(values) > 1}
    return Row(model, task, mean, spread, reports)


def _choose(rows: list[Row], asked: Sequence[str] | None) -> list[str]:
    families = {name: name.partition("@")[0] for row in rows for name in row.mean}
    if asked is None:
        has_usual = "mR" in families.values()
        return [name for name in families if families[name] in _USUAL_FAMILIES or not has_usual]
    chosen = []
    for metric in asked:
        if not (names := [name for name in families if metric in (name, families[name])]):
            raise SggError(f"no run has the metric {metric!r}, only {', '.join(families)}")
        chosen += names
    return list(dict.fromkeys(chosen))
