"""Lines of cells -> columns, once the layout is known. pandas parses them as they stream by."""

import csv
import io
import re
from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from corank._base.arrays import Array, object_array
from corank._base.errors import silenced
from corank.io.decoding import Text
from corank.io.source import Source
from corank.io.tables.building import build_table
from corank.io.tables.column import Column, is_id_name
from corank.io.tables.table import Table


class Dialect(NamedTuple):
    separator: str  # a space stands for any run of spaces and tabs
    quoting: Any = csv.QUOTE_MINIMAL

    def split(self, lines: Any) -> Any:
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip(" \n") for line in lines)
        return csv.reader(
            lines, delimiter=self.separator, quoting=self.quoting, skipinitialspace=True
        )


TABS = Dialect("\t", csv.QUOTE_NONE)


class _LineReader(io.TextIOBase):
    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines

    def read(self, size: int | None = -1) -> str:
        return "".join(islice(self._lines, 256))


def read_rows(
    lines: Iterator[str],
    dialect: Dialect,
    width: int,
    numeric: Container[int],
    first_line: int,
    source: Source,
    decimal: str | None = ".",
) -> Any:
    """A frame with the lines' numbers for its index. Columns that are not `numeric` are text."""
    import pandas as pd

    # From 3.1 on, pandas parses exactly by itself and deprecates the option.
    is_old = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    exactly = {"float_precision": "round_trip"} if is_old else {}
    all_text = decimal == "," == dialect.separator
    try:
        with silenced(pd.errors.DtypeWarning):
            frame = pd.read_csv(
                # The first row fixes the width, so that a longer one is an error.
                _LineReader(chain([dialect.separator.join("0" * width) + "\n"], lines)),
                sep=r"\s+" if dialect.separator == " " else dialect.separator,
                quoting=dialect.quoting,
                decimal="," if decimal == "," and not all_text else ".",
                header=None,
                dtype={c: object for c in range(width) if all_text or c not in numeric},
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                **exactly,
            )
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise source.error(
                f"it has {found[2]} cells, but the other rows have {width}.",
                f"line {int(found[1]) + first_line - 2}",
            ) from None
        raise source.error("a quotation mark is never closed. Is the file cut short?") from None
    frame.index += first_line - 1
    frame = frame.iloc[1:]
    maybe_empty = frame[frame[0].isna() & frame[width - 1].isna()]
    empty = maybe_empty.index[maybe_empty.isna().all(axis=1)]
    return frame.drop(empty) if len(empty) else frame


def cells_of(series: Any, decimal: str | None = ".") -> Array:
    if series.dtype.kind in "iuf":
        return np.asarray(series.to_numpy())
    # pandas parses a long file in pieces, so a column with one odd cell may hold numbers as well.
    cells = series.where(series.notna(), "").tolist()
    return object_array(
        [c if isinstance(c, str) else str(c).replace(".", decimal or ".") for c in cells]
    )


def read_declared(
    text: Text,
    dialect: Dialect,
    names: list[Any],
    lines: range,
    source: Source,
    *,
    categories: Container[int] = (),
    is_named: bool = False,
) -> Table:
    """A table whose format declares its columns and lines, so that nothing is guessed.

    If it `is_named`, the first column has the rows' names, and all others are coordinates.
    """
    width = len(names)
    words = {c for c, name in enumerate(names) if c in categories or (name and is_id_name(name))}
    if is_named:
        words = {0}
        columns = source.overrides.columns or list(range(2, width + 1))
        source.overrides = replace(source.overrides, id_column=1, columns=columns)
    rows = islice(text, lines.start - 1, lines.stop - 1)
    frame = read_rows(rows, dialect, width, set(range(width)) - words, lines.start, source)
    parsed = [
        Column(c + 1, names[c], cells_of(frame[c]), is_category=c in categories) for c in frame
    ]
    return build_table(parsed, frame.index.to_numpy(), "line", source)
