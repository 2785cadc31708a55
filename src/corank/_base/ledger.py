"""A folder of results. Only a file that corank provably wrote there is replaced."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from corank._base.errors import InputError
from corank._base.files import check_writable, draft_of, replacing, would_overwrite
from corank.io.source import split_part

LEDGER = ".corank-files.json"  # the checksum of each file that was written
_LOCK = ".corank-lock"
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def alone_in_output(job: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a job with the option `output`: a second run into that folder is refused at once."""

    @wraps(job)
    def locked(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        if not isinstance(output := options.get("output"), str | os.PathLike):
            return job(*arguments, **options)
        with _locked(Path(output)):
            return job(*arguments, **options)

    return locked


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    import filelock

    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    try:
        with lock:
            yield
    finally:
        with suppress(OSError):  # only what is empty goes
            (folder / _LOCK).unlink(missing_ok=True)
            for path in made:
                path.rmdir()


class Ledger:
    """`unlisted` finds the files of a folder that has no ledger, which an early release wrote."""

    def __init__(self, folder: Path, kind: str, unlisted: Callable[[], list[str]] = list) -> None:
        self._folder, self._kind, self._modes = folder, kind, dict[str, int]()
        self._format = {"format": f"corank {kind}", "format_version": 1}
        if os.path.lexists(folder / LEDGER):
            self._checksums = self._read()
        else:
            self._checksums = {file: file_checksum(folder / file) for file in unlisted()}

    def check(self, files: Iterable[str], inputs: Iterable[str] = ()) -> None:
        """That these may be written. `inputs` are as the user typed them."""
        read = [Path(split_part(spec)[0]).expanduser() for spec in inputs]
        for file in files:
            path = self._folder / file
            if any(would_overwrite(path, source) for source in read):
                raise InputError(
                    f"{path} is an input, and would be overwritten. Choose another folder."
                )
            if os.path.lexists(path) and not self._is_ours(file):
                why = "was changed since it was written" if file in self._checksums else None
                raise InputError(
                    f"{path} exists, and {why or f'is from no {self._kind}'}. "
                    "Move it, or choose another folder."
                )
            check_writable(path)

    @contextmanager
    def writing(self, file: str) -> Iterator[Path]:
        self.check([file])  # again, since a run may take hours
        path = self._folder / file
        draft = draft_of(path, f".draft{path.suffix}")
        try:
            mode = path.stat().st_mode if path.exists() else self._modes.get(file)
            if mode is not None:  # `replacing` passes it on before any content
                draft.touch()
                draft.chmod(mode)
            yield draft
            # Both the old and the new file are listed while either may be there.
            earlier = {file: file_checksum(path)} if path.exists() else {}
            self._checksums[file] = file_checksum(draft)
            listed = self._format | {"files": self._checksums, "earlier": earlier}
            with replacing(self._folder / LEDGER) as ledger:
                ledger.write(json.dumps(listed, indent=2).encode())
            draft.replace(os.path.realpath(path))
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            draft.unlink(missing_ok=True)

    def write_text(self, file: str, text: str) -> None:
        with self.writing(file) as path, replacing(path) as content:
            content.write(text.encode())

    def remove(self, files: Iterable[str]) -> None:
        """Summaries of an earlier run, which must not pass for this one's."""
        for file in filter(self._is_ours, files):
            self._modes[file] = (self._folder / file).stat().st_mode
            (self._folder / file).unlink()

    def _is_ours(self, file: str) -> bool:
        path = self._folder / file
        return path.is_file() and self._checksums.get(file) == file_checksum(path)

    def _read(self) -> dict[str, str]:
        try:
            ledger = json.loads((self._folder / LEDGER).read_bytes())
            if ledger.items() >= self._format.items():
                files = dict(ledger["files"])
                for file, checksum in ledger.get("earlier", {}).items():
                    if (path := self._folder / file).is_file() and file_checksum(path) == checksum:
                        files[file] = checksum  # the run was stopped before it replaced that
                return files
        except (ValueError, TypeError, AttributeError, KeyError):
            pass
        raise InputError(
            f"{self._folder / LEDGER} is damaged, from a later corank, or of no {self._kind}. "
            "Choose another folder."
        )


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
