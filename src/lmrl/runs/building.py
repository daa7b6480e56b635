"""Objects from config nodes. The signature of a node's `_target_` is its schema."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

from lmrl.errors import UserError, require
from lmrl.imports import quick_imports
from lmrl.runs.config import SUM
from lmrl.schema import as_type, checked


def build(key: str, node: Mapping[str, Any], **offered: Any) -> Any:
    """Call the target with the node's values, and with those of `offered` that it names."""
    if node.get("_target_") == SUM:
        parts = {name: dict(part) for name, part in node.items() if name != "_target_"}
        weights = {name: as_type(float, part.pop("weight", 1), f"{key}.{name}.weight") for name, part in parts.items()}
        built = {name: (weights[name], build(f"{key}.{name}", part, **offered)) for name, part in parts.items()}
        return resolve_name(SUM)(parts=built)
    target, arguments = resolve(key, node)
    named = inspect.signature(target).parameters
    with blaming(key):
        arguments |= {name: value for name, value in offered.items() if name in named}
        inspect.signature(target).bind(**arguments)
    built = target(**arguments)
    if key.partition(".")[0] == "reward":
        require(hasattr(built, "columns"), "A reward class needs `columns = ()`: the data columns that it reads.")
    return built


def resolve(key: str, node: Mapping[str, Any]) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The target, and its arguments once they have been checked."""
    arguments = dict(node)
    require(arguments.get("_target_") not in (None, "???"), f"Set {key}._target_=module.Class.")
    with blaming(key, ImportError, AttributeError), quick_imports():
        target = resolve_name(arguments.pop("_target_"))
    return target, checked(target, arguments, f"{key}.")


@contextmanager
def blaming(key: str, *kinds: type[Exception]) -> Iterator[None]:
    """Report a complaint about arguments as a mistake in this part of the config."""
    complaints: tuple[type[Exception], ...] = (TypeError, ValueError, *kinds)
    try:
        yield
    except complaints as error:
        raise UserError(f"In the settings of {key}: {error}") from error
