"""The tallies of an unfinished run, on disk. docs/formats.md has the layout."""

import errno
import hashlib
import os
import time
from typing import Any, NamedTuple

import numpy as np

from corank._assess.options import Options
from corank._core.archive import open_archive, write_archive
from corank._core.arrays import Array, is_sparse, row_blocks
from corank._core.engine.request import Request
from corank._core.engine.sources import source_for
from corank._core.engine.tally import Tally, record_type
from corank._core.errors import InputError, warn
from corank._core.files import PathLike, replacing
from corank._core.spaces.spaces import Space, has_rows
from corank._core.text import quoted, visible
from corank._stored.files import current_checkpoint_header

FORMAT_VERSION = 4
_KIND = "checkpoint"
_TALLIED = ("k", "up_to_k", "weights", "sample", "tolerance", "seed", "ties", "controls")
SECONDS = 5.0
SHARE = 0.02  # of the run's time, at most


class StoredPlan(NamedTuple):
    """The decisions that a run must keep until it ends, whatever a later release would decide."""

    allows_controls: bool = True
    has_controls: bool = False  # it ranks them on all its rows
    has_angular_controls: bool = True  # for vectors that are searched by cosine
    has_query_grid: bool = True  # queries keep the sums for their intervals


def plan_in(path: PathLike | None) -> StoredPlan:
    """Read the plan that a checkpoint holds, or return that of a new run if there is none."""
    if path is None or not os.path.exists(path):
        return StoredPlan()
    with open_archive(path, _KIND, FORMAT_VERSION) as (header, _):
        return StoredPlan(**current_checkpoint_header(header)["plan"])


