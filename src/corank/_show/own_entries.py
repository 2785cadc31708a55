"""corank's entries in a user's AnnData. Only what it wrote there, and nobody changed, is replaced.

The checksums are in `uns[key]["checksums"]`, so they are saved and copied with the AnnData.
"""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from corank._core.arrays import Array
from corank._core.errors import InputError
from corank._core.text import visible

_CHECKSUMS = "checksums"
_BY_CELL = ("obs", "obsm")

# ("obs", column), ("obsm", key), or below uns[key]: ("uns", name), ("uns", name, name within).
Place = tuple[str, ...]


class OwnEntries:
    """Those that one function keeps under one `key_added`."""

    def __init__(self, adata: Any, key: str, function: str, *, force: bool) -> None:
        self._adata = adata
        self._key = key
        self._function = function
        self._force = force
        entry = adata.uns.get(key)
        is_ours = isinstance(entry, Mapping) and isinstance(entry.get(_CHECKSUMS), Mapping)
        if key in adata.uns and not (is_ours or force):
            raise self._refusal(("uns",), "is not known to be corank's")
        self._listed: dict[Place, dict[str, Any]] = {}
        for item in entry[_CHECKSUMS].values() if is_ours else ():
            self._listed[tuple(map(str, item["place"]))] = dict(item)

    def check(self, places: Iterable[Place]) -> None:
        """Refuse to go on unless all of these may be written."""
        for place in places:
            if self._force or self._value_at(place) is None or self._is_ours(place):
                continue
            if place in self._listed:
                raise self._refusal(place, "was changed after corank wrote it")
            raise self._refusal(place, "is not known to be corank's")

    def replace(self, values: Mapping[Place, Any], stale: Iterable[Place] = ()) -> None:
        """Write these, and remove what the same function wrote before and no longer makes.

        `stale` are further places that go, if the user asked for `force`.
        """
        self.check(values)
        if not isinstance(self._adata.uns.get(self._key), Mapping):
            self._adata.uns[self._key] = {}
        earlier = [one for one, item in self._listed.items() if item["by"] == self._function]
        for place in earlier:
            if place not in values and self._is_ours(place):
                self._remove(place)
            del self._listed[place]
        for place in stale if self._force else ():
            if place not in values and self._value_at(place) is not None:
                self._remove(place)
        for place, value in values.items():
            self._holder_of(place)[place[-1]] = value
            checksum = self._checksum(place)
            self._listed[place] = {"place": list(place), "by": self._function, "checksum": checksum}
        numbered = {str(number): item for number, item in enumerate(self._listed.values())}
        self._adata.uns[self._key][_CHECKSUMS] = numbered

    def _is_ours(self, place: Place) -> bool:
        if place not in self._listed or self._value_at(place) is None:
            return False
        return bool(np.isin(self._checksum(place), self._listed[place]["checksum"]).all())

    def _checksum(self, place: Place) -> Array:
        """The checksums of the entry at this place.

        A column has one for each cell, so that it is still known in a subset of the cells.
        """
        value = self._value_at(place)
        if place[0] in _BY_CELL:
            rows = value if place[0] == "obs" else pd.DataFrame(np.asarray(value))
            of_values = pd.util.hash_pandas_object(rows, index=False).to_numpy()
            return np.asarray(pd.util.hash_array(of_values ^ self._cell_hashes), np.uint32)
        digest = hashlib.sha256(repr(_as_saved(value)).encode()).digest()
        return np.frombuffer(digest[:8], np.uint64)

    @cached_property
    def _cell_hashes(self) -> Array:
        return np.asarray(pd.util.hash_array(self._adata.obs.index.to_numpy(object)))

    def _value_at(self, place: Place) -> Any:
        if place[0] in _BY_CELL:
            return getattr(self._adata, place[0]).get(place[1])
        value = self._adata.uns.get(self._key)
        for name in place[1:]:
            value = value.get(name) if isinstance(value, Mapping) else value
        return value

    def _holder_of(self, place: Place) -> Any:
        if place[0] in _BY_CELL:
            return getattr(self._adata, place[0])
        holder = self._adata.uns[self._key]
        for name in place[1:-1]:
            if not isinstance(holder.get(name), Mapping):
                holder[name] = {}
            holder = holder[name]
        return holder

    def _remove(self, place: Place) -> None:
        holder = self._holder_of(place)
        del holder[place[-1]]
        if len(place) > 2 and not holder:
            self._remove(place[:-1])

    def _refusal(self, place: Place, why: str) -> InputError:
        part, *names = place
        names = names if part in _BY_CELL else [self._key, *names]
        shown = part + "".join(f'["{visible(name)}"]' for name in names)
        return InputError(
            f"adata.{shown} exists, and {why}. Choose another key_added, or replace it with "
            "force=True."
        )


def _as_saved(value: Any) -> Any:
    """Plain values that are the same before an AnnData is saved and after it is read again."""
    if isinstance(value, pd.DataFrame):
        return _as_saved({str(name): value[name] for name in value})
    if isinstance(value, Mapping):
        return sorted((str(name), _as_saved(item)) for name, item in value.items())
    return np.asarray(value, object if isinstance(value, pd.Series) else None).tolist()


def as_key(name: str) -> str:
    """Replace the slashes in a name, which HDF5 would take for groups."""
    return name.replace("/", "_")


def storable(frame: pd.DataFrame) -> pd.DataFrame:
    """Copy a frame, with text in each column that is not numeric.

    HDF5 holds no None and no tuples.
    """
    frame = frame.copy()
    for name in frame.columns:
        if frame[name].dtype.kind not in "biuf":
            texts = ["" if cell is None or cell != cell else str(cell) for cell in frame[name]]
            frame[name] = pd.Categorical(
                texts, pd.Index(dict.fromkeys(texts) or [""], dtype=object)
            )
    return frame
