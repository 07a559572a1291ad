"""What the charts share."""

from os import PathLike
from pathlib import Path

from matplotlib.figure import Figure

from ..errors import SggError
from ..files import atomic_path


def save_chart(figure: Figure, path: str | PathLike[str]) -> None:
    """The suffix of `path` picks the format."""
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
        raise SggError(f"the plot's name {path} must end in .png, .svg, .pdf or .jpg")
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=150)
