"""Row names that another program has respelled, and row numbers that may or may not be names."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np

from corank._core.arrays import Array, is_sparse
from corank._core.measures.witness import is_gain
from corank._read.table import Table

Spelling = Callable[[str], str]

_ROWS = 400
_NEAREST = 10


def _as_r(name: str) -> str:
    """Spell a name as R's make.names does, with . for - and X before a digit.

    Accents are composed first, since macOS takes them apart.
    """
    name = re.sub(r"\W", ".", unicodedata.normalize("NFC", name))
    return name if name[:1].isalpha() else f"X{name}"


def _without_suffix(name: str) -> str:
    """Spell a name as R does, without a suffix such as -1.

    Cell Ranger ends a barcode with the number of its well, which Seurat may strip.
    """
    return _as_r(re.sub(r"(?<=.)[-._]1$|(?<=[ACGT]{8})[-._][0-9]+$", "", name))


def _with_sample_as_well(name: str) -> str:
    """Spell a barcode as R does, with the number of its sample as that of its well.

    Seurat's merge makes AAAC-1_2 of the second sample's AAAC-1, and Cell Ranger's AAAC-2.
    """
    return _as_r(re.sub(r"(?<=[ACGT]{8})[-.]1_([0-9]+)$", r"-\1", name))


def _without_sample(name: str) -> str:
    """Spell a barcode as R does, without its sample's name in front, as in PBMC_AAAC-1."""
    return _as_r(re.sub(r"^.+[_:#.](?=[ACGT]{8})", "", name))


def _as_number(name: str) -> str:
    """Strip a whole number of leading zeros and of a final ".0".

    A spreadsheet turns 007 into 7, and pandas 7 into 7.0.
    """
    return re.sub(r"^0*([0-9]+?)(\.0)?$", r"\1", name)


# For our names and for theirs. A suffix goes on one side only: AAAC-1 is not AAAC-2.
# The note gives the kind and no example, since it goes into reports where the names may not.
_SPELLINGS: list[tuple[Spelling, Spelling, str]] = [
    (_as_r, _as_r, "as R writes them, with dots for other marks"),
    (_without_suffix, _as_r, "with and without a suffix such as -1"),
    (_as_r, _without_suffix, "with and without a suffix such as -1"),
    (_with_sample_as_well, _with_sample_as_well, "with Seurat's -1_2 for -2"),
    (_without_sample, _as_r, "with and without the sample's name in front"),
    (_as_r, _without_sample, "with and without the sample's name in front"),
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


def are_matched_by_number(data: Table, other: Table, places: Array) -> bool | None:
    """Whether matching the rows by number keeps more neighbours than matching them by position.

    `places` has the other's row for each of the data's, by number. None if nothing tells.
    """
    if 1 in (len(data.shape), len(other.shape)) and (data.distances or other.distances):
        return None
    rows = np.random.default_rng(0).permutation(len(data))[:_ROWS]
    in_data = _nearest_among(data, rows)

    def kept(own_rows: Array) -> Array:
        return np.sum(in_data[:, :, None] == _nearest_among(other, own_rows)[:, None], axis=(1, 2))

    return is_gain(kept(places[rows]) - kept(rows))


def are_labels_by_number(data: Table, labels: Array, places: Array) -> bool | None:
    """Whether neighbours share their labels more often if those go by number. None if unclear."""
    if len(data.shape) == 1:
        return None
    rows = np.random.default_rng(0).permutation(len(data))[:_ROWS]
    near = rows[_nearest_among(data, rows)]

    def shared(own: Array) -> Array:
        return np.sum(own[near] == own[rows, None], axis=1)

    return is_gain(shared(labels[places]) - shared(labels))


def _nearest_among(table: Table, rows: Array) -> Array:
    if table.distances:
        distances = np.array(table.values[np.ix_(rows, rows)], np.float64)
    else:
        products = _products(table, rows)
        distances = products.diagonal() - 2 * products  # squared, less each row's constant
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, : min(_NEAREST, len(rows) // 4 + 1)]


def _products(table: Table, rows: Array) -> Array:
    if is_sparse(table.values):
        block = table.values.tocsr()[rows].astype(np.float64)
        return (block @ block.T).toarray()
    block = np.asarray(table.values[rows], np.float64).reshape(len(rows), -1)
    block = np.where(np.isfinite(block), block, 0)
    block /= abs(block).max() or 1
    block -= block.mean(axis=0)
    return block @ block.T
