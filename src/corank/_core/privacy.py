"""What reports, saved runs and JSON must not pass on: folders, and names that are private."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import islice

from corank._core.text import width

_WORD = re.compile(r"[^\W\d_]{2,}")
_LONGEST_NAME = 5  # words; one cell with more shows that a column holds sentences
_WIDE_PHRASE = 6  # characters of a script that puts no spaces between its words
_SAMPLE = 2000  # cells
# Thai, Lao, Tibetan, Burmese and Khmer put no spaces between words, but are not wide.
_UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]")
_ADDRESS = re.compile(r"[^\s@]@[^\s@]+\.[^\W\d_]{2,}")
# Where an absolute path begins, on any system. In a web address or in mg/l none does.
_ROOT = r"(?:file://+|~?/|[A-Za-z]:[\\/]|\\\\)"
_ABSOLUTE = re.compile(rf"(?m)^\s*{_ROOT}[^\s/]")
_PATH = re.compile(
    rf"""(?<=(?P<quote>['"])){_ROOT}[^\s/][^'"\n]*(?=(?P=quote))"""
    rf"""|(?<![\w/\\.:)\]])(?P<root>{_ROOT})?[^\s/\\'"(),;:=<>\[\]]+(?(root)|/)[^\s'"(),;<>\[\]]*"""
)
_UP_TO_A_BREAK = re.compile(r"""[^\s'"(),;<>]+""")
_MOST_SPACES = 10  # within one path


class NameUse(IntEnum):
    """How far the names of a table's rows may go."""

    MATCHING = 0  # they match the rows of two inputs, and appear in no result
    OWN_TABLES = 1  # also in tables of the rows, but in no report and no saved run
    EVERYWHERE = 2


def are_addresses(cells: Sequence[str]) -> bool:
    """Whether any of the cells is an e-mail address or an absolute path."""
    text = "\n".join(cells)
    has_address = "@" in text and _ADDRESS.search(text)
    has_path = ("/" in text or "\\" in text) and _ABSOLUTE.search(text)
    return bool(has_address or has_path)


def are_phrases(cells: Sequence[str]) -> bool:
    """Whether a column holds free text, and not IDs such as "AAAC-1" or "Sample 7"."""
    sample = cells[:: max(len(cells) // _SAMPLE, 1)]
    words = [sum(bool(_WORD.search(part)) for part in cell.split()) for cell in sample]
    unspaced = [width(cell) - len(cell) + len(_UNSPACED.findall(cell)) for cell in sample]
    phrases = sum(
        n_words > 1 or n_characters >= _WIDE_PHRASE
        for n_words, n_characters in zip(words, unspaced, strict=True)
    )
    return 2 * phrases > len(sample) or max(words, default=0) > _LONGEST_NAME


def is_personal(cells: Sequence[str]) -> bool:
    """Whether these names go into a report or a saved run only if the user asks for that."""
    return are_addresses(cells) or are_phrases(cells)


def file_name(spec: str) -> str:
    """FOLDER/FILE::PART without its folder."""
    file, mark, part = spec.partition("::")
    return (os.path.basename(file.rstrip("/")) or file) + mark + part


def distinct_file_names(specs: Iterable[str]) -> dict[str, str]:
    """Name the files that only their folders tell apart, as FOLDER1/map.csv and FOLDER2/map.csv."""
    by_name: dict[str, list[str]] = {}
    for file in sorted({spec.partition("::")[0] for spec in specs}):
        by_name.setdefault(file_name(file), []).append(file)
    names = {}
    for name, files in by_name.items():
        # Padded, so that these names keep their order when they are read again.
        digits = len(str(len(files)))
        for number, file in enumerate(files, 1) if files[1:] else ():
            names[file] = f"FOLDER{number:0{digits}}/{name}"
    return names


def shown_name(spec: str, distinct: dict[str, str]) -> str:
    """FOLDER/FILE::PART under its distinct name if it has one, and else without its folder."""
    file, mark, part = spec.partition("::")
    return distinct[file] + mark + part if file in distinct else file_name(spec)


def without_folders(text: str, specs: Iterable[str] = ()) -> str:
    """The text, with these files and every other path called by the file's name alone."""
    files = {spec.partition("::")[0] for spec in specs}
    for file in sorted(files, key=len, reverse=True):
        text = text.replace(file, file_name(file))
    kept = []
    place = 0
    while found := _PATH.search(text, place):
        path = _whole_path(text, found)
        kept += [text[place : found.start()], _name_in_place_of(path, found)]
        place = found.start() + len(path)
    return "".join([*kept, text[place:]])


def _whole_path(text: str, found: re.Match[str]) -> str:
    """The whole path that starts at this match.

    Outside quotation marks a path ends at a space, unless it goes on there on this disk.
    """
    path = found[0]
    if not found["quote"]:
        for word in islice(_UP_TO_A_BREAK.finditer(text, found.end()), _MOST_SPACES):
            longer = text[found.start() : word.end()].rstrip(".:")
            folder = os.path.dirname(longer)
            is_in_a_folder = len(folder) > len(found[0]) and os.path.isdir(
                os.path.expanduser(folder)
            )
            if is_in_a_folder or os.path.exists(os.path.expanduser(longer)):
                path = longer
    return path.rstrip(".:") or path


def _name_in_place_of(path: str, found: re.Match[str]) -> str:
    file, mark, part = path.partition("::")
    is_absolute = bool(found["quote"] or found["root"])
    if not (is_absolute or os.path.isdir(os.path.dirname(file))):  # such as mg/l, or obsm/X_pca
        return path
    if os.path.isdir(os.path.expanduser(file)):
        return "(a folder)"
    return re.split(r"[/\\]", file.rstrip("/\\"))[-1] + mark + part


def command_without_folders(command: str, distinct: dict[str, str]) -> str:
    return shlex.join(_argument_without_folder(one, distinct) for one in shlex.split(command))


def _argument_without_folder(argument: str, distinct: dict[str, str]) -> str:
    """A command's argument, with each path in it cut to the file's name.

    A path may follow a flag or a name, as in --save=a/b.npz. A column called mg/l is no path.
    """
    if os.path.exists(argument.partition("::")[0]):
        return shown_name(argument, distinct)
    lead = re.match(r"(-\w(?=[/~.]))?([^/=]*=)*", argument)
    assert lead is not None
    path = argument[lead.end() :]
    folder = os.path.expanduser(os.path.dirname(path.partition("::")[0]))
    if "," in path and not os.path.isdir(folder):  # as in --method pca,mine=code/method.py:embed
        return ",".join(_argument_without_folder(one, distinct) for one in argument.split(","))
    if os.path.isabs(folder) or os.path.isdir(folder):
        return lead[0] + shown_name(path, distinct)
    return argument
