"""How results, warnings and errors reach the user."""

import json
import os
import re
import shlex
import shutil
import sys
import time
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import click

from corank._core.errors import CorankWarning, InputError, noting_warnings
from corank._core.files import check_writable, would_overwrite
from corank._core.privacy import without_folders
from corank._core.text import tell, visible
from corank._read.opening import name_files
from corank._read.source import split_part
from corank._show.outputs import OutputKind, check_replaceable

BELOW_THRESHOLD, BAD_INPUT, INTERRUPTED = 1, 2, 130

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output."
)
verbose_option = click.option(
    "--verbose", "-v", is_flag=True, help="Print every table, and not the short answer alone."
)

force_option = click.option(
    "--force",
    is_flag=True,
    help="Let an output replace a file that is yours or that you changed, but no input.",
)


def say(message: object) -> None:
    tell(visible(message))


def show(text: str, end: str = "\n") -> None:
    """A result, on standard output."""
    tell(text, sys.stdout, end)


def text_width() -> int:
    return min(shutil.get_terminal_size().columns, 100)


def print_json(value: dict[str, Any]) -> None:
    """With the warnings that the command has given so far."""
    meta = click.get_current_context().meta
    specs = [argument for argument in meta["corank.arguments"] if os.sep in argument]
    given = [without_folders(warning, specs) for warning in meta["corank.warnings"]]
    key = "input_warnings" if "input_warnings" in value else "warnings"  # explore has its own
    show(json.dumps(value | {key: given}, indent=2, allow_nan=False))


def typed_provenance(inputs: list[dict[str, Any]]) -> dict[str, Any]:
    """What the command knows of a run and the library does not."""
    meta = click.get_current_context().meta
    command = shlex.join(["corank", *meta["corank.arguments"]])
    return {"inputs": inputs, "command": command, "warnings": meta["corank.warnings"]}


class Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["corank.arguments"], ctx.meta["corank.began"] = list(args), time.monotonic()
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal lacks
        try:
            with (
                warnings.catch_warnings(action="default", category=CorankWarning),
                noting_warnings() as noted,
            ):
                ctx.meta["corank.warnings"] = noted
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
                return super().invoke(ctx)
        except KeyboardInterrupt:
            say("Stopped.")
            ctx.exit(INTERRUPTED)
        except InputError as error:
            say(f"Error: {error}")
        except MemoryError as error:
            say(f"Error: out of memory. {error}")
        except OSError as error:
            say(
                f"Error: {error.filename}: {error.strerror}."
                if error.filename
                else f"Error: {error}"
            )
        ctx.exit(BAD_INPUT)


class Output(NamedTuple):
    flag: str
    path: str | None
    kind: OutputKind | None  # None for a checkpoint, which is read before it is written


def check_outputs(outputs: Iterable[Output], specs: Iterable[str], *, force: bool) -> None:
    """`specs` are the inputs, as typed."""
    from corank._read.formats.cell_ranger import files_of
    from corank._read.source import path_of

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


def default_output(data: str, ending: str) -> str:
    """In the working folder. What is there is replaced only if the user names it."""
    stem = re.sub(r"[^\w.-]", "_", name_files([split_part(data)[0]])[0])
    if os.path.lexists(output := f"{stem}-{ending}"):
        raise InputError(f"{output} exists. To replace it, name it with --output.")
    return output
