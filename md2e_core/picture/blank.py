"""Telling when a picture shows nothing. The network would still draw a room in it."""

import cv2
import numpy as np

from md2e_core.picture.resize import resize_image, resize_map

MIN_DETAIL = 1.5  # Grey levels that the most detailed hundredth of the picture must reach.
MIN_COHERENCE = 0.4  # Share of the contrast that must survive a blur; noise keeps a quarter.


def blankness(rgb: np.ndarray) -> str | None:
    """Why no geometry can be read from this picture, if so."""
    sampled = cv2.cvtColor(resize_map(rgb, (192, 256), cv2.INTER_NEAREST), cv2.COLOR_RGB2GRAY)
    grey = resize_image(sampled.astype(np.float32), (48, 64))
    smooth = cv2.GaussianBlur(grey, (0, 0), 1.2)
    detailed = (
        np.count_nonzero(cv2.absdiff(grey, smooth)[3:-3, 3:-3] > MIN_DETAIL) > grey.size / 100
    )
    if detailed and smooth.std() > MIN_COHERENCE * grey.std():
        return None
    if grey.mean() < 40:
        return "the picture is black: the lens is covered or there is no light"
    return "the picture is blank: the lens is covered, blinded or shows only noise"
