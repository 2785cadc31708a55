"""The checksums of the files that corank wrote, and the lock on a folder of results."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from enum import Enum
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from corank._core.errors import InputError
from corank._core.files import PathLike, check_writable, drafting, replacing, would_overwrite

LEDGER = ".corank-files.json"  # the checksum of each file that was written
_LOCK = ".corank-lock"
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def alone_in_output(job: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Wrap a job so that it locks the folder in its option `output`.

    A second run into that folder is refused at once.
    """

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
        lock = _acquired(folder / _LOCK)
    except (filelock.Timeout, BlockingIOError):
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


def _acquired(path: Path) -> AbstractContextManager[object]:
    """Take the lock at this path without waiting.

    A killed run leaves the lock's file behind, and the next run may be another user's.
    """
    import filelock

    if os.name != "posix" or not path.exists() or path.stat().st_uid == os.geteuid():
        return filelock.FileLock(path, mode=0o666).acquire(timeout=0)
    import fcntl

    # Only its owner may recreate that file, or change its mode. Anyone who can open it may lock it.
    with ExitStack() as opened:
        is_writable = os.access(path, os.W_OK, effective_ids=True)  # which NFS needs for a lock
        file = opened.enter_context(path.open("r+b" if is_writable else "rb"))
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return opened.pop_all()


class Standing(Enum):
    """What a file is to the output that would replace it."""

    OURS = "corank wrote it as that kind of output"
    CHANGED = "somebody has changed it since"
    FOREIGN = "corank did not write it as that kind of output"


class Checksums:
    """A hidden list of the files of one kind that corank wrote into the list's folder."""

    def __init__(self, path: Path, kind: str) -> None:
        self._path = path
        self._format = {"format": f"corank {kind}", "format_version": 1}
        self.files: dict[str, str] = {}
        self._earlier: dict[str, str] = {}

    def read(self) -> bool:
        """Load the list. False if there is none that this release can read, of this kind."""
        try:
            listed = json.loads(self._path.read_bytes())
            if not listed.items() >= self._format.items():
                return False
            self.files = dict(listed["files"])
            self._earlier = dict(listed.get("earlier", {}))
        except (OSError, ValueError, TypeError, AttributeError, KeyError):
            return False
        return True

    def standing(self, file: str) -> Standing:
        path = self._path.parent / file
        if file not in self.files or not path.is_file():
            return Standing.FOREIGN
        if file_checksum(path) in (self.files[file], self._earlier.get(file)):
            return Standing.OURS
        return Standing.CHANGED

    def add(self, file: str, draft: Path, replaced: str | None) -> None:
        """List a draft before it takes the file's place.

        `replaced` is the checksum of the file that is still there, if that is ours too. It stays
        listed, since a run may be stopped between the two steps.
        """
        self.files[file] = file_checksum(draft)
        self._earlier.pop(file, None)
        if replaced is not None:
            self._earlier[file] = replaced
        listed = self._format | {"files": self.files, "earlier": self._earlier}
        with drafting(self._path) as own_draft:
            own_draft.write_text(json.dumps(listed, indent=2))

    @contextmanager
    def writing(self, file: str, path: PathLike, *, is_ours: bool) -> Iterator[Path]:
        """Yield a draft, which is then listed as `file` and replaces `path`.

        `path` is that file or a link to it. `is_ours` is said of what it replaces.
        """
        check_writable(path)
        with drafting(path) as draft:
            yield draft
            self.add(file, draft, file_checksum(path) if is_ours and os.path.exists(path) else None)


class Ledger:
    """A folder of results, in which only what corank provably wrote is replaced.

    `unlisted` finds the files of a folder that has no list, which an early release wrote.
    """

    def __init__(self, folder: Path, kind: str, unlisted: Callable[[], list[str]] = list) -> None:
        self._folder = folder
        self._kind = kind
        self._modes: dict[str, int] = {}  # of the files that were removed
        self._checksums = Checksums(folder / LEDGER, kind)
        if not os.path.lexists(folder / LEDGER):
            self._checksums.files = {file: file_checksum(folder / file) for file in unlisted()}
        elif not self._checksums.read():
            raise InputError(
                f"{folder / LEDGER} is damaged, from a later corank, or of no {kind}. "
                "Choose another folder."
            )

    def check(self, files: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        """Refuse to go on unless all these files may be written."""
        inputs = list(inputs)
        for file in files:
            path = self._folder / file
            if any(would_overwrite(path, source) for source in inputs):
                raise InputError(
                    f"{path} is an input, and would be overwritten. Choose another folder."
                )
            if os.path.lexists(path) and not is_empty_file(path):
                self._check_ours(file)
            check_writable(path)

    @contextmanager
    def writing(self, file: str) -> Iterator[Path]:
        self.check([file])  # again, since a run may take hours
        (self._folder / file).parent.mkdir(exist_ok=True)
        with self._checksums.writing(file, self._folder / file, is_ours=True) as draft:
            if file in self._modes:
                draft.chmod(self._modes.pop(file))
            yield draft

    def write_text(self, file: str, text: str) -> None:
        with self.writing(file) as path, replacing(path) as content:
            content.write(text.encode())

    def remove(self, files: Iterable[str]) -> None:
        """Remove the summaries of an earlier run, which must not pass for this one's."""
        for file in files:
            if self._checksums.standing(file) is Standing.OURS:
                self._modes[file] = (self._folder / file).stat().st_mode
                (self._folder / file).unlink()

    def _check_ours(self, file: str) -> None:
        standing = self._checksums.standing(file)
        if standing is Standing.OURS:
            return
        why = f"is from no {self._kind}"
        if standing is Standing.CHANGED:
            why = "was changed since it was written"
        raise InputError(
            f"{self._folder / file} exists, and {why}. Move it, or choose another folder."
        )


def is_empty_file(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size


def file_checksum(path: PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
