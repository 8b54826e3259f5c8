"""Which pixels show a scene. Judged on a coarse grid of them, so at one cost for any size."""

from typing import NamedTuple

import cv2
import numpy as np

from md2e_core.camera import Camera
from md2e_core.picture.bars import inside_bars
from md2e_core.picture.blank import BLACK, blankness
from md2e_core.picture.covers import covered
from md2e_core.picture.files import MAX_ASPECT, MIN_SIDE
from md2e_core.picture.patches import patches, square
from md2e_core.picture.rectify import rectify
from md2e_core.picture.resize import resize_map

Box = tuple[slice, slice]  # Rows and columns.
GRID = (96, 128)
MIN_SCENE = 0.04  # Of the picture. Less is a lamp or lettering in the dark.
TOO_LITTLE = "too little of the picture shows a scene: the lens is covered, or data is lost"


class Scene(NamedTuple):
    box: Box  # Around all that shows the scene.
    unseen: np.ndarray | None = None  # Boolean (H, W), unless every pixel shows it.
    share: float = 1.0
    problem: str | None = None  # Why none does.


def _sampled(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Single pixels and not averages, which would hide whether a surface has noise."""
    rows, columns = (
        ((np.arange(count) + 0.5) * side / count).astype(np.int16)
        for count, side in zip(GRID, rgb.shape, strict=False)
    )
    places = np.empty((*GRID, 2), np.int16)
    places[..., 0], places[..., 1] = columns, rows[:, None]
    samples = cv2.remap(rgb, places, None, cv2.INTER_NEAREST)
    return samples, cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY)


def _box_around(seen: np.ndarray) -> Box:
    left, top, width, height = cv2.boundingRect(seen.view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def _is_too_small(part: np.ndarray, whole: np.ndarray) -> bool:
    short, long = sorted(part.shape[:2])
    return part.size < MIN_SCENE * whole.size or short < max(MIN_SIDE, long / MAX_ASPECT)


def find_scene(rgb: np.ndarray) -> Scene:
    """`rgb` is uint8 (H, W, 3)."""
    whole = slice(0, rgb.shape[0]), slice(0, rgb.shape[1])
    samples, grey = _sampled(rgb)
    if problem := blankness(rgb, samples, grey):
        return Scene(whole, problem=problem)
    box = inside_bars(rgb, samples, grey)
    inner = rgb[box]
    if box != whole:
        if _is_too_small(inner, rgb):
            return Scene(whole, problem=TOO_LITTLE)
        samples, grey = _sampled(inner)
        if problem := blankness(inner, samples, grey):
            return Scene(whole, problem=problem)
    hidden = covered(samples, grey)
    if box == whole and not hidden.any():
        return Scene(whole)

    unseen, share = np.ones(rgb.shape[:2], bool), inner.size / rgb.size
    if not hidden.any():
        unseen[box] = False
        return Scene(box, unseen, share)
    seen = np.zeros(GRID, np.uint8)
    for patch in patches(cv2.morphologyEx(~hidden, cv2.MORPH_OPEN, square(5)), seen.size / 50):
        seen |= patch.mask
    share *= cv2.countNonZero(seen) / seen.size
    rows, columns = (
        slice(outer.start + part.start * side // count, outer.start + part.stop * side // count)
        for outer, part, side, count in zip(box, _box_around(seen), inner.shape, GRID, strict=False)
    )
    if share < MIN_SCENE or _is_too_small(rgb[rows, columns], rgb):
        return Scene(whole, problem=BLACK if cv2.mean(grey)[0] < 40 else TOO_LITTLE)
    unseen[box] = resize_map((seen == 0).view(np.uint8), inner.shape[:2], cv2.INTER_NEAREST)
    return Scene((rows, columns), unseen, share)


def rectified_scene(scene: Scene, lens: Camera) -> Scene:
    """Where the scene lies once this lens's distortion is removed."""
    if scene.unseen is None:
        return scene
    unseen = rectify(scene.unseen.view(np.uint8), lens)[0].view(bool)
    box = _box_around(~unseen)
    if _is_too_small(unseen[box], unseen):
        return Scene((slice(0, lens.height), slice(0, lens.width)), problem=TOO_LITTLE)
    return Scene(box, unseen, 1 - np.count_nonzero(unseen) / unseen.size)
