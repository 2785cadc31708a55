"""Where the labels of the rows come from: a column, a file, or the caller's own list."""

from typing import Any

import numpy as np

from corank._base.arrays import Array, is_pandas
from corank._base.errors import InputError
from corank._base.text import quoted, some
from corank._inputs.given import ColumnOrFile, Form, Input
from corank.io.labels import LabelColumn, find_labels
from corank.io.respelling import respelled
from corank.io.source import split_part
from corank.io.tables.column import counts_rows

_PLURALS = {"label": "labels", "batch": "batches"}


def column_named_by(labels: str | ColumnOrFile, inputs: list[Input]) -> str:
    """FILE::COLUMN may name a column of one of the inputs."""
    if isinstance(labels, str):
        return labels
    file, column = split_part(labels.spec)
    files = {split_part(one.table.source)[0] for one in inputs}
    return column if column and file in files else labels.spec


def find_label_column(
    labels: Any, rows: list[Input], names: Array | None, match: str, noun: str
) -> LabelColumn | None:
    """`rows` are matched, and `names` are theirs."""
    if labels is None or isinstance(labels, LabelColumn):
        return labels
    tables = [one.table for one in rows]
    plural = _PLURALS[noun]
    if isinstance(labels, str):
        known = dict.fromkeys(name for table in tables for name in table.annotations)
        if labels not in known:
            hint = f"The tables have {some(known, 20)}." if known else "Give one for each row."
            raise InputError(f"There is no column of {plural} named {quoted(labels)}. {hint}")
        labels = ColumnOrFile(labels, None)
    if isinstance(labels, ColumnOrFile):
        by_position = match == "position"
        found = find_labels(labels.spec, tables, by_position=by_position, encoding=labels.encoding)
        notes = [note.replace("labels from", f"{plural} from", 1) for note in found.notes]
        return found._replace(notes=notes)
    if names is None and rows[0].form is Form.FRAME:
        names = np.arange(len(tables[0]))
    if is_pandas(labels) and names is not None and match != "position":
        labels = _in_order_of(labels, list(map(str, names)), f"the {plural}")
    return LabelColumn(labels, f"the {plural}", [])


def _in_order_of(labels: Any, names: list[str], title: str) -> Any:
    own = list(map(str, labels.index))
    if own == names:
        return labels
    if counts_rows(own) or counts_rows(names):
        _check_order(names, own, f"the data and of {title}")
        return labels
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
    """Lists of neighbours cannot be reordered, so names of theirs must agree as they stand."""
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
        '.loc, or give --match position (match="position").'
    )
