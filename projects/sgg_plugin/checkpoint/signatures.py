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
    """Its parameters, with those that a class passes on to its bases. A required one's default is
    `inspect.Parameter.empty`."""
    defaults: dict[str, Any] = {}
    bases: Any = getattr(target, "__mro__", None)
    for function in [each.__init__ for each in bases] if bases else [target]:
        parameters = inspect.signature(function).parameters.values()
        named = (it for it in parameters if it.kind not in (it.VAR_KEYWORD, it.VAR_POSITIONAL))
        defaults = {each.name: each.default for each in named if each.name != "self"} | defaults
        if all(each.kind != each.VAR_KEYWORD for each in parameters):
            break
    return defaults
