"""Files that a command writes are checked before the long work starts."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import click

from corank._base.errors import InputError
from corank._base.files import check_writable, would_overwrite
from corank._base.outputs import OutputKind, check_replaceable

force_option = click.option(
    "--force",
    is_flag=True,
    help="Let an output replace a file that is yours or that you changed, but no input.",
)


class Output(NamedTuple):
    flag: str
    path: str | None
    kind: OutputKind | None  # None for a checkpoint, which is read before it is written


def check_outputs(outputs: Iterable[Output], specs: Iterable[str], *, force: bool) -> None:
    """`specs` are the inputs, as typed."""
    from corank.io.formats.cell_ranger import files_of
    from corank.io.source import path_of

    inputs = map(path_of, specs)
    taken = [("an input", file) for path in inputs for file in files_of(path)]
    for flag, given, kind in outputs:
        if given is None:
            continue
        path = Path(given)
        for role, other in taken:
            if would_overwrite(path, other):
                raise InputError(f"{flag} {given} would overwrite {role}. Choose another name.")
        if given == "-" or (path.exists() and not path.is_file()):
            raise InputError(f"{flag} needs the name of a file, and {given} is none.")
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise InputError(
                f"{flag} {given}: the folder {path.parent} does not exist or cannot be written to."
            )
        check_writable(given)
        if kind is not None and not force:
            check_replaceable(given, kind)
        taken.append((f"the file of {flag}", path))
