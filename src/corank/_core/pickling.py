"""Pickles name a class by its entry in `corank._stored`, so that the class is free to move."""

from importlib import import_module
from typing import Any, TypeVar

_HOME = "corank._stored"
Stored = TypeVar("Stored")


def stored(item: Stored) -> Stored:
    """Let pickles name this class or function through `corank._stored`.

    Use it on all that users' pickles may hold, and list each in `_stored.HOMES` too.
    """
    target: Any = item
    if isinstance(item, type):
        target.__reduce_ex__ = _reduce
    else:
        target.__module__ = _HOME
    return item


def _reduce(self: Any, protocol: int) -> Any:
    plain: Any = object.__reduce_ex__(self, max(protocol, 2))
    make, (kind, *arguments), *state = plain
    if not kind.__module__.startswith("corank."):  # a user's own subclass
        return make, (kind, *arguments), *state
    return import_module(_HOME).restore, (kind.__name__, *arguments), *state
