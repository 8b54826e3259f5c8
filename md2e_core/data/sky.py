"""Sky labels by rule, for lidar frames: with none, a camera's own sky is never learnt."""

import cv2
import numpy as np

from md2e_core.data.sample import Truth
from md2e_core.picture.resize import resize_image

MAX_RETURNS = 5  # Lidar points in a region that is still taken for sky.
SPACING = 3  # Pixels between labels, so that they do not outweigh the lidar's.
SOLID = 1e6  # Metres. Past any model's range, so it teaches `not sky` and no depth.


def with_sky(truth: Truth) -> Truth:
    """Marks smooth, white or blue regions that touch the top and return no lidar.

    What is plainly not sky is marked `SOLID`, or all that stands above the lidar would be learnt
    as sky.
    """
    rgb = resize_image(truth.rgb, truth.depth.shape)
    red, green, blue = cv2.split(rgb.astype(np.int16))
    coloured = (np.minimum(np.minimum(red, green), blue) > 190) | (
        (blue > 130) & (blue > red + 20) & (blue >= green)
    )
    contrast = cv2.morphologyEx(
        cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)
    )
    count, regions = cv2.connectedComponents(
        (coloured & (contrast < 14)).view(np.uint8), connectivity=4
    )
    is_sky = np.bincount(regions[:3].ravel(), minlength=count) > 0
    is_sky &= np.bincount(regions[np.isfinite(truth.depth)], minlength=count) <= MAX_RETURNS
    is_sky[0] = False
    depth = truth.depth.copy()
    labelled = depth[::SPACING, ::SPACING]
    labelled[is_sky[regions[::SPACING, ::SPACING].astype(int)] & np.isnan(labelled)] = np.inf
    solid = ~coloured & (
        (np.maximum(np.maximum(red, green), blue) < 100)
        | (blue + 8 < np.maximum(red, green))
        | (contrast >= 25)
    )
    solid &= cv2.dilate(np.isfinite(truth.depth).view(np.uint8), np.ones((9, 9), np.uint8)) == 0
    labelled[solid[::SPACING, ::SPACING]] = SOLID
    return truth._replace(depth=depth)
