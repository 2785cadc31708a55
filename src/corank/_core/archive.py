"""The container of corank's own files: a NumPy .npz with a JSON header and no pickle."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from corank._core.arrays import Array
from corank._core.errors import InputError, NewerFormatError
from corank._core.files import PathLike
from corank._core.text import cause_of, visible

_SEAL = "checksum"
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
    MemoryError,
    OSError,
)


def as_bytes(value: Any) -> Array:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_bytes(array: Array) -> Any:
    return json.loads(array.tobytes())


def write_archive(
    file: IO[bytes],
    kind: str,
    version: int,
    header: dict[str, Any],
    arrays: dict[str, Any],
    *,
    compress: bool,
) -> None:
    header = {"format": f"corank {kind}", "format_version": version, **header}
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    # As numpy.savez writes it, but at the fastest level, which numpy does not offer.
    with zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        for name, array in {"header": as_bytes(header), **arrays}.items():
            _write_member(archive, name, array)
        _write_member(archive, _SEAL, as_bytes(_checksum_of(archive)))


def _write_member(archive: zipfile.ZipFile, name: str, array: Any) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array(member, np.asanyarray(array), allow_pickle=False)


def _read_json(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(f"{name}.npy") as member:
        return from_bytes(np.lib.format.read_array(member))


def _checksum_of(archive: zipfile.ZipFile) -> str:
    """A hash of all members but the checksum, from the CRC that zip keeps of each."""
    members = sorted((one.filename, one.CRC) for one in archive.infolist())
    others = [member for member in members if member[0] != f"{_SEAL}.npy"]
    return hashlib.sha256(json.dumps(others).encode()).hexdigest()


def is_unchanged(path: PathLike) -> bool:
    """Whether nobody has added to one of corank's archives, or replaced a part of it."""
    try:
        with zipfile.ZipFile(path) as archive:
            if f"{_SEAL}.npy" not in archive.namelist():  # before release 0.5, archives had none
                return True
            return bool(_read_json(archive, _SEAL) == _checksum_of(archive))
    except DAMAGE:
        return False


@contextmanager
def open_archive(
    path: PathLike | bytes, kind: str, version: int
) -> Iterator[tuple[dict[str, Any], Mapping[str, Array]]]:
    """Yield the header and the arrays. A failure inside the block is reported as damage."""
    name = "The pickle" if isinstance(path, bytes) else visible(path)
    with io.BytesIO(path) if isinstance(path, bytes) else open(path, "rb") as file:
        try:
            if file.read(2) != b"PK":
                raise InputError(f"{name} is not a corank {kind}.")
            file.seek(0)
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                header = from_bytes(arrays["header"]) if "header" in arrays else None
                if not isinstance(header, dict) or header.get("format") != f"corank {kind}":
                    raise InputError(f"{name} is not a corank {kind}.")
                if header["format_version"] > version:
                    raise NewerFormatError(
                        f"{name} has format version {header['format_version']}, and this corank "
                        f"reads up to {version}. Upgrade corank."
                    )
                yield header, arrays
        except InputError:
            raise
        except DAMAGE as error:
            raise InputError(f"{name} is damaged: {cause_of(error)}") from None


def kind_of_archive(path: PathLike) -> str | None:
    """The kind of a corank archive, such as "run". None for any other file."""
    try:
        with zipfile.ZipFile(path) as archive:
            name = _read_json(archive, "header")["format"]
    except DAMAGE:
        return None
    return str(name).removeprefix("corank ")
