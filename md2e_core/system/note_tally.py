"""The notes of many frames, said once for each kind."""

import sys
from collections import Counter
from collections.abc import Iterable

from tqdm import tqdm

from md2e_core.notes import Note


class NoteTally:
    def __init__(self) -> None:
        self._counts, self._first = Counter[str](), dict[str, Note]()

    def add(self, notes: Iterable[Note]) -> None:
        for note in notes:
            self._counts[note.kind] += 1
            self._first.setdefault(note.kind, note)

    def say(self, prefix: str = "") -> None:
        for kind, count in self._counts.most_common():
            tqdm.write(f"{prefix}{f'{count} times: ' * (count > 1)}{self._first[kind]}", sys.stderr)
