"""Built engines on disk. An entry is whole or absent, whoever is killed and whoever else builds."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

from md2e_core.backends.source_digest import source_digest
from md2e_core.system.files import atomic, cache_folder, sha256

MAX_ENTRIES = 32  # Each model, aspect ratio and upgrade adds one, of 30 MB or more.


def _folders() -> list[Path]:
    return [each for each in (cache_folder() / "engines").glob("[!.]*") if each.is_dir()]


def _rejection_name() -> str:
    """A change to any backend's code may have mended a failure."""
    return f"rejected-{source_digest(*sorted(Path(__file__).parent.glob('*.py')))[:20]}"


def forget_rejections() -> None:
    for folder in _folders():
        for note in folder.glob("rejected-*"):
            note.unlink(missing_ok=True)


class Entry:
    def __init__(self, label: str, *key: object) -> None:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        self.folder = cache_folder() / "engines" / f"{label}-{digest[:20]}"
        self.folder.parent.mkdir(exist_ok=True)
        self.file, self.log = self.folder / "engine", self.folder / "log"

    def lock(self) -> BaseFileLock:
        """Held while building. The system frees it when its holder dies."""
        return FileLock(self.folder.with_suffix(".lock"))

    def ready(self) -> bool:
        """Asking counts as a use, which keeps the entry from being pruned."""
        with suppress(OSError):  # It may be absent, or on a read-only disk.
            os.utime(self.folder)
        return self.file.is_file() and (self.folder / sha256(self.file)).exists()

    def rejection(self) -> str | None:
        """Why this engine could not be built or failed its self-check, if so."""
        notes = list(self.folder.glob("rejected-*"))
        return next((note.read_text() for note in notes if note.name == _rejection_name()), None)

    def store(self, engine: bytes) -> None:
        self._write({self.file.name: engine, hashlib.sha256(engine).hexdigest(): b""})

    def reject(self, reason: str) -> None:
        self._write({_rejection_name(): reason.encode()})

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
        for entry in _folders():
            with suppress(FileNotFoundError):  # Another builder may be pruning too.
                used[entry] = entry.stat().st_mtime
        used.pop(self.folder, None)  # Not by its date: a robot's clock may have gone back.
        for old in sorted(used, key=used.__getitem__)[: 1 - MAX_ENTRIES]:
            shutil.rmtree(old, ignore_errors=True)
