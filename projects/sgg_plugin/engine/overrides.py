"""Loading a config with its command-line overrides."""

import inspect
import os
import re
from collections.abc import Sequence
from difflib import get_close_matches
from traceback import extract_tb
from typing import Any

from detectron2.config import LazyConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, ListConfig, OmegaConf

from ..checkpoint.signatures import parameter_defaults, target_of
from ..errors import InputError, SggError


def load_config(path: str | os.PathLike[str], overrides: Sequence[str] = ()) -> DictConfig:
    """A config with `key=value` overrides applied.

    Unlike `LazyConfig.apply_overrides`, this refuses a key that nothing would read, and gives a
    value the type of the setting that it replaces: a folder named 007 stays "007".
    """
    if not os.path.isfile(path):
        raise InputError(path, "there is no such config file")
    config = _run_config(os.path.abspath(path))
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise SggError(f"the override {override!r} must have the form key=value")
        _check_key(config, key)
        OmegaConf.update(config, key, _typed(config, key, text), merge=True)
    return config


def _run_config(path: str) -> DictConfig:
    try:
        return LazyConfig.load(path)
    except SggError:
        raise
    except Exception as error:  # a config is arbitrary Python code
        frames = extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        cause = error.__cause__ if isinstance(error.__cause__, SyntaxError) else error
        problem = f"{type(cause).__name__}: {cause}"
        raise InputError(path, problem, f"line {lines[-1]}" if lines else None) from error


def _check_key(node: Any, key: str) -> None:
    parts = key.split(".")
    for depth, part in enumerate(parts):
        children = _children(node)
        if part in children:
            node = node[int(part) if isinstance(node, ListConfig) else part]
            continue
        target = target_of(node) if depth == len(parts) - 1 else None
        allowed = children + list(parameter_defaults(target) if target else ())
        if part not in allowed:
            close = get_close_matches(part, allowed, n=1)
            hint = f"; did you mean {'.'.join([*parts[:depth], *close])}?" if close else ""
            raise SggError(f"the config has no key {'.'.join(parts[: depth + 1])}{hint}")


def _typed(config: DictConfig, key: str, text: str) -> Any:
    """An override's value, read by the type of the current value and of the call's parameter."""
    value = _parsed(key, text)
    if value is None or isinstance(value, dict) or "${" in text:
        return value
    current = OmegaConf.select(config, key, throw_on_resolution_failure=False)
    is_list = isinstance(current, ListConfig)
    declared = _declared_types(config, key)
    types = declared | {type(entry).__name__ for entry in (current if is_list else [current])}
    types &= {"str", "int", "float", "bool"}
    if types == {"str"}:
        value = _as_text(value, text)
    elif types == {"int"} and isinstance(value, float) and value.is_integer():
        value = int(value)  # such as 1e5
    is_strict = bool(declared) or key.startswith("train.")
    if isinstance(value, str) and is_strict and types and "str" not in types:
        expected = "true or false" if types == {"bool"} else "a number"
        raise SggError(f"{key} must be {expected}, not {text!r}")
    return [value] if is_list and isinstance(value, str) else value


def _declared_types(config: DictConfig, key: str) -> set[str]:
    """The words in the type annotation of the parameter that `key` sets."""
    parent, _, name = key.rpartition(".")
    target = target_of(OmegaConf.select(config, parent))
    parameter = inspect.signature(target).parameters.get(name) if target else None
    if parameter is None or parameter.annotation is parameter.empty:
        return set()
    return set(re.findall(r"\w+", str(parameter.annotation)))


def _as_text(value: Any, text: str) -> Any:
    """Numbers and booleans as they were typed, also in a flat list."""
    if isinstance(value, list) and len(parts := text.strip()[1:-1].split(",")) == len(value):
        return list(map(_as_text, value, parts))
    return text.strip() if isinstance(value, int | float) else value


def _parsed(key: str, text: str) -> Any:
    problem = f"cannot parse '{key}={text}'; put a value with spaces or symbols in quotes"
    try:
        override = OverridesParser.create().parse_override(f"key={text}")
    except HydraException as error:
        raise SggError(problem) from error
    if override.is_sweep_override():  # a comma outside brackets
        raise SggError(f"{problem}, or a list in brackets")
    return override.value()


def _children(node: Any) -> list[str]:
    if isinstance(node, ListConfig):
        return [str(position) for position in range(len(node))]
    return [str(key) for key in node] if isinstance(node, DictConfig) else []
