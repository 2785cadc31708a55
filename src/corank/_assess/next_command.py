"""A verdict's next step as a line to paste: with this run's files, and the flags that read them."""

import shlex
from typing import TYPE_CHECKING, Any

import click

from corank._core.text import listing, visible
from corank._show.terminal import invocation

if TYPE_CHECKING:
    from corank._assess.record import Record

# These mean something else in another command, or write what the user has now.
_OWN_FLAGS = {"--dims", "--json", "--format", "--verbose", "--force", "--output", "--report"}
_OWN_FLAGS |= {"--plot", "--points", "--curves", "--save", "--checkpoint", "--fail-under"}
_OWN_FLAGS |= {"--baseline", "--margin"}


def next_command(record: "Record", data: str, embeddings: tuple[str, ...]) -> str | None:
    from corank._assess.views.next_step import next_step_of_run
    from corank._assess.views.summary import is_sweep
    from corank._read.opening import is_file
    from corank._read.source import split_part

    # A sweep over many embeddings is itself the search for a better one, and ends in its table.
    if is_sweep(record) or (found := next_step_of_run(record)) is None:
        return None
    name, step = found
    own = [f"{split_part(data)[0]}::{name}"]
    # A command finds the maps of a file of cells by itself, but only those of its main source.
    if embeddings:
        own = _typed_for(name, record, embeddings)
        if step.words.startswith("SOURCE"):
            own = [one if is_file(one) else f"{split_part(data)[0]}::{one}" for one in own]
    elif not record.run.are_cells or not (record.parts or step.words.startswith("SOURCE")):
        own = []
    elif not step.words.startswith("SOURCE"):
        own = [name]
    files = {"DATA": [data], "EMBEDDING": own}
    words = [part for word in step.words.split() for part in files.get(word, [word])]
    flags, left_behind = _flags_for(step.command)
    needed = {"--drop-missing"} | (set() if record.run.are_cells else {"--batch"})
    if "EMBEDDING" in step.words:
        needed |= {"--dims", *(flag for flag in left_behind if flag.startswith("--embedding-"))}
    if lacking := [flag for flag in left_behind if flag in needed]:  # it would read other numbers
        return f"{step.lead} corank {step.command} on files that need no {listing(lacking)}."
    line = shlex.join(["corank", step.command, *words, *flags])
    return visible(f"{step.lead} {line}")


def _typed_for(name: str, record: "Record", embeddings: tuple[str, ...]) -> list[str]:
    """The embeddings as they were typed. Where their sources differ, only the one that is meant."""
    if record.parts and len(embeddings) == len(record.embeddings):
        return [embeddings[list(record.embeddings).index(name)]]
    return list(embeddings)


def _flags_for(command: str) -> tuple[list[str], list[str]]:
    """Repeat the flags that were typed and that the other command has too. Name the others."""
    context = click.get_current_context()
    group: Any = context.find_root().command
    known = {flag for one in group.get_command(context, command).params for flag in one.opts}
    arguments = invocation().arguments
    start = arguments.index(str(context.info_name)) + 1
    values, _, order = context.command.make_parser(context).parse_args(arguments[start:])
    words = []
    left_behind = []
    for one in dict.fromkeys(order):
        flag = max(one.opts, key=len)
        is_own = flag in _OWN_FLAGS and not (flag == "--dims" and command == context.info_name)
        if not isinstance(one, click.Option) or flag not in known or is_own:
            left_behind.append(flag)
            continue
        value = values[str(one.name)]
        if one.is_flag:
            words.append(one.secondary_opts[0] if one.secondary_opts and not value else flag)
        else:
            for each in value if one.multiple else [value]:
                words += [flag, each]
    return words, left_behind
