"""Parts of a picture that hide the scene: a lens's dark surround, a cover, a finger, a panel."""

import cv2
import numpy as np

from md2e_core.picture.patches import (
    Patch,
    exactly_flat,
    is_photograph,
    outline,
    patches,
    sides,
    square,
)

MAX_DARK = 32  # Grey levels.
MAX_STRUCTURE = 0.25  # Grey levels beyond what noise explains. A dark surface has more.
# Shares of the picture.
MIN_COVER, MIN_CORNER_COVER = 0.06, 0.2
MIN_PANEL, MAX_PANEL = 0.003, 0.25


def covered(samples: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """A mask on this grid of a picture's pixels."""
    return _unlit(grey) | _finger(samples, grey) | _panels(grey)


def _is_featureless(grey: np.ndarray, mask: np.ndarray) -> bool:
    inner = cv2.erode(mask, square(9))
    if not inner.any():
        return True
    values = grey.astype(np.float32)
    fine, coarse = cv2.blur(values, (3, 3)), cv2.blur(values, (9, 9))
    noise, structure = (
        cv2.mean(cv2.absdiff(*pair), inner)[0] for pair in ((values, fine), (fine, coarse))
    )
    return structure < MAX_STRUCTURE + noise / 3  # A third of white noise passes this band.


def _is_dappled(grey: np.ndarray, mask: np.ndarray, limit: int) -> bool:
    """Trees in deep shade have specks of light all over. Lettering on a cover keeps to a line."""
    within = cv2.erode(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, square(5)), square(7)) > 0
    specks = within & (grey > limit + 2)
    return all(specks.any(axis).sum() > 0.2 * within.any(axis).sum() + 8 for axis in (0, 1))


def _reaches_in(patch: Patch, mask: np.ndarray) -> bool:
    """Whether it lies as a thing at the lens does: smooth, along a side or over a corner."""
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if cv2.contourArea(contours[0]) < 0.9 * cv2.contourArea(cv2.convexHull(contours[0])):
        return False
    top, bottom, left, right = (cv2.countNonZero(side) / len(side) for side in sides(mask))
    share = patch.area / mask.size
    return (share > MIN_COVER and max(top, bottom, left, right) > 0.9) or (
        share > MIN_CORNER_COVER and min(max(top, bottom), max(left, right)) > 0.5
    )


def _surrounds(mask: np.ndarray) -> bool:
    """A lens's circle takes the corners, and undistortion those or the middles of facing sides."""
    top, bottom, left, right = (side > 0 for side in sides(mask))
    facing = max((top & bottom).mean(), (left & right).mean())
    area = cv2.countNonZero(mask)
    centred = cv2.countNonZero(mask & cv2.flip(mask, -1)) > 0.6 * area - 0.03 * mask.size
    return centred and bool(facing > 0.6 or (top[[0, -1]].all() and bottom[[0, -1]].all()))


def _unlit(grey: np.ndarray) -> np.ndarray:
    """What no light reaches, while the rest is well lit."""
    found, rim = np.zeros_like(grey), np.sort(outline(grey))
    rim = rim[: np.searchsorted(rim, MAX_DARK)]
    if len(rim) < 12:
        return found
    low, level = int(rim[len(rim) // 8]), int(rim[len(rim) // 2])
    # A clipped black has no noise, and must not take in the dark surfaces beside it.
    clipped = rim[len(rim) // 3] == 0
    limit = 6 if clipped else level + 3 * (level - low) + 3
    dark = cv2.inRange(grey, 0, min(limit, MAX_DARK + 8))
    if cv2.mean(grey, cv2.bitwise_not(dark))[0] < 2 * limit + 25:
        return found
    around = np.zeros_like(grey)
    for patch in patches(dark, 3):
        if patch.at_edge:
            around |= (mask := patch.mask)
            if patch.area > MIN_COVER * grey.size and _reaches_in(patch, mask):
                found |= mask * (_is_featureless(grey, mask) and not _is_dappled(grey, mask, limit))
    if _surrounds(around) and _is_featureless(grey, around):
        found |= around
    if not found.any():
        return found
    # Streaks of it that run into the picture are dark things there.
    body = cv2.morphologyEx(found, cv2.MORPH_OPEN, square(5))
    body[:4], body[-4:], body[:, :4], body[:, -4:] = 255, 255, 255, 255
    found = cv2.dilate(found & cv2.dilate(body, square(3)), square(3 if clipped else 5))
    # It tapers along the picture's edge, to less than the grid can see.
    tapers = cv2.dilate(found, square(21)) * _surrounds(around)
    tapers[1:-1, 1:-1] = 0
    return cv2.bitwise_or(found, tapers)


def _finger(samples: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """Light through a finger is red, and so near a thing has no sharp edge, as a red wall has."""
    found, rim = np.zeros_like(grey), outline(samples)
    if np.count_nonzero(rim[:, 0] // 2 > np.maximum(rim[:, 1], rim[:, 2])) < len(rim) / 6:
        return found
    red, green, blue = cv2.split(samples)
    glowing = (red // 2 > np.maximum(green, blue)) & (red > MAX_DARK)
    smooth = cv2.morphologyEx(glowing.view(np.uint8), cv2.MORPH_OPEN, square(9))
    for patch in patches(smooth, MIN_COVER * grey.size):
        mask = patch.mask
        core = cv2.erode(mask, square(9))
        # The scene shines through, more and more towards the edge.
        fringe = cv2.subtract(cv2.erode(mask, square(3)), cv2.erode(mask, square(5)))
        level, edge = (cv2.mean(green, part)[0] for part in (core, fringe))
        if edge > level + 4 and _reaches_in(patch, mask) and _is_featureless(green, core):
            found |= cv2.dilate(mask, square(9))
    return found


def _panels(grey: np.ndarray) -> np.ndarray:
    """Upright rectangles of one value in a photograph: a clock's backing, or a privacy mask."""
    found, least = np.zeros_like(grey), MIN_PANEL * grey.size
    black = cv2.inRange(grey, 0, 4)
    flat = exactly_flat(grey) & cv2.inRange(grey, 5, 250)
    for patch in (*patches(black, least), *patches(flat, 3 * least)):
        if min(patch.width, patch.height) < 4 or patch.area < 0.5 * patch.width * patch.height:
            continue
        own = patch.labels[patch.box] == patch.label
        if min(side.mean() for side in sides(own)) > 0.9 and own.size < MAX_PANEL * grey.size:
            found[patch.box] = 255
    if found.any() and is_photograph(np.where(found, 0, grey)):
        return cv2.dilate(found, square(5))
    return np.zeros_like(grey)
