"""Saving a chart."""

from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure

from ..errors import SggError
from ..files import Outputs, PathName


def chart_outputs(
    path: PathName, producer: str, inputs: Iterable[PathName | None] = (), overwrite: bool = False
) -> Outputs:
    """The guard of a chart's file. It refuses a bad path now, before the slow work."""
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
        raise SggError(f"the plot's name {path} must end in .png, .svg, .pdf or .jpg")
    outputs = Outputs(Path(path).parent, producer, inputs, overwrite)
    outputs.check(path)
    return outputs


def save_chart(figure: Figure, path: PathName, outputs: Outputs) -> None:
    """Write the figure in the format that the suffix of `path` names, under `chart_outputs`."""
    with outputs.writing(path) as scratch:
        figure.savefig(scratch, dpi=150)
