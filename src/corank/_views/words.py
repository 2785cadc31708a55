"""Numbers, names and lists, as the verdict's sentences write them."""

from typing import NamedTuple

from corank._base.text import listing, shortened, visible

MISLEADING, BAD, DOUBTFUL, FAIR, GOOD = range(5)  # where room is short, the first are said
_NAMED = 3  # things in one sentence; the rest are counted


class Finding(NamedTuple):
    grade: int
    topic: str
    text: str
    subject: str | None = None  # what a map can show of it


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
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
    """Shortened, but with its number, which may be all that tells two apart.

    A name of several labels gets brackets, so that it reads as one thing in a sentence.
    """
    label, bracket, number = visible(name).rpartition(" (")
    if not bracket or len(number) > 25:
        label = visible(name)
        bracket = ""
        number = ""
    label = shortened(label, 70)
    return (f"[{label}]" if " & " in label else label) + bracket + number
