"""A bar chart of recall per predicate."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..files import Outputs, PathName
from ..metrics import Report
from ..terminal import printable
from .charts import chart_outputs, save_chart
from .fonts import text_style
from .names import shortened

_MAX_BARS = 100
_GROUP_COLOURS = {"head": "#0072b2", "body": "#009e73", "tail": "#e69f00"}


def plot_predicate_recall(
    reports: Mapping[str, Report], path: PathName, outputs: Outputs | None = None
) -> None:
    """Draw recall at the largest K, most frequent predicate first.

    Args:
        reports: one model or several on the same split, under their names for the legend.
        path: its suffix picks the format, such as .png, .svg or .pdf.
        outputs: decides what may be replaced. By default, only an earlier chart of recall.
    """
    report = next(iter(reports.values()))
    shown = dict(list(report.predicates.items())[:_MAX_BARS])
    metric = list(next(iter(shown.values())))[-1]
    figure = Figure(figsize=(max(6, 1.5 + 0.2 * len(shown)), 5), layout="constrained")
    axes = figure.subplots()

    places = np.arange(len(shown))
    if len(reports) == 1:
        recalls = np.array([row[metric] for row in shown.values()])
        groups = np.array([row["group"] for row in shown.values()])
        legend = {
            group: axes.bar(places[groups == group], recalls[groups == group], color=colour)
            for group, colour in _GROUP_COLOURS.items()
            if group in groups
        }
    else:
        width, legend = 0.8 / len(reports), {}
        for position, (model, model_report) in enumerate(reports.items()):
            heights = [model_report.predicates[name][metric] for name in shown]
            legend[model] = axes.bar(places - 0.4 + position * width, heights, width, align="edge")

    ticks = [f"{shortened(printable(name), 30)} ({shown[name]['relations']:,})" for name in shown]
    axes.set_xticks(places, ticks, rotation=90)
    handles: list[Any] = list(legend.values())
    key = figure.legend(handles, map(printable, legend), loc="outside right upper")
    for text in [*axes.get_xticklabels(), *key.get_texts()]:
        text.set(**text_style(text.get_text(), 10, "black"))
    title = f"{report.task}, {report.protocol} protocol"
    if len(shown) < len(report.predicates):
        title += f": the {len(shown)} most frequent of {len(report.predicates):,} predicates"
    axes.set(title=title, ylabel=f"{metric} (%)", ylim=(0, 100), xlim=(-1, len(shown)))
    axes.set_xlabel("predicate (true relations)")
    axes.spines[["top", "right"]].set_visible(False)
    save_chart(figure, path, outputs or chart_outputs(path, "recall plot"))
