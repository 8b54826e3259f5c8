"""Where built things are kept, and writes that a kill cannot leave half done."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from md2e_core.errors import InputError


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "md2e"
    folder = Path(os.environ.get("MD2E_CACHE") or default).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"the cache {folder} cannot be made ({error.strerror}): set MD2E_CACHE"
        ) from error
    return folder


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a place to write a file or a folder, which becomes `path` only once it is whole.

    One writer at a time: what a killed writer left behind is cleared by the next.
    """
    staging = path.with_name(f".{path.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    staged = staging / path.name
    try:
        yield staged
        for file in filter(Path.is_file, staging.rglob("*")):
            with file.open("rb") as handle:
                os.fsync(handle.fileno())  # Robots lose power.
        staged.replace(path)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def require_new(path: Path) -> None:
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path} already exists and is never overwritten; choose another name")
