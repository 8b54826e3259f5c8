"""Pairing pictures with depth files by their paths: in a plain folder, and for other readers."""

import logging
import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from md2e_core.data.readers.decode import read_depth, read_pair
from md2e_core.data.readers.source import Source
from md2e_core.data.sample import Sample
from md2e_core.errors import InputError
from md2e_core.picture.files import PICTURE_SUFFIXES
from md2e_core.system.natural_order import natural_order

Key = tuple[str, ...]
Files = dict[Key, Path]


class Pair(NamedTuple):
    key: Key
    name: str
    image: Path
    depth: Path


def absolute(path: Path) -> Path:
    """Links stay unresolved, since a layout is often put together from them."""
    return path.resolve()


def find_files(path: Path, *patterns: str) -> list[Files]:
    """For each pattern, the files below `path` whose absolute path it matches, by its groups."""
    searches: list[tuple[re.Pattern[str], Files]] = [(re.compile(p), {}) for p in patterns]
    for folder, folders, names in os.walk(absolute(path), followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        prefix = Path(folder).as_posix()
        for file in (f"{prefix}/{name}" for name in names if not name.startswith(".")):
            for pattern, found in searches:
                if match := pattern.fullmatch(file):
                    if (key := match.groups("")) in found:
                        raise InputError(f"{found[key]} and {file} are one frame: keep only one")
                    found[key] = Path(file)
    return [found for _, found in searches]


def pair_up(path: Path, images: Files, depths: Files) -> list[Pair]:
    """The frames that have both files, in the natural order of their pictures' names."""
    root = absolute(path)
    pairs = [
        Pair(key, images[key].relative_to(root).as_posix(), images[key], depth)
        for key, depth in depths.items()
        if key in images
    ]
    if not pairs and (images or depths):
        raise InputError(
            f"{path} has {len(images)} pictures and {len(depths)} depth files, and none pair up: "
            "see docs/datasets.md for the layout"
        )
    # Pictures without depth are usual. Depth without a picture means a part is not downloaded.
    if alone := [depth for key, depth in depths.items() if key not in images]:
        logging.getLogger(__name__).warning(
            "left out %d depth files that have no picture, such as %s", len(alone), min(alone)
        )
    return sorted(pairs, key=lambda pair: (natural_order(pair.name), pair.name))


def stated_scale(path: Path, source: Source) -> float:
    """Units per metre, for files that do not say."""
    if source.depth_scale is None:
        raise InputError(
            f"{path} does not say its depth units: set depth_scale to the units per metre "
            "(1000 for millimetres, 1 for metres)"
        )
    return source.depth_scale


def read_pairs(path: Path, source: Source) -> Iterator[Sample]:
    scale, root = stated_scale(path, source), absolute(path)
    top = re.escape(root.as_posix())
    suffixes = "|".join(map(re.escape, PICTURE_SUFFIXES))
    images, depths = find_files(
        path,
        rf"{top}(/.+)?/(?:rgb|images)/(.+)(?i:{suffixes})",
        rf"{top}(/.+)?/depth/(.+)\.(?i:png|tiff?|pgm|pfm|npy|npz)",
    )
    for (folder, frame), name, image, depth in pair_up(path, images, depths):
        scene = Path(root.name + folder, frame).parent.as_posix()
        read = partial(read_pair, image, partial(read_depth, depth, scale))
        yield Sample(name, "pairs", scene, read)
