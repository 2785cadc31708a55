"""Writing a file so that a failure leaves what was there."""

import errno
import glob
import os
import re
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


def hidden_name(target: Path) -> str:
    """The start of the name of a hidden file that belongs to the target."""
    return "." + os.fsencode(target.name)[:200].decode(errors="ignore")  # names have 255 bytes


def _draft_of(target: Path, suffix: str) -> Path:
    """A name for a draft beside the target. Drafts that a killed process left there are removed."""
    start = hidden_name(target)
    # A writer may make a draft of its draft, which then starts with one more dot.
    is_draft = re.compile(rf"\.?{re.escape(start)}\.[0-9a-f]{{8}}\.([0-9]+)\.(tmp|draft).*")
    for old in target.parent.glob(f".*{glob.escape(start[1:])}.*"):
        found = is_draft.fullmatch(old.name)
        if found and not _is_running(int(found[1])):
            with suppress(OSError):  # it may be another user's
                old.unlink()
    return target.with_name(f"{start}.{uuid.uuid4().hex[:8]}.{os.getpid()}.draft{suffix}")


def _is_running(process: int) -> bool:
    import psutil

    return bool(psutil.pid_exists(process))


def would_overwrite(output: Path, other: Path) -> bool:
    """Whether `output` is the file `other` under any name, or a file within that folder."""
    if not (output.exists() and other.exists()):
        return output.resolve() == other.resolve()
    return output.samefile(other) or output.resolve().is_relative_to(other.resolve())


def check_writable(path: PathLike) -> None:
    """Raise PermissionError if the file exists and is read-only.

    A rename would replace such a file, and root may write to any, so its mode is asked too.
    """
    if os.path.exists(path) and not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(
            errno.EACCES, "it is read-only, and is left as it is", os.fspath(path)
        )


@contextmanager
def drafting(path: PathLike, *, copy_of: Path | None = None) -> Iterator[Path]:
    """An empty file beside `path`, which takes its place when the block ends without an error.

    It is open to nobody who may not read both the file that it replaces and the one that it copies.
    """
    target = Path(os.path.realpath(path))
    draft = _draft_of(target, Path(path).suffix[:20])  # some writers go by the suffix
    try:
        draft.touch(exist_ok=False)
        models = [one for one in (copy_of, target) if one is not None and one.exists()]
        if models:  # before any content, which may be private
            _copy_permissions(models, draft)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def replacing(path: PathLike, *, copy_of: Path | None = None) -> Iterator[BinaryIO]:
    """An open file that takes the place of `path` once it is complete and on disk."""
    check_writable(path)
    with drafting(path, copy_of=copy_of) as draft, draft.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _copy_permissions(models: list[Path], new: Path) -> None:
    mode = 0o7777
    for model in models:
        mode &= model.stat().st_mode
    if hasattr(os, "chown"):
        with suppress(OSError):  # only its members may give a file to a group
            os.chown(new, -1, models[0].stat().st_gid)
        with suppress(OSError):  # only root may give a file away
            os.chown(new, models[-1].stat().st_uid, -1)
    with suppress(OSError):  # some file systems have no modes
        new.chmod(mode | stat.S_IWUSR)  # a rerun must be able to replace it
