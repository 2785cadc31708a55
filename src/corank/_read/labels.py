"""Class labels as users hold them -> a number for each point."""

import re
from typing import Any

import numpy as np

from corank._core.arrays import Array, is_pandas
from corank._core.errors import InputError, option
from corank._core.problem import Labels
from corank._core.text import count, quoted, some
from corank._read.given import ColumnOrFile, Form, Input
from corank._read.label_files import LabelColumn, find_labels
from corank._read.row_names import are_labels_by_number, respelled
from corank._read.source import split_part
from corank._read.table import Table
from corank._read.tables.cells import counts_rows

_NO_LABEL = frozenset(["", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NaT"])
_FRACTION = re.compile(r"-?[0-9]*[.,][0-9]+(e[-+]?[0-9]+)?")
_WHOLE_FLOAT = re.compile(r"-?[0-9]+\.0|-?[0-9]\.[0-9]+e\+0[0-9]")

_PLURALS = {"label": "labels", "batch": "batches"}


def as_labels(given: Any, n: int, noun: str = "point", kind: str = "label") -> Labels:
    import pandas as pd

    if getattr(given, "ndim", 1) == 2 and given.shape[1] == 1:
        given = given.iloc[:, 0] if is_pandas(given) else np.asarray(given)[:, 0]
    unordered = isinstance(given, dict | set)
    if getattr(given, "ndim", 1) != 1 or not hasattr(given, "__len__") or unordered:
        raise InputError(f"{kind}s must be one {kind} for each {noun}, in one column.")
    if len(given) != n:
        raise InputError(f"There are {count(len(given), kind)} for {count(n, noun)}.")
    if isinstance(given, np.ndarray) and given.dtype.kind in "iuf":  # pandas lacks some dtypes
        given = given.tolist()
    try:
        classes = pd.Categorical(given.to_list() if hasattr(given, "is_null") else given)
    except TypeError as error:
        raise InputError(f"{kind}s must be names or numbers: {error}.") from None

    texts = list(map(label_text, classes.categories))
    if 2 * sum(bool(_FRACTION.fullmatch(text)) for text in texts) > max(n, 20):
        raise InputError(
            f"The {kind}s are measurements, not classes: {some(texts)}. Bin them first."
        )
    names = list(dict.fromkeys(text for text in texts if text not in _NO_LABEL))
    if all(name.isascii() and name.isdecimal() for name in names):
        names.sort(key=lambda name: (len(name), name))
    place = {name: code for code, name in enumerate(names)}
    codes = np.array([*(place.get(text, -1) for text in texts), -1], np.int32)
    return Labels(names, codes[classes.codes])


def label_text(label: Any) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="replace").strip()
    text = str(label).strip()
    # Whole numbers that were saved as floats, as 3.0 or 3.000e+00.
    if _WHOLE_FLOAT.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return text


def column_named_by(labels: str | ColumnOrFile, inputs: list[Input]) -> str:
    """The name of the column that holds the labels, if the inputs have it.

    FILE::COLUMN may name a column of one of the inputs.
    """
    if isinstance(labels, str):
        return labels
    file, column = split_part(labels.spec)
    files = {split_part(one.table.source)[0] for one in inputs}
    return column if column and file in files else labels.spec


def find_label_column(
    labels: Any, rows: list[Input], names: Array | None, match: str, noun: str
) -> LabelColumn | None:
    """Turn labels in any of their forms into a column in the order of the rows.

    `rows` are matched, and `names` are theirs.
    """
    if labels is None or isinstance(labels, LabelColumn):
        return labels
    tables = [one.table for one in rows]
    plural = _PLURALS[noun]
    if isinstance(labels, str):
        known = dict.fromkeys(
            name for table in tables for name in table.annotations | table.covariates
        )
        if labels not in known:
            hint = f"The tables have {some(known, 20)}." if known else "Give one for each row."
            raise InputError(f"There is no column of {plural} named {quoted(labels)}. {hint}")
        labels = ColumnOrFile(labels, None)
    if isinstance(labels, ColumnOrFile):
        by_position = match == "position"
        return find_labels(
            labels.spec, tables, by_position=by_position, encoding=labels.encoding, plural=plural
        )
    if names is None and rows[0].form is Form.FRAME:
        names = np.arange(len(tables[0]))
    if is_pandas(labels) and names is not None and match != "position":
        labels = _in_order_of(labels, list(map(str, names)), tables[0], f"the {plural}")
    return LabelColumn(labels, f"the {plural}", [])


def _in_order_of(labels: Any, names: list[str], data: Table, title: str) -> Any:
    own = list(map(str, labels.index))
    if own == names:
        return labels
    if counts_rows(own) or counts_rows(names):
        if sorted(own) != sorted(names):
            return labels
        # An index that counts may be the rows' own, or a new one. Neighbours share their labels.
        place = {name: row for row, name in enumerate(own)}
        places = np.array([place[name] for name in names])
        codes = np.unique(np.ravel(labels.astype(str)).astype(str), return_inverse=True)[1]
        is_by_index = are_labels_by_number(data, codes, places) if len(codes) == len(data) else None
        if is_by_index is None:
            _check_order(names, own, f"the data and of {title}")
        return labels.iloc[places] if is_by_index else labels
    if not set(own) >= set(names) and (found := respelled(own, names)):
        own = found[0]
    place = {name: row for row, name in enumerate(own)}
    if len(place) < len(own) or not place.keys() >= set(names):
        raise InputError(
            f"The index of {title} does not name each of the data's rows once: it has {some(own)}, "
            f"and the data {some(names)}. If the order is the same, pass .to_numpy()."
        )
    return labels.iloc[[place[name] for name in names]]


def check_same_order(inputs: list[Input]) -> None:
    """Refuse lists of neighbours that have the rows' names in another order.

    Lists of neighbours cannot be reordered, so names of theirs must agree as they stand.
    """
    named = [one for one in inputs if one.table.row_names]
    for one in named[1:]:
        if one.is_lists or named[0].is_lists:
            ours = named[0].table.row_names or []
            theirs = one.table.row_names or []
            _check_order(ours, theirs, f"{named[0].title} and of {one.title}")


def _check_order(ours: list[str], theirs: list[str], whose: str) -> None:
    if ours == theirs or sorted(ours) != sorted(theirs):
        return
    row = next(row for row, name in enumerate(ours) if name != theirs[row])
    raise InputError(
        f"The row names of {whose} are the same, in another order: row {row} is "
        f"{quoted(ours[row])} in one and {quoted(theirs[row])} in the other. Reorder one with "
        f".loc, or give {option('match', 'position')}."
    )
