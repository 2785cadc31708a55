"""Maps that another tool has made, and that take part in a benchmark as a method does."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from corank._core.arrays import is_frame
from corank._core.errors import InputError
from corank._core.text import quoted, some
from corank._read.given import File
from corank._read.opening import is_file, is_path
from corank._read.source import split_part
from corank._read.table import Table
from corank.reduce.methods import METHODS

PLACEHOLDER = "{data}"  # in a path, for the name of each data set


class FinishedMaps(NamedTuple):
    by_data: dict[str, Any]  # each as `assess` takes an embedding


def names_maps(text: str) -> bool:
    """Whether a text stands for finished maps, and not for a method."""
    if text in METHODS:
        return False
    return PLACEHOLDER in text or text.startswith("::") or is_file(text)


def as_finished(title: str, given: Any, datasets: Mapping[str, Any]) -> FinishedMaps | None:
    """Find a map for each data set. A method gives None."""
    if isinstance(given, Mapping):
        if unknown := given.keys() - datasets.keys():
            raise InputError(
                f"The maps of {quoted(title)} are by the names of the data sets, "
                f"{some(datasets, 9)}, and {some(unknown)} is none."
            )
        return FinishedMaps({name: _within(one, datasets[name]) for name, one in given.items()})
    text = os.fsdecode(given) if is_path(given) else ""
    if not (
        isinstance(given, np.ndarray | Table | os.PathLike) or is_frame(given) or names_maps(text)
    ):
        return None
    if PLACEHOLDER in text:
        return FinishedMaps({name: text.replace(PLACEHOLDER, name) for name in datasets})
    if len(datasets) > 1 and not text.startswith("::"):
        raise InputError(
            f"{quoted(title)} is one map, but there are {len(datasets)} data sets. Give a path "
            f"in which {PLACEHOLDER} stands for their names, or in Python a dict by those names."
        )
    return FinishedMaps({name: _within(given, data) for name, data in datasets.items()})


def _within(given: Any, data: Any) -> Any:
    """Find a part of the data set itself, which is named as ::X_umap."""
    if not (isinstance(given, str) and given.startswith("::")):
        return given
    if hasattr(data, "obsm"):
        if given[2:] not in data.obsm:
            raise InputError(f"There is no {quoted(given[2:])} in obsm, only {some(data.obsm, 9)}.")
        return data.obsm[given[2:]]
    if not (isinstance(data, File) or is_path(data)):
        raise InputError(f"{given} is a part of a file or an AnnData, and the data set is neither.")
    return split_part(data.spec if isinstance(data, File) else os.fsdecode(data))[0] + given
