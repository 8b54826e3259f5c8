"""Built engines on disk. An entry is whole or absent, whoever is killed and whoever else builds."""

import hashlib
import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock

from md2e_core.system.files import atomic, cache_folder, sha256

MAX_ENTRIES = 32  # Each model, aspect ratio and upgrade adds one, of 30 MB or more.


@cache
def _builders() -> list[str]:
    """An upgrade that builds engines differently must not find the old ones."""
    here = Path(__file__).parent
    return [
        sha256(file) for file in (*sorted(here.glob("*.py")), here.parent / "picture/resize.py")
    ]


class Entry:
    def __init__(self, label: str, *key: object) -> None:
        digest = hashlib.sha256(repr((key, _builders())).encode()).hexdigest()
        self.folder = cache_folder() / "engines" / f"{label}-{digest[:20]}"
        self.folder.parent.mkdir(exist_ok=True)
        self.file = self.folder / "engine"

    def lock(self) -> BaseFileLock:
        """Held while building. The system frees it when its holder dies."""
        return FileLock(self.folder.with_suffix(".lock"))

    def ready(self) -> bool:
        """Asking counts as a use, which keeps the entry from being pruned."""
        with suppress(OSError):  # It may be absent, or on a read-only disk.
            os.utime(self.folder)
        return self.file.is_file() and (self.folder / sha256(self.file)).exists()

    def rejection(self) -> str | None:
        """Why this engine failed its self-check, if it did."""
        note = self.folder / "rejected"
        return note.read_text() if note.exists() else None

    def store(self, engine: bytes) -> None:
        self._write({self.file.name: engine, hashlib.sha256(engine).hexdigest(): b""})

    def reject(self, reason: str) -> None:
        self._write({"rejected": reason.encode()})

    def _write(self, files: dict[str, bytes]) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        with atomic(self.folder) as staged:
            staged.mkdir()
            for name, content in files.items():
                (staged / name).write_bytes(content)
        self._prune()

    def _prune(self) -> None:
        """Delete the entries that have gone unused the longest."""
        used = {}
        for entry in self.folder.parent.glob("[!.]*"):
            with suppress(FileNotFoundError):  # Another builder may be pruning too.
                if entry.is_dir():
                    used[entry] = entry.stat().st_mtime
        used.pop(self.folder, None)  # Not by its date: a robot's clock may have gone back.
        for old in sorted(used, key=used.__getitem__)[: 1 - MAX_ENTRIES]:
            shutil.rmtree(old, ignore_errors=True)
