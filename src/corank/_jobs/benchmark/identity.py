"""What a run depends on, as a checksum. A stored run is reused only if that is unchanged."""

import inspect
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import distributions
from typing import Any

import joblib

from corank._base.version import __version__
from corank._jobs.explore.reading import is_installed


def checksum(value: Any) -> str:
    return str(joblib.hash(_described(value, frozenset()), "sha1"))


def of_method(method: Any) -> str:
    """With the version of every installed package, since any of them may shape the scores."""
    versions = sorted(f"{one.name} {one.version}" for one in distributions())
    return checksum([method, __version__, versions])


def _described(value: Any, within: frozenset[int]) -> Any:
    """Code counts by its text, with the values and the functions of its module that it uses."""
    if id(value) in within:
        return None
    described = partial(_described, within=within | {id(value)})
    if isinstance(value, list | tuple):
        return list(map(described, value))
    if isinstance(value, dict):
        return {str(key): described(item) for key, item in value.items()}
    if isinstance(value, partial):
        return described([value.func, value.args, value.keywords])
    if inspect.ismodule(value):
        return _of_module(value, described)
    if inspect.ismethod(value):
        return described([value.__func__.__name__, value.__self__])
    if inspect.isclass(value):
        return [_source(value), described(_own_members(value))]
    if inspect.isfunction(value):
        return [_source(value), described([value.__defaults__, value.__kwdefaults__, _uses(value)])]
    if hasattr(value, "get_params"):
        return described([type(value), value.get_params(deep=False)])
    if (callable(value) or hasattr(value, "fit_transform")) and hasattr(value, "__dict__"):
        return described([type(value), getattr(value, "__name__", None), vars(value)])
    try:
        return joblib.hash(value)
    except Exception:  # such as a lock or an open file, which holds no setting
        return type(value).__name__


def _of_module(module: Any, described: Callable[[Any], Any]) -> Any:
    """A library counts by its version, and the user's own module by all that it defines."""
    file = getattr(module, "__file__", None) or sysconfig.get_path("stdlib")
    if is_installed(file) or module.__name__.partition(".")[0] == "corank":
        return module.__name__, str(getattr(module, "__version__", ""))
    return described({name: item for name, item in vars(module).items() if name[:2] != "__"})


def _own_members(kind: type) -> list[Any]:
    """The functions and plain constants that the user wrote, in a class and in its bases."""
    members = []
    for base in kind.__mro__:
        file = getattr(sys.modules.get(base.__module__), "__file__", None)
        if base.__module__ == "builtins" or (file and is_installed(file)):
            continue
        for name, member in vars(base).items():
            plain = getattr(member, "__func__", None) or getattr(member, "fget", member)
            if inspect.isfunction(plain) or not name.startswith("_"):
                members.append([name, plain])
    return members


def _uses(function: Any) -> dict[str, Any]:
    """Of a library's function nothing, or all of the library would count."""
    if is_installed(function.__code__.co_filename) or function.__module__.startswith("corank."):
        return {}
    used = inspect.getclosurevars(function)
    return {**used.nonlocals, **used.globals}


def _source(code: Any) -> Any:
    if inspect.isfunction(code):  # its text alone would not tell two lambdas of one line apart
        return _instructions(code.__code__)
    with suppress(OSError, TypeError):  # a notebook's class has no file
        return inspect.getsource(code)
    return code.__qualname__


def _instructions(code: Any) -> Any:
    constants = [_instructions(one) if inspect.iscode(one) else one for one in code.co_consts]
    return code.co_code, code.co_names, constants
