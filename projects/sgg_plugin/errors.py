"""The errors that a user can put right. The command prints them without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class SggError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""


class InputError(SggError):
    """A file that cannot be used, with the record at fault, such as "line 3"."""

    def __init__(self, path: str | PathLike[str], problem: str, record: str | None = None) -> None:
        super().__init__(path, problem, record)
        self.path, self.problem, self.record = path, problem, record

    def __str__(self) -> str:
        place = f"{self.path}, {self.record}" if self.record else self.path
        return f"{place}: {self.problem}"


@contextmanager
def needs_detectron2(purpose: str) -> Iterator[None]:
    """Explain a failure to import torch, detectron2 or what they need, within the block."""
    try:
        yield
    except (ImportError, OSError, RuntimeError) as error:  # compiled code fails in all three ways
        raise SggError(
            f"{purpose} needs torch and detectron2, and an import failed: {error}. "
            f"{'' if isinstance(error, ModuleNotFoundError) else _build_advice()}Run "
            "`make install` in the project's folder and use its .venv/bin/sgg, or create the "
            "environment that environment.yml describes."
        ) from error


def _build_advice() -> str:
    from importlib.metadata import distributions  # slow to import

    names = ("torch", "torchvision", "detectron2")
    versions = [f"{name} {dist.version}" for name in names for dist in distributions(name=name)]
    return (
        f"Installed are {', '.join(versions)}. The usual cause is a torchvision or detectron2 that "
        "was compiled for another torch or CUDA: install the torchvision of this torch, then "
        "build detectron2 again. Or start afresh. "
    )
