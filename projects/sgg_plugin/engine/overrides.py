"""Loading a config with its command-line overrides."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from traceback import extract_tb
from typing import Any

from detectron2.config import LazyConfig
from hydra.errors import HydraException
from omegaconf import DictConfig, ListConfig

from ..checkpoint.signatures import parameter_defaults, target_of
from ..errors import InputError, SggError


def load_config(path: str | os.PathLike[str], overrides: Sequence[str] = ()) -> DictConfig:
    """Unlike `LazyConfig.apply_overrides`, this refuses a key that nothing would read."""
    if not os.path.isfile(path):
        raise InputError(path, "there is no such config file")
    config = _run_config(os.path.abspath(path))
    for override in overrides:
        key, equals, _ = override.partition("=")
        if not equals:
            raise SggError(f"the override {override!r} must have the form key=value")
        _check_key(config, key)
        try:
            LazyConfig.apply_overrides(config, [override])
        except HydraException as error:
            raise SggError(
                f"cannot parse {override!r}; put a value with spaces or symbols in quotes"
            ) from error
    return config


def _run_config(path: str) -> DictConfig:
    try:
        return LazyConfig.load(path)
    except SggError:
        raise
    except Exception as error:  # a config is a program, which can fail in any way
        frames = extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        cause = error.__cause__ if isinstance(error.__cause__, SyntaxError) else error
        problem = f"{type(cause).__name__}: {cause}"
        raise InputError(path, problem, f"line {lines[-1]}" if lines else None) from error


def _check_key(node: Any, key: str) -> None:
    parts = key.split(".")
    for depth, part in enumerate(parts):
        present = _children(node)
        if part in present:
            node = node[int(part) if isinstance(node, ListConfig) else part]
            continue
        target = target_of(node) if depth == len(parts) - 1 else None
        allowed = present + list(parameter_defaults(target) if target else ())
        if part not in allowed:
            close = get_close_matches(part, allowed, n=1)
            hint = f"; did you mean {'.'.join([*parts[:depth], *close])}?" if close else ""
            raise SggError(f"the config has no key {'.'.join(parts[: depth + 1])}{hint}")


def _children(node: Any) -> list[str]:
    if isinstance(node, ListConfig):
        return [str(position) for position in range(len(node))]
    return [str(key) for key in node] if isinstance(node, DictConfig) else []
