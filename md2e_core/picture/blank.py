"""Telling when a whole picture shows nothing. The network would still draw a room in it."""

import cv2
import numpy as np

from md2e_core.picture.patches import coloured_like, outline, patches, square

MIN_DETAIL = 1.5  # Grey levels that the most detailed hundredth of the picture must reach.
MIN_COHERENCE = 0.4  # Share of the contrast that must survive a blur; noise keeps a quarter.
MIN_GRAIN = 10  # Grey levels. A fainter even texture cannot be told from a sensor's noise.
STROKE = 7  # Samples. Lettering is thinner.
BLACK = "the picture is black: the lens is covered or there is no light"


def blankness(rgb: np.ndarray, samples: np.ndarray, grey: np.ndarray) -> str | None:
    """Why no geometry can be read, if so. `samples` and `grey` are a grid of `rgb`'s pixels."""
    cells = cv2.blur(grey.astype(np.float32), (3, 3))[1::3, 1::3].copy()
    smooth = cv2.GaussianBlur(cells, (9, 9), 1.2)
    detailed = (
        np.count_nonzero(cv2.absdiff(cells, smooth)[2:-2, 2:-2] > MIN_DETAIL) > cells.size / 100
    )
    dark = max(cv2.mean(samples)) < 40
    if not detailed or not (
        _spread(smooth) > MIN_COHERENCE * _spread(cells) or _is_grain(rgb, grey)
    ):
        blank = "the picture is blank: the lens is covered, blinded or shows only noise"
        return BLACK if dark else blank
    if _is_card(samples):
        return BLACK if dark else "the picture is a card, such as NO SIGNAL"
    return "the picture is a test pattern of colour bars" if _is_colour_bars(samples) else None


def _spread(values: np.ndarray) -> float:
    return float(cv2.meanStdDev(values)[1][0, 0])


def _likeness(grey: np.ndarray) -> float:
    """The correlation of each value with the one below. Analogue snow is smeared only sideways."""
    fine = grey.astype(np.float32)
    fine -= cv2.blur(fine, (15, 15))
    power = float(np.square(fine).mean())
    return float((fine[1:] * fine[:-1]).mean()) / power if power > MIN_GRAIN**2 else 0.0


def _is_grain(rgb: np.ndarray, grey: np.ndarray) -> bool:
    """Gravel or grass is as even as noise, but its neighbouring pixels are alike."""
    top, left = (max(0, side // 2 - 48) for side in rgb.shape[:2])
    middle = cv2.cvtColor(rgb[top : top + 96, left : left + 96], cv2.COLOR_RGB2GRAY)
    apart = len(rgb) >= 3 * len(grey)
    return _likeness(middle) > 0.6 or _likeness(grey) > (0.1 if apart else 0.3)


def _is_card(samples: np.ndarray) -> bool:
    """One colour all round, and on it nothing but lettering, which may be on a panel."""
    rim = outline(samples)
    ground = coloured_like(samples, np.sort(rim, 0)[len(rim) // 2], 6)
    if cv2.countNonZero(ground) < 0.5 * ground.size or outline(ground).mean() < 0.97 * 255:
        return False
    if not (solid := cv2.morphologyEx(~ground, cv2.MORPH_OPEN, square(STROKE))).any():
        return True
    marks = ~ground & ~coloured_like(samples, np.median(samples[solid > 0], 0), 12)
    letters = sum(patch.area > 2 for patch in patches(marks & cv2.erode(solid, square(3))))
    thin = not cv2.erode(marks, square(STROKE)).any()
    return thin and letters >= 3 and cv2.countNonZero(marks) < 0.4 * cv2.countNonZero(solid)


def _is_colour_bars(samples: np.ndarray) -> bool:
    """Much of the picture is the primaries and their pure mixtures, nearly all six of them."""
    hue, saturation, value = cv2.split(cv2.cvtColor(samples[::4, ::4], cv2.COLOR_RGB2HSV))
    pure = hue[(saturation > 190) & (value > 120) & ((hue + 4) % 30 <= 8)]
    shares = np.bincount((pure + 4) // 30 % 6, minlength=6) / hue.size
    return bool(shares.sum() > 0.35 and (shares > 0.035).sum() >= 5)
