"""Class labels as users hold them -> a number for each point."""

import re
from typing import Any, NamedTuple

import numpy as np

from corank._base.arrays import Array, is_pandas
from corank._base.errors import InputError
from corank._base.text import count, some

_NO_LABEL = frozenset(["", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NaT"])
_FRACTION = re.compile(r"-?[0-9]*[.,][0-9]+(e[-+]?[0-9]+)?")
_WHOLE_FLOAT = re.compile(r"-?[0-9]+\.0|-?[0-9]\.[0-9]+e\+0[0-9]")


class Labels(NamedTuple):
    names: list[str]  # of the classes; some may have no members
    codes: Array  # each point's place in `names`, or -1

    @property
    def sizes(self) -> Array:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))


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
