"""--method: reducers by name, and the user's own from a module or a file."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from corank._base.errors import InputError
from corank._base.text import quoted

HELP = "As for `corank reduce`, or your own estimator or function, as mine=module:name."


def chosen_methods(given: tuple[str, ...]) -> dict[str, Any] | None:
    from corank.reduce.methods import find_method

    methods: dict[str, Any] = {}
    for text in (part.strip() for flag in given for part in flag.split(",")):
        title, _, target = text.rpartition("=")
        method = imported(target) if ":" in target else find_method(target)[0]
        title = title or (method if isinstance(method, str) else target.rpartition(":")[2])
        if methods.setdefault(title, method) != method:
            raise InputError(f"Two methods are called {quoted(title)}. Name one, as NAME={target}.")
    return methods or None


def imported(target: str) -> Any:
    module, _, name = target.rpartition(":")
    folder, module = (
        (Path(module).parent, Path(module).stem) if module.endswith(".py") else (".", module)
    )
    sys.path.insert(0, str(Path(folder).resolve()))  # the worker inherits it
    try:
        return pkgutil.resolve_name(f"{module}:{name}")
    except Exception as error:  # the user's module may raise anything
        raise InputError(f"{target} cannot be imported. {type(error).__name__}: {error}") from None


def file_of(spec: str) -> str:
    """The file that NAME=module:name would import from the current folder or by its path."""
    module = spec.rpartition("=")[2].rpartition(":")[0]
    return module if module.endswith(".py") else f"{module.replace('.', '/')}.py"
