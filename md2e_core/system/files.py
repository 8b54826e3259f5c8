"""Where built things are kept, and writes that a kill cannot leave half done."""

import errno
import hashlib
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from md2e_core.errors import InputError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
UNFINISHED = ".partial"


def cache_folder() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = Path(os.environ.get("MD2E_CACHE") or f"{shared}/md2e")
    try:
        (folder := folder.expanduser()).mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError) as error:  # The second is for a user with no home.
        cause = getattr(error, "strerror", error)
        raise InputError(f"the cache {folder} cannot be made ({cause}): set MD2E_CACHE") from error
    return folder


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def workspace(path: Path, inside: bool = False) -> Iterator[Path]:
    """An empty, hidden folder beside or inside `path`, for the one process that may now write it.

    What a killed writer left there is cleared by the next.
    """
    name = os.fsencode(path.name)
    short = path.name if len(name) < 200 else hashlib.sha256(name).hexdigest()
    hidden = path / UNFINISHED if inside else path.with_name(f".{short}{UNFINISHED}")
    try:
        hidden.mkdir(parents=True, exist_ok=True)
        with FileLock(hidden / "lock", timeout=0):
            try:
                shutil.rmtree(hidden / "new", ignore_errors=True)
                (hidden / "new").mkdir()
                yield hidden / "new"
            finally:
                shutil.rmtree(hidden / "new", ignore_errors=True)
                shutil.rmtree(hidden, ignore_errors=True)
    except Timeout as error:
        raise InputError(f"{path} is being written by another run") from error
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error


def flush(path: Path) -> None:
    """A file, or all in a folder, to the disk itself: robots lose power."""
    for each in (path, *path.rglob("*")) if path.is_dir() else (path,):
        handle = os.open(each, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a place to write a file or a new folder, which becomes `path` once it is whole."""
    with workspace(path := path.resolve()) as folder:
        if path.is_dir():
            require_new(path)  # Another run may have finished since the caller looked.
        yield (staged := folder / path.name)
        flush(staged)
        staged.replace(path)


def require_new(
    path: Path, may_be_mounted: bool = False, apart_from: Collection[Path] = ()
) -> None:
    """Refuse all but an absent or empty folder, before any work is done for it."""
    inside = set(path.iterdir()).difference(apart_from) if path.is_dir() else ()
    if path.is_file() or any(not each.name.endswith(UNFINISHED) for each in inside):
        raise InputError(f"{path} already exists and is never overwritten; choose another name")
    if not may_be_mounted and path.resolve().is_mount():
        raise InputError(f"{path} is a mount point: name a new folder inside it")
