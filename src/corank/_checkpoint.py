"""The tallies of an unfinished run, on disk. docs/formats.md has the layout."""

import errno
import hashlib
import os
import time
import warnings
from typing import Any

import numpy as np

from corank._archive import open_archive, write_archive
from corank._arrays import Array, is_sparse, row_blocks
from corank._engine.records import record_type
from corank._engine.request import Request
from corank._engine.tally import Tally
from corank._errors import CorankWarning, InputError
from corank._files import PathLike, remove_drafts
from corank._space import PointSpace, Space
from corank._text import visible

FORMAT_VERSION = 1
_KIND = "checkpoint"
SECONDS = 5.0
SHARE = 0.02  # of the run's time, at most


class Checkpoint:
    def __init__(
        self, path: PathLike, spaces: list[Space], request: Request, options: dict[str, Any]
    ) -> None:
        """`options` are those that the result depends on, as JSON would give them back."""
        self._path, self._request = path, request
        self._names = [space.name for space in spaces]
        self._header = {
            "options": {**options, "metrics": [space.metric_name for space in spaces]},
            "fingerprints": list(map(fingerprint, spaces)),
        }
        self._written, self._due, self._failed = 0, time.monotonic() + SECONDS, False

    def resume(self) -> list[Tally]:
        """What the file holds. A new one is made now, so that a bad path shows at once."""
        if not os.path.exists(self._path):
            self._write([])
            return []
        with open_archive(self._path, _KIND, FORMAT_VERSION) as (header, arrays):
            self._check_same_run(header)
            self._written = header["n_rows"]
            embeddings = range(len(self._names) - 1 if self._written else 0)
            tallies = [self._tally(arrays, f"{position}/") for position in embeddings]
        remove_drafts(self._path)
        return tallies

    def write_if_due(self, tallies: list[Tally]) -> None:
        if (began := time.monotonic()) >= self._due:
            self._write(tallies)
            now = time.monotonic()
            self._due = now + max(SECONDS, (now - began) / SHARE)

    def write_last(self, tallies: list[Tally]) -> None:
        """At the end or at Ctrl-C, when a failure to write must not hide the outcome."""
        if tallies and tallies[0].n_rows > self._written and not self._failed:
            try:
                self._write(tallies)
            except OSError as error:
                warnings.warn(str(error), CorankWarning, stacklevel=2)

    def _write(self, tallies: list[Tally]) -> None:
        rows = tallies[0].n_rows if tallies else 0
        arrays = {
            f"{position}/{name}": getattr(tally, name)
            for position, tally in enumerate(tallies)
            for name in (*Tally.SUMS, "records")
        }
        try:
            write_archive(
                self._path,
                _KIND,
                FORMAT_VERSION,
                {**self._header, "n_rows": rows},
                arrays,
                compress=False,
            )
        except OSError as error:
            self._failed = True
            advice = ". Free some space and run again: the last checkpoint is whole" * (
                error.errno in (errno.ENOSPC, errno.EDQUOT)
            )
            raise OSError(
                error.errno,
                f"The checkpoint cannot be written: {error.strerror}{advice}",
                error.filename,
            ) from None
        self._written = rows

    def _check_same_run(self, header: dict[str, Any]) -> None:
        theirs, ours = header["fingerprints"], self._header["fingerprints"]
        options: Any = self._header["options"]
        if len(theirs) != len(ours):
            reasons = [f"it has {len(theirs) - 1} embeddings, not {len(ours) - 1}"]
        else:
            reasons = [
                f"it has {name}={header['options'][name]!r}, not {value!r}"
                for name, value in options.items()
                if header["options"][name] != value
            ]
            reasons += [
                f"{name} differs"
                for name, a, b in zip(self._names, theirs, ours, strict=True)
                if a != b
            ]
        if reasons:
            raise InputError(
                f"{visible(self._path)} is the checkpoint of another run: {'; '.join(reasons)}. "
                "Delete it, or name another file."
            )

    def _tally(self, arrays: Any, prefix: str) -> Tally:
        tally, records = Tally.empty(self._request), arrays[f"{prefix}records"]
        for name in Tally.SUMS:
            stored: Array = arrays[prefix + name]
            if stored.shape != getattr(tally, name).shape:
                raise ValueError(f"{name} has the shape {stored.shape}")
            setattr(tally, name, stored)
        if records.dtype != record_type(self._request) or len(records) != self._written:
            raise ValueError("its records do not fit the run")
        tally.parts = [records]
        return tally


def fingerprint(space: Space) -> str:
    """The same for the same numbers, whatever their dtype and layout."""
    values: Any
    values, digest = (
        space.values,
        hashlib.sha256(repr(tuple(map(int, space.values.shape))).encode()),
    )
    for part in (values.indptr, values.indices, values.data) if is_sparse(values) else (values,):
        for rows in row_blocks(len(part), part[:1].size):
            digest.update(np.ascontiguousarray(part[rows], "<f8").data)
    if isinstance(space, PointSpace) and space.metric.formula is not None:
        # A function has no more to go by than what it does. Its last bits may vary between
        # machines.
        some = space.take(slice(0, space.n, max(space.n // 8, 1)))
        digest.update(
            " ".join(f"{x:.6g}" for x in space.metric.formula(some[:1], some[1:]).ravel()).encode()
        )
    return digest.hexdigest()
