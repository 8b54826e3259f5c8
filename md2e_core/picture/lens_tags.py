"""What a photograph's own tags say of its lens."""

import math
import re
from pathlib import Path
from typing import Any

from PIL import ExifTags

from md2e_core.camera import Camera
from md2e_core.errors import InputError
from md2e_core.notes import Note
from md2e_core.picture.files import opened

Tag = ExifTags.Base
FILM_DIAGONAL = math.hypot(36, 24)  # Millimetres.
MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}  # In each FocalPlaneResolutionUnit.
PROJECTION = re.compile(
    rb"""ProjectionType\s*(?:=\s*["']|>)\s*(equirectangular|cylindrical)""", re.I
)
APPLE_PANORAMA = 6  # Of CustomRendered.


def _number(value: Any) -> float:
    """0 unless it is a positive number."""
    try:
        return float(value) if 0 < float(value) < math.inf else 0.0
    except (TypeError, ValueError, ZeroDivisionError):
        return 0.0


def read_tags(path: Path) -> dict[int, float]:
    """EXIF's numbers, 0 where they are unusable. Refuses a panorama, which has no pinhole."""
    with opened(path) as image:
        exif = image.getexif()
        tags = {tag: _number(v) for tag, v in {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}.items()}
        named = PROJECTION.search(image.info.get("xmp") or b"")
    if named or tags.get(Tag.CustomRendered) == APPLE_PANORAMA:
        kind = named[1].decode().lower() if named else "cylindrical"
        raise InputError(f"it is tagged as a panorama ({kind}): cut a perspective view from it")
    return tags


def tagged_camera(
    tags: dict[int, float], width: int, height: int
) -> tuple[Camera | None, list[Note]]:
    """The camera of the upright picture, if the tags give it; else why they were not believed."""
    taken = sorted(tags.get(tag, 0.0) for tag in (Tag.ExifImageWidth, Tag.ExifImageHeight))
    unit = MILLIMETRES.get(int(tags.get(Tag.FocalPlaneResolutionUnit, 2)), math.inf)
    in_pixels = tags.get(Tag.FocalLength, 0) * tags.get(Tag.FocalPlaneXResolution, 0) / unit
    over_diagonal = tags.get(Tag.FocalLengthIn35mmFilm, 0) / FILM_DIAGONAL or (
        in_pixels / math.hypot(*taken) if all(taken) else 0
    )
    if not over_diagonal:
        return None, []
    try:
        camera = Camera.centred(width, height, over_diagonal * math.hypot(width, height))
        if (
            all(taken)
            and abs(taken[0] / taken[1] * max(camera.shape) / min(camera.shape) - 1) > 0.02
        ):
            raise InputError(f"the picture was cropped from {taken[1]:.0f}x{taken[0]:.0f}")
    except InputError as error:
        return None, [Note("exif", f"the focal length in its EXIF is ignored: {error}")]
    return camera, []
