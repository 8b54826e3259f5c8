"""Procedural scenes, rendered into the cache on first use."""

from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from md2e_core.data.readers.index import read_index
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample
from md2e_core.system.files import cache_folder

SCENES_VERSION = 2  # Raise it when a seed gives other pictures.


def read_rendered(path: Path, source: Source) -> Iterator[Sample]:
    from md2e_core.data.render.frames import write_frames

    folder = cache_folder() / "rendered" / f"v{SCENES_VERSION}-seed{source.seed}-{source.frames}"
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            write_frames(folder, source.seed, source.frames)
    return read_index(folder, source)
