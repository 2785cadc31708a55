"""The recommended map in the user's AnnData."""

from typing import Any

from corank._core.errors import InputError
from corank._explore.cells import components_key
from corank._explore.result import Exploration
from corank._show.own_entries import OwnEntries, Place

_NOTES = ("params", "run", "code", "verdict")


def entries_for(adata: Any, key: str, *, force: bool) -> OwnEntries:
    """Refuse a key that cannot be written, before the long work."""
    if not hasattr(adata, "obsm"):
        raise InputError("key_added needs an AnnData. The map of other data is in .coordinates.")
    if not (isinstance(key, str) and key and "/" not in key):
        raise InputError(f'key_added must be a name such as "X_umap_tuned", not {key!r}.')
    entries = OwnEntries(adata, key, "explore", force=force)
    entries.check(
        [("obsm", key), ("obsm", components_key(key)), *(("uns", name) for name in _NOTES)]
    )
    return entries


def store(
    entries: OwnEntries, key: str, found: Exploration, made_from: dict[str, Any], data: Any
) -> None:
    """`made_from` has Scanpy's names for the map's source, so that `assess` finds it later."""
    if found.best == key:  # the stored map has won again, and keeps its record
        return
    notes = zip(_NOTES, (made_from, found.best, found.code, found.verdict), strict=True)
    values: dict[Place, Any] = {("uns", name): value for name, value in notes if value}
    if made_from.get("use_rep") == components_key(key):
        values["obsm", components_key(key)] = data.copy()
    entries.replace(values | {("obsm", key): found.coordinates.copy()}, [("uns", "params")])
