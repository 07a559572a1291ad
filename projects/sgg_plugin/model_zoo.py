"""The project's configs, for use from an installed package, as in detectron2's `model_zoo`."""

from pathlib import Path
from typing import Any

from .errors import SggError, needs_detectron2

_PACKAGE = Path(__file__).parent
# A wheel holds a copy of the checkout's folder.
CONFIGS = (
    _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parents[1] / "configs"
)


def get_config_file(name: str) -> str:
    """The path of a config such as "quick/reldn.py"."""
    if not (CONFIGS / name).is_file():
        names = sorted(path.relative_to(CONFIGS).as_posix() for path in CONFIGS.rglob("*.py"))
        raise SggError(f"there is no config {name!r}; there are {', '.join(names)}")
    return str(CONFIGS / name)


def get_config(name: str) -> Any:
    """Load a config such as "quick/reldn.py"."""
    with needs_detectron2("Loading a config"):
        from detectron2.config import LazyConfig

    return LazyConfig.load(get_config_file(name))
