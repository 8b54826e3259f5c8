"""Data sets as their authors distribute them. The format NAME is `read_NAME` in NAME.py."""

import gc
from importlib import import_module
from pathlib import Path

from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample
from md2e_core.errors import InputError


def list_samples(source: Source, root: Path = Path()) -> list[Sample]:
    path = root / source.path.expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist")
    read = getattr(import_module(f"{__name__}.{source.format}"), f"read_{source.format}")
    gc.disable()  # It would scan the growing list again and again, and find nothing.
    try:
        samples = [s for s in read(path, source) if not source.only or s.source in source.only]
    finally:
        gc.enable()
    if source.split:
        names = _split_names(root / source.split.expanduser())
        samples = [sample for sample in samples if not names.isdisjoint(_parts(sample.name))]
    if not samples:
        raise InputError(f"{path} holds no samples in the format {source.format!r} that match")
    return samples[:: source.every]


def _split_names(path: Path) -> set[str]:
    lines = path.read_text(encoding="utf-8-sig").replace("\\", "/").splitlines()
    return {
        line.split()[0].strip("/").removesuffix(".png").removesuffix(".jpg")
        for line in lines
        if line.strip()
    }


def _parts(name: str) -> list[str]:
    """Every run of whole path parts, so that a split may name frames or their folders."""
    parts = name.removesuffix(".png").removesuffix(".jpg").split("/")
    return ["/".join(parts[start:end]) for end in range(len(parts) + 1) for start in range(end)]


def guess_format(path: Path) -> str:
    if path.suffix.lower() == ".csv" or (path / "index.csv").exists():
        return "index"
    files = (path, *path.glob("*"))
    if any(f.suffix in (".bag", ".mcap", ".db3") or f.name == "metadata.yaml" for f in files):
        return "bag"
    return "tum" if (path / "rgb.txt").exists() else "pairs"
