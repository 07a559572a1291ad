"""What a config's call can be given."""

import inspect
from collections.abc import Callable, Mapping
from pydoc import locate
from typing import Any


def target_of(node: Any) -> Callable[..., Any] | None:
    """What a `LazyCall` calls, or None for any other node."""
    target = node.get("_target_") if isinstance(node, Mapping) else None
    target = locate(target) if isinstance(target, str) else target
    return target if callable(target) else None


def parameter_defaults(target: Callable[..., Any]) -> dict[str, Any]:
    """Its parameters' defaults, with those of the bases that it passes `**kwargs` on to."""
    defaults: dict[str, Any] = {}
    bases: Any = getattr(target, "__mro__", None)
    for function in [base.__init__ for base in bases] if bases else [target]:
        parameters = inspect.signature(function).parameters.values()
        named = (p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
        defaults = {p.name: p.default for p in named if p.name != "self"} | defaults
        if all(p.kind != p.VAR_KEYWORD for p in parameters):
            break
    return defaults
