"""What reports, saved runs and JSON must not pass on: the names of folders, and free text."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence

from corank._base.text import width

_WORD = re.compile(r"[^\W\d_]{2,}")
_LONGEST_NAME = 5  # words; one cell with more shows that a column holds sentences
_WIDE_PHRASE = 6  # characters of a script that puts no spaces between its words
_SAMPLE = 2000  # cells


def file_name(spec: str) -> str:
    """FOLDER/FILE::PART without its folder."""
    file, mark, part = spec.partition("::")
    return (os.path.basename(file.rstrip("/")) or file) + mark + part


def without_folders(text: str, specs: Iterable[str]) -> str:
    """The text, with each of these files called by its name alone."""
    files = {spec.partition("::")[0] for spec in specs}
    for file in sorted(files, key=len, reverse=True):
        text = text.replace(file, file_name(file))
    return text


def command_without_folders(command: str) -> str:
    return shlex.join(map(_argument_without_folder, shlex.split(command)))


def _argument_without_folder(argument: str) -> str:
    """A path may follow a flag or a name, as in --save=a/b.npz. A column called mg/l is no path."""
    if os.path.exists(argument.partition("::")[0]):
        return file_name(argument)
    lead = re.match(r"(-\w(?=[/~.]))?([^/=]*=)*", argument)
    assert lead is not None
    path = argument[lead.end() :]
    folder = os.path.expanduser(os.path.dirname(path.partition("::")[0]))
    if os.path.isabs(folder) or os.path.isdir(folder):
        return lead[0] + file_name(path)
    return argument


def are_phrases(cells: Sequence[str]) -> bool:
    """Whether a column holds free text, and not IDs such as "AAAC-1" or "Sample 7"."""
    sample = cells[:: max(len(cells) // _SAMPLE, 1)]
    words = [sum(bool(_WORD.search(part)) for part in cell.split()) for cell in sample]
    phrases = sum(
        number > 1 or width(cell) - len(cell) >= _WIDE_PHRASE
        for cell, number in zip(sample, words, strict=True)
    )
    return 2 * phrases > len(sample) or max(words, default=0) > _LONGEST_NAME
