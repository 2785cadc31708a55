"""Users' text, made harmless for a terminal."""

import os
import re
import sys
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice, takewhile
from typing import TextIO

_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_NAMED = 3  # things in one sentence; the rest are counted


def visible(text: object) -> str:
    """The text with control characters spelled out, so that a name cannot move the cursor."""
    return "".join(
        ascii(c)[1:-1]
        if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") or c in _REORDERING
        else c
        for c in str(text)
    )


def cause_of(error: BaseException) -> str:
    """A library's error about a file, in one short line."""
    words = " ".join(str(error).split())
    if "allow_pickle" in words:  # numpy advises to allow pickles, which would run the file's code
        return "it holds Python objects where numbers belong"
    return visible(words[:200]) or type(error).__name__


def tell(text: str, stream: TextIO | None = None, end: str = "\n") -> None:
    """Print, by default on standard error. A reader that leaves early stops nothing."""
    stream = stream or sys.stderr
    try:
        print(text, end=end, file=stream, flush=True)
    except BrokenPipeError:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(bool(unicodedata.combining(c)) for c in text)


def quoted(text: object) -> str:
    text = str(text)
    return f"'{visible(text if len(text) <= 60 else text[:57] + '...')}'"


def shortened(text: object, most: int) -> str:
    """The text, cut to `most` characters.

    Names often differ only at their ends, so the middle goes.
    """
    text = visible(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def distinctly_shortened(texts: list[str], most: int) -> list[str]:
    """Shorten the texts. Those that would come out alike show where they differ, or a number."""
    short = [shortened(text, most) for text in texts]
    for clash in [text for text, uses in Counter(short).items() if uses > 1]:
        places = [place for place, text in enumerate(short) if text == clash]
        letters = zip(*(visible(texts[place]) for place in places), strict=False)
        shared = "".join(same[0] for same in takewhile(lambda x: len(set(x)) == 1, letters))
        start = shared.rfind(" ") + 1 or len(shared)
        head = shared[: most // 4]
        for place in places if start > len(head) else ():
            rest = visible(texts[place])[start:]
            room = most - len(head) - 1
            short[place] = f"{head}…{rest if len(rest) <= room else rest[: room - 1] + '…'}"
    uses = Counter(short)
    return [text if uses[text] == 1 else f"{text} ({place})" for place, text in enumerate(short)]


def listing(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def some(items: Iterable[object], most: int = 3) -> str:
    """The first few, as examples in a message."""
    first = list(islice(items, most + 1))
    return ", ".join(map(quoted, first[:most])) + (", ..." if len(first) > most else "")


def count(number: int, noun: str) -> str:
    plural = re.sub("(?<=s)$", "e", re.sub("y$", "ie", noun)) + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def paragraph(text: str, width: int, indent: str = "") -> str:
    return textwrap.fill(text, width, subsequent_indent=indent, break_on_hyphens=False)


def columns(rows: list[list[str]], left: int = 1) -> list[str]:
    """Rows of cells -> aligned lines. The first `left` columns are flush left."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (size - width(cell)) for cell, size in zip(row, widths, strict=True)]
        cells = [cell + gaps[c] if c < left else gaps[c] + cell for c, cell in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return lines


def percent(share: float) -> str:
    """The share as a percentage, which is never rounded to all or nothing."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def nearest(k: int) -> str:
    return "nearest neighbour" if k == 1 else f"{k:,} nearest neighbours"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def first_few(texts: list[str], rest: str = "more", most: int = _NAMED) -> str:
    if len(texts) <= most + 1:
        return listing(texts)
    return listing([*texts[:most], f"{len(texts) - most:,} {rest}"])


def group(name: str) -> str:
    """A group's name, shortened but with its number, which may be all that tells two apart.

    A name of several labels gets brackets, so that it reads as one thing in a sentence.
    """
    label, bracket, number = visible(name).rpartition(" (")
    if not bracket or len(number) > 25:
        label = visible(name)
        bracket = ""
        number = ""
    label = shortened(label, 70)
    return (f"[{label}]" if " & " in label else label) + bracket + number


def of_batches(names: Iterable[str]) -> str:
    listed = list(map(group, names))
    return f"{'batches' if listed[1:] else 'batch'} {first_few(listed)}"


def class_name(label: str) -> str:
    """The label, with "class" before a bare number, which would read as a count."""
    return f"class {label}" if label.isdecimal() else label
