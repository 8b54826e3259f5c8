"""A folder of results among the user's own files. Only what md2e wrote there is ever replaced."""

import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from md2e_core.errors import InputError
from md2e_core.system.files import flush, workspace

LEDGER = ".md2e-written"  # The length and checksum of each file, so an edited one is the user's.


def _mark(file: Path) -> bytes:
    content = file.read_bytes()
    return b"%d:%08x" % (len(content), zlib.crc32(content))


def _files(path: Path) -> list[Path]:
    return [each for each in path.rglob("*") if not each.is_dir()] if path.is_dir() else [path]


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder, self._ledger = folder, folder / LEDGER
        self._marks, self._read, self._lock = set[bytes](), 0, threading.Lock()

    def _is_ours(self, path: Path) -> bool:
        with self._lock:
            if self._ledger.exists():
                with self._ledger.open("rb") as ledger:  # Another run may have added to it.
                    ledger.seek(self._read)
                    added = ledger.read().rpartition(b"\n")[0]
                self._read += len(added)
                self._marks.update(added.split())
        return not path.is_symlink() and all(
            file.is_file() and _mark(file) in self._marks for file in _files(path)
        )

    def check(self, names: Sequence[str]) -> None:
        """Refuse to go on if writing these would replace anything of the user's."""
        for path in (self.folder / name for name in names):
            if (path.exists() or path.is_symlink()) and not self._is_ours(path):
                raise InputError(
                    f"{path} is in the way, and md2e has no record of writing all of it: move it, "
                    "or choose another output"
                )

    @contextmanager
    def replacing(self, names: Sequence[str]) -> Iterator[Path]:
        """Yield a folder to fill with files or folders of some of these names.

        They then take the place of all of an earlier run's, so that two runs are never mixed.
        """
        with workspace(self.folder / names[0]) as work:
            (new := work / "new").mkdir()
            yield new
            written = [name for name in names if (new / name).exists()]
            self.check(written)
            flush(new)
            with self._ledger.open("ab") as ledger:
                ledger.write(b"\n%b\n" % b" ".join(map(_mark, _files(new))))
            for number, name in enumerate(names):
                if (old := self.folder / name).exists() and (name in written or self._is_ours(old)):
                    old.rename(work / str(number))
            for name in written:
                (new / name).rename(self.folder / name)
