"""A bar chart of recall per predicate."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..errors import SggError
from ..files import atomic_path
from .report import Report

_MAX_BARS = 100
_GROUP_COLOURS = {"head": "#0072b2", "body": "#009e73", "tail": "#e69f00"}


def plot_predicate_recall(reports: Mapping[str, Report], path: str | PathLike[str]) -> None:
    """Draw recall at the largest K, most frequent predicate first.

    Args:
        reports: one model or several on the same split, under their names for the legend.
        path: its suffix picks the format, such as .png, .svg or .pdf.
    """
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
        raise SggError(f"the plot's name {path} must end in .png, .svg, .pdf or .jpg")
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
        for position, (model, each) in enumerate(reports.items()):
            heights = [each.predicates[name][metric] for name in shown]
            legend[model] = axes.bar(places - 0.4 + position * width, heights, width, align="edge")

    ticks = [f"{name[:30]} ({row['relations']:,})" for name, row in shown.items()]
    axes.set_xticks(places, map(_literal, ticks), rotation=90)
    handles: list[Any] = list(legend.values())
    figure.legend(handles, map(_literal, legend), loc="outside right upper")
    title = f"{report.task}, {report.protocol} protocol"
    if len(shown) < len(report.predicates):
        title += f": the {len(shown)} most frequent of {len(report.predicates):,} predicates"
    axes.set(title=title, ylabel=f"{metric} (%)", ylim=(0, 100), xlim=(-1, len(shown)))
    axes.set_xlabel("predicate (true relations)")
    axes.spines[["top", "right"]].set_visible(False)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=150)


def _literal(text: str) -> str:
    return text.replace("$", r"\$")  # matplotlib reads $...$ as mathematics