class Checkpoint:
    def __init__(
        self,
        path: PathLike,
        spaces: list[Space],
        controls: dict[str, Space],
        request: Request,
        options: Options,
        plan: StoredPlan,
    ) -> None:
        tallied = {name: value for name, value in options.as_json().items() if name in _TALLIED}
        tallied["controls"] = options.controls is True  # sampled ones are ranked apart
        tallied["ties"] = request.ties.name
        self._path = path
        self._request = request
        self._n_tallies = len(spaces) - 1 + len(controls)
        self._names = [space.name for space in spaces]
        self._header: dict[str, Any] = {
            "options": {**tallied, "metrics": [space.metric.name for space in spaces]},
            "fingerprints": list(map(fingerprint, spaces)),
            "labels": None if request.classes is None else _digest(request.classes),
            "controls": {name: _some_distances(space) for name, space in controls.items()},
            "plan": plan._replace(has_controls=tallied["controls"])._asdict(),
        }
        self._written = 0
        self._due = time.monotonic() + SECONDS
        self._failed = False

    def resume(self) -> list[Tally]:
        """Return the tallies that the file holds.

        A missing file is made now, so that a bad path shows at once.
        """
        if not os.path.exists(self._path):
            self._write([])
            return []
        with open_archive(self._path, _KIND, FORMAT_VERSION) as (header, arrays):
            self._check_same_run(current_checkpoint_header(header))
            self._written = header["n_rows"]
            embeddings = range(self._n_tallies if self._written else 0)
            tallies = [self._tally(arrays, f"{position}/") for position in embeddings]
        return tallies

    def write_if_due(self, tallies: list[Tally]) -> None:
        if (began := time.monotonic()) >= self._due:
            self._write(tallies)
            now = time.monotonic()
            self._due = now + max(SECONDS, (now - began) / SHARE)

    def write_last(self, tallies: list[Tally]) -> None:
        """Write what is not yet saved, at the end or at Ctrl-C.

        A failure to write is only a warning, since it must not hide the outcome.
        """
        if tallies and tallies[0].n_rows > self._written and not self._failed:
            try:
                self._write(tallies)
            except OSError as error:
                warn(str(error))

    def _write(self, tallies: list[Tally]) -> None:
        rows = tallies[0].n_rows if tallies else 0
        arrays = {
            f"{position}/{name}": getattr(tally, name)
            for position, tally in enumerate(tallies)
            for name in (*Tally.SUMS, "records", "neighbours")
        }
        try:
            with replacing(self._path) as file:
                header = {**self._header, "n_rows": rows}
                write_archive(file, _KIND, FORMAT_VERSION, header, arrays, compress=False)
        except OSError as error:
            self._failed = True
            advice = (
                ". Free some space and run again: the last checkpoint is whole"
                if error.errno in (errno.ENOSPC, errno.EDQUOT)
                else ""
            )
            raise OSError(
                error.errno,
                f"The checkpoint cannot be written: {error.strerror}{advice}",
                error.filename,
            ) from None
        self._written = rows

    def _check_same_run(self, header: dict[str, Any]) -> None:
        theirs = header["fingerprints"]
        ours = self._header["fingerprints"]
        options: Any = self._header["options"]
        begun = header["options"]
        if len(theirs) != len(ours):
            reasons = [f"it has {len(theirs) - 1} embeddings, not {len(ours) - 1}"]
        else:
            reasons = [
                f"it has {name}={begun[name]!r}, not {value!r}"
                for name, value in options.items()
                if begun[name] != value
            ]
            if header["labels"] != self._header["labels"]:
                reasons.append("the labels differ")
            reasons += [
                f"{name} differs"
                for name, a, b in zip(self._names, theirs, ours, strict=True)
                if a != b
            ]
        if not reasons and header["controls"] is not None:
            reasons = [
                f"the control {quoted(name)} differs"
                for name, stored in zip(
                    header["controls"], self._header["controls"].values(), strict=False
                )
                if not np.allclose(stored, header["controls"][name], rtol=1e-3)
            ]
        lacks_exact_controls = options["controls"] and not begun["controls"]
        if lacks_exact_controls and len(theirs) == len(ours) and len(reasons) == 1:
            raise InputError(
                f"{visible(self._path)} is the checkpoint of a run with sampled controls, or "
                "none. To go on from it, ask for the same; for exact ones, name another file."
            )
        if reasons:
            raise InputError(
                f"{visible(self._path)} is the checkpoint of another run: {'; '.join(reasons)}. "
                "Delete it, or name another file."
            )

    def _tally(self, arrays: Any, prefix: str) -> Tally:
        tally = Tally.empty(self._request)
        records = arrays[f"{prefix}records"]
        for name in Tally.SUMS:
            is_empty = not getattr(tally, name).size  # then there is nothing to read
            stored: Array = getattr(tally, name) if is_empty else arrays[prefix + name]
            if stored.shape != getattr(tally, name).shape:
                raise ValueError(f"{name} has the shape {stored.shape}")
            setattr(tally, name, stored)
        if records.dtype != record_type(self._request) or len(records) != self._written:
            raise ValueError("its records do not fit the run")
        tally.parts = [records]
        if f"{prefix}neighbours" in arrays:
            tally.lists = [arrays[f"{prefix}neighbours"]]
        return tally


def _some_distances(control: Space) -> list[float]:
    """Measure a few distances, by which a control is recognised.

    A fingerprint would not do: the last bits of a PCA differ between machines.
    """
    rows = np.linspace(0, control.n_points - 1, 9).astype(np.int64)
    return list(source_for(control).pairs(rows[1:], rows[:-1]).tolist())


def _digest(codes: Array) -> str:
    return hashlib.sha256(codes.astype("<i4").data).hexdigest()


def fingerprint(space: Space) -> str:
    """Hash a space. The hash is the same for the same numbers, whatever their dtype and layout."""
    digest = hashlib.sha256()
    for values in space.parts:
        digest.update(repr(tuple(map(int, values.shape))).encode())
        for part in (
            (values.indptr, values.indices, values.data) if is_sparse(values) else (values,)
        ):
            for rows in row_blocks(len(part), part[:1].size):
                digest.update(np.ascontiguousarray(part[rows], "<f8").data)
    if space.own_rows is not None:
        digest.update(space.own_rows.astype("<i8").data)
    if has_rows(space) and space.metric.formula is not None:
        # A function has no more to go by than what it does. Its last bits may vary between
        # machines.
        some = space.take(slice(0, space.n, max(space.n // 8, 1)))
        digest.update(
            " ".join(f"{x:.6g}" for x in space.metric.formula(some[:1], some[1:]).ravel()).encode()
        )
    return digest.hexdigest()
