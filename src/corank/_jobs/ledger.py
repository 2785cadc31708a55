"""A folder of results. Only a file that corank provably wrote there is replaced."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from corank._base.errors import InputError
from corank._base.files import check_writable, replacing, would_overwrite
from corank.io.source import split_part

LEDGER = ".corank-files.json"  # the checksum of each file that was written


class Ledger:
    """`unlisted` finds the files of a folder that has no ledger, which an early release wrote."""

    def __init__(self, folder: Path, kind: str, unlisted: Callable[[], list[str]] = list) -> None:
        self._folder, self._kind, self._modes = folder, kind, dict[str, int]()
        self._format = {"format": f"corank {kind}", "format_version": 1}
        if os.path.lexists(folder / LEDGER):
            self._checksums = self._read()
        else:
            self._checksums = {file: _checksum(folder / file) for file in unlisted()}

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
        yield (path := self._folder / file)
        if file in self._modes:
            path.chmod(self._modes[file])
        self._checksums[file] = _checksum(path)
        with replacing(self._folder / LEDGER) as ledger:
            ledger.write(json.dumps(self._format | {"files": self._checksums}, indent=2).encode())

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
        return path.is_file() and self._checksums.get(file) == _checksum(path)

    def _read(self) -> dict[str, str]:
        try:
            ledger = json.loads((self._folder / LEDGER).read_bytes())
            if ledger.items() >= self._format.items():
                return dict(ledger["files"])
        except (ValueError, TypeError, AttributeError, KeyError):
            pass
        raise InputError(
            f"{self._folder / LEDGER} is damaged, from a later corank, or of no {self._kind}. "
            "Choose another folder."
        )


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
