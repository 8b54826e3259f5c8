"""One training view of a sample, as its source and the recipe's augmentation ask."""

import cv2
import numpy as np

from md2e_core.data.ground import with_ground
from md2e_core.data.readers import Source
from md2e_core.data.sample import Sample, Truth
from md2e_core.data.sky import with_sky
from md2e_core.picture.resize import Shape, network_shape
from md2e_core.train.augment import Augmentation, augment, log_uniform, stretched, trimmed
from md2e_core.train.moving import can_move, dollied, lowered_or_nearer

PANORAMA = 2.5  # The aspect ratio at which one begins.
DOLLY_ZOOM, ZOOM_AFTER_MOVING = (0.6, 2.4), (1, 1.2)
THIRDS = np.full(3, 1 / 3)
BREAK = 0.02  # Of inverse depth, against the mean of its neighbours.


def labelled(sample: Sample, entry: Source) -> Truth:
    truth = trimmed(sample.load(), entry.trim)
    if entry.find_ground:
        truth = with_ground(truth, entry.find_ground)
    return with_sky(truth) if entry.find_sky else truth


def is_panorama(shape: tuple[int, ...]) -> bool:
    return shape[1] > PANORAMA * shape[0]


def view_shape(truth: Truth, tokens: int, how: Augmentation, rng: np.random.Generator) -> Shape:
    if rng.random() < how.aspect_chance:
        return network_shape((1000, round(1000 * rng.choice(how.aspects))), tokens)
    return network_shape(truth.rgb.shape[:2], tokens)


def view_of(
    truth: Truth,
    entry: Source,
    shape: Shape,
    stride: int,
    how: Augmentation,
    rng: np.random.Generator,
) -> Truth:
    zoom = entry.zoom or how.zoom
    if entry.stretch and not is_panorama(shape):  # A panorama keeps its wide lens.
        truth = stretched(truth, entry.stretch, rng)
    if entry.move_chance and rng.random() < entry.move_chance and can_move(truth):
        truth, zoom = lowered_or_nearer(truth, rng), ZOOM_AFTER_MOVING
    elif entry.dolly_chance and rng.random() < entry.dolly_chance and can_move(truth):
        truth, zoom = dollied(truth, log_uniform(DOLLY_ZOOM, rng)), ZOOM_AFTER_MOVING
    view = augment(truth, shape, stride, how.model_copy(update={"zoom": zoom}), rng)
    if entry.blurred_edges:
        inverse = 1 / view.depth
        around = cv2.sepFilter2D(
            inverse, -1, THIRDS, THIRDS
        )  # Unlike a box filter, keeps NaN local.
        view.depth[abs(inverse - around) > BREAK * inverse] = np.nan
    return view
