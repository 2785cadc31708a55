"""Row names that another program has respelled."""

import re
import unicodedata
from collections.abc import Callable

Spelling = Callable[[str], str]


def _as_r(name: str) -> str:
    """R's make.names turns - into . and puts X before a digit. macOS takes accents apart."""
    name = re.sub(r"\W", ".", unicodedata.normalize("NFC", name))
    return name if name[:1].isalpha() else f"X{name}"


def _without_suffix(name: str) -> str:
    """Cell Ranger ends a barcode with the number of its well, which Seurat may strip."""
    return _as_r(re.sub(r"(?<=.)[-._]1$|(?<=[ACGT]{8})[-._][0-9]+$", "", name))


def _with_sample_as_well(name: str) -> str:
    """Seurat's merge makes AAAC-1_2 of the second sample's AAAC-1, and Cell Ranger's AAAC-2."""
    return _as_r(re.sub(r"(?<=[ACGT]{8})[-.]1_([0-9]+)$", r"-\1", name))


def _as_number(name: str) -> str:
    """A spreadsheet turns 007 into 7, and pandas 7 into 7.0."""
    return re.sub(r"^0*([0-9]+?)(\.0)?$", r"\1", name)


# For our names and for theirs. A suffix goes on one side only: AAAC-1 is not AAAC-2.
# The note gives the kind and no example, since it goes into reports where the names may not.
_SPELLINGS: list[tuple[Spelling, Spelling, str]] = [
    (_as_r, _as_r, "as R writes them, with dots for other marks"),
    (_without_suffix, _as_r, "with and without a suffix such as -1"),
    (_as_r, _without_suffix, "with and without a suffix such as -1"),
    (_with_sample_as_well, _with_sample_as_well, "with Seurat's -1_2 for -2"),
    (_as_number, _as_number, "as numbers, with 7 for 007"),
]


def respelled(theirs: list[str], ours: list[str]) -> tuple[list[str], str] | None:
    """Their names in our spelling, and a note. None unless more then match, one to one."""
    own = set(ours)
    other = dict.fromkeys(theirs)
    most = len(own.intersection(other))
    best = None
    for spell_ours, spell_theirs, how in _SPELLINGS:
        if most == min(len(own), len(other)):
            break
        known = {spell_ours(name): name for name in own}
        spelled = {name: spell_theirs(name) for name in other}
        if len(known) < len(own) or len(set(spelled.values())) < len(other):
            continue
        pairs = {name: known[key] for name, key in spelled.items() if key in known}
        if 2 * len(pairs) < min(len(own), len(other)):  # a few names agree by chance
            continue
        if len(pairs) > most and all(pairs.get(name) == name for name in own.intersection(other)):
            most = len(pairs)
            best = pairs
            note = f"names matched in another spelling: {how}"
    if best is None:
        return None
    return [best.get(name, name) for name in theirs], note
