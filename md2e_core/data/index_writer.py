"""Writing frames in the index.csv form."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from md2e_core.data.readers.index import INTRINSICS, UNKNOWN_GROUND
from md2e_core.data.sample import Truth
from md2e_core.errors import InputError
from md2e_core.picture.files import to_uint16, write_picture
from md2e_core.system.files import atomic, require_new

SKY_VALUE = 65535
SCALES = (4000, 1000, 256)  # Units per metre. A frame takes the finest that holds it.


def _write(folder: Path, stem: str, truth: Truth) -> dict[str, object]:
    farthest = truth.depth.max(initial=0, where=np.isfinite(truth.depth))
    scale = next((scale for scale in SCALES if scale * farthest < SKY_VALUE), SCALES[-1])
    units = to_uint16(truth.depth, scale)
    units[units == SKY_VALUE] = 0
    units[np.isposinf(truth.depth)] = SKY_VALUE
    files = {"image": (f"{stem}.jpg", truth.rgb), "depth": (f"{stem}.png", units)}
    if truth.ground is not None:
        labels = np.nan_to_num(255 * truth.ground, nan=UNKNOWN_GROUND).astype(np.uint8)
        files["ground"] = (f"{stem}.ground.png", labels)
    for name, pixels in files.values():
        write_picture(folder / name, pixels)
    lens = {key: truth.camera and round(getattr(truth.camera, key), 3) for key in INTRINSICS}
    names = {column: name for column, (name, _) in files.items()}
    return {**names, "depth_scale": scale, "sky_value": SKY_VALUE, **lens}


def write_index(output: Path, frames: Iterable[tuple[Truth, Mapping[str, object]]]) -> int:
    """A new folder of these frames, each with further columns. Returns how many there were."""
    require_new(output)
    with atomic(output) as folder:
        folder.mkdir()
        rows = [
            {**_write(folder, f"{number:06}", truth), **columns}
            for number, (truth, columns) in enumerate(frames)
        ]
        if not rows:
            raise InputError("there is no frame to write")
        with (folder / "index.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, {key: None for row in rows for key in row})
            writer.writeheader()
            writer.writerows(rows)
    return len(rows)
