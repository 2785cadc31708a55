"""How a command's results, warnings and errors reach the user.

Nothing heavy is imported before a command runs, so that help and completion answer at once.
"""

import json
import os
import re
import shlex
import shutil
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from corank._core.errors import CorankWarning, InputError, called_through, noting_warnings
from corank._core.files import check_writable, would_overwrite
from corank._core.privacy import without_folders
from corank._core.text import tell, visible
from corank._show.outputs import FIGURE, OutputKind, check_replaceable, writing

if TYPE_CHECKING:
    from corank._read.given import Caller
    from corank._show.result import Result

BELOW_THRESHOLD = 1
BAD_INPUT = 2
INTERRUPTED = 130


@dataclass
class Invocation:
    """One run of the command. It also names the options in messages, by their flags."""

    arguments: list[str]
    began: float = field(default_factory=time.monotonic)
    warnings: list[str] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)  # the flags on how files are read

    def spell(self, keyword: str, value: object) -> str:
        name = keyword.replace("_", "-")
        if value is False:
            return f"--no-{name}"
        flag = "-k" if name == "k" else f"--{name}"
        return flag if value is None or value is True else f"{flag} {value}"


def invocation() -> Invocation:
    found = click.get_current_context().find_object(Invocation)
    assert found is not None
    return found


def caller(*, quiet: bool) -> "Caller":
    """Introduce the command to the reading. Its files then stay open until it ends."""
    from corank._read.given import Caller
    from corank._read.source import files_kept_open

    click.get_current_context().with_resource(files_kept_open())
    run = invocation()
    command = shlex.join(["corank", *run.arguments])
    return Caller(command, run.began, run.warnings, (lambda line: None) if quiet else say, quiet)


class Commands(click.Group):
    """Turns warnings and errors into lines on standard error, and into the exit status."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.obj = Invocation(list(args))
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal lacks
        try:
            with (
                warnings.catch_warnings(action="default", category=CorankWarning),
                noting_warnings() as ctx.obj.warnings,
                called_through(ctx.obj),
            ):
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
            if error.filename:
                say(f"Error: {error.filename}: {error.strerror}.")
            else:
                say(f"Error: {error}")
        ctx.exit(BAD_INPUT)


def say(message: object) -> None:
    """Print a remark on standard error."""
    tell(visible(message))


def show(text: str, end: str = "\n") -> None:
    """Print a result on standard output."""
    tell(text, sys.stdout, end)


def text_width() -> int:
    return min(shutil.get_terminal_size().columns, 100)


def print_json(value: dict[str, Any]) -> None:
    """Print JSON, with the warnings that the command has given so far."""
    run = invocation()
    specs = [argument for argument in run.arguments if os.sep in argument]
    given = [without_folders(warning, specs) for warning in run.warnings]
    key = "input_warnings" if "input_warnings" in value else "warnings"  # explore has its own
    show(json.dumps(value | {key: given}, indent=2, allow_nan=False))


def print_result(result: "Result", *, as_json: bool, verbose: bool = False, **extra: Any) -> None:
    """Print a result as text or as JSON. `extra` joins the JSON."""
    from corank._show.result import Detail, text_of

    if as_json:
        print_json(result.to_dict() | extra)
    else:
        show(text_of(result, Detail.VERBOSE if verbose else Detail.BRIEF, text_width()))


def write_report(result: "Result", path: str | None, *, force: bool, quiet: bool) -> None:
    if path is not None:
        written = result.report(path, force=force)
        if not quiet:
            say(f"Report: {written}")


def write_plot(draw: Callable[[], Any], path: str, *, force: bool) -> None:
    """Write the figure that `draw` returns."""
    from corank._show.figures import write_figure

    with writing(path, FIGURE, force=force) as draft:
        write_figure(draw(), draft)


class Output(NamedTuple):
    flag: str
    path: str | None
    kind: OutputKind | None  # None for a checkpoint, which is read before it is written


def check_outputs(outputs: Iterable[Output], specs: Iterable[str | None], *, force: bool) -> None:
    """Refuse what cannot be written, before the long work. `specs` are the inputs, as typed."""
    from corank._read.formats.cell_ranger import files_of
    from corank._read.source import path_of

    inputs = map(path_of, filter(None, specs))
    taken = [("an input", file) for path in inputs for file in files_of(path)]
    for flag, given, kind in outputs:
        if given is None:
            continue
        if kind is FIGURE:
            from corank._show.figures import format_of

            format_of(given)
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
    """Name an output in the working folder. What is there is replaced only if the user names it."""
    from corank._read.opening import name_files
    from corank._read.source import split_part

    stem = re.sub(r"[^\w.-]", "_", name_files([split_part(data)[0]])[0])
    if os.path.lexists(output := f"{stem}-{ending}"):
        raise InputError(f"{output} exists. To replace it, name it with --output.")
    return output
