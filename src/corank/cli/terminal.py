"""How results, warnings and errors reach the user."""

import json
import os
import shlex
import shutil
import sys
import time
import warnings
from typing import TYPE_CHECKING, Any

import click

from corank._base.errors import CorankWarning, InputError, noting_warnings
from corank._base.privacy import without_folders
from corank._base.text import tell, visible

if TYPE_CHECKING:
    from corank._results.results import Comparison

BELOW_THRESHOLD = 1
BAD_INPUT = 2
INTERRUPTED = 130

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output."
)
verbose_option = click.option(
    "--verbose", "-v", is_flag=True, help="Print every table, and not the short answer alone."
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


def print_result(
    result: "Comparison",
    *,
    as_json: bool = False,
    table: str | None = None,
    verbose: bool = False,
    **extra: Any,
) -> None:
    """`table` names a format for papers, and `extra` joins the JSON."""
    from corank._record.record import record_of
    from corank._views.brief import as_brief_text
    from corank._views.summary import as_text

    if as_json:
        print_json(result.to_dict() | extra)
    elif table:
        show(result.to_table(table), end="")
    else:
        show((as_text if verbose else as_brief_text)(record_of(result), text_width()))


def typed_provenance(inputs: list[dict[str, Any]]) -> dict[str, Any]:
    """What the command knows of a run and the library does not."""
    meta = click.get_current_context().meta
    command = shlex.join(["corank", *meta["corank.arguments"]])
    return {"inputs": inputs, "command": command, "warnings": meta["corank.warnings"]}


class Commands(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["corank.arguments"] = list(args)
        ctx.meta["corank.began"] = time.monotonic()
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
