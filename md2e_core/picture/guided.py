"""Enlarging the network's maps along the picture's own edges."""

import cv2
import numpy as np

from md2e_core.picture.resize import resize_map

FINER = 5  # The guide has at most so many pixels to a cell. Past that, it is itself enlarged.
WINDOW = (5, 5)  # Cells.
TEXTURE = 18**2  # A smaller variance of grey is taken for texture, and not followed.
REACH = np.ones((5, 5), np.uint8)  # Cells over which the network blurs an edge.
JUMP = 0.02  # By this share of depth, an edge is more than a slope.
RAMP = 0.005
BLEND_LIMIT = 1.04


class Guide:
    """A guided filter (He et al. 2010), which decides between two sides."""

    def __init__(self, rgb: np.ndarray, cells: tuple[int, ...]) -> None:
        self.shape = height, width = rgb.shape[:2]
        self._fine = min(height, FINER * cells[0]), min(width, FINER * cells[1])
        if self._fine != self.shape:
            rgb = resize_map(rgb, self._fine)
        self._grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
        self._cells = resize_map(self._grey, (cells[0], cells[1]))
        self._mean = cv2.blur(self._cells, WINDOW)
        self._variance = cv2.blur(self._cells**2, WINDOW) - self._mean**2 + TEXTURE

    def positive(self, values: np.ndarray) -> np.ndarray:
        """Uint8 (H, W): 255 where a float32 map of cells is above zero."""
        together = cv2.blur(values * self._cells, WINDOW) - cv2.blur(values, WINDOW) * self._mean
        slope = together / self._variance
        fine = resize_map(values - slope * self._cells, self._fine)
        cv2.accumulateProduct(resize_map(slope, self._fine), self._grey, fine)
        if self._fine == self.shape:
            return cv2.compare(fine, 0, cv2.CMP_GT)
        steps = resize_map(cv2.convertScaleAbs(fine.clip(-0.5, 0.5), None, 254, 127), self.shape)
        return cv2.threshold(steps, 127, 255, cv2.THRESH_BINARY, steps)[1]


def ramps(log_depth: np.ndarray) -> np.ndarray:
    """How far each cell lies between two opposite neighbours. A thin thing is a ridge: 0."""
    log = cv2.copyMakeBorder(log_depth, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    ramp = np.zeros_like(log_depth)
    for before, after in ((log[1:-1, :-2], log[1:-1, 2:]), (log[:-2, 1:-1], log[2:, 1:-1])):
        low, high = np.minimum(before, after), np.maximum(before, after)
        np.maximum(ramp, np.minimum(log_depth - low, high - log_depth), out=ramp)
    return ramp


def _widened(most: np.ndarray, least: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far either extreme grows over a wider window, and the two new extremes."""
    more, less = cv2.dilate(most, REACH), cv2.erode(least, REACH)
    return np.maximum(more - most, least - less), more, less


def enlarge_depth(depth: np.ndarray, guide: Guide) -> np.ndarray:
    """Bilinear on surfaces. At an edge each pixel takes one side's depth, so none floats."""
    log = cv2.log(depth)
    near, far = cv2.erode(log, REACH), cv2.dilate(log, REACH)
    span = far - near
    # Inverse depth is linear on a plane, and goes on growing with the window. At an edge it stops.
    most, least = cv2.exp(-near), cv2.exp(-far)
    growth, *wider = _widened(most, least)
    onward = _widened(*wider)[0]  # An edge's blur has died out by then, and a slope has not.
    edge = most - least - 2 * growth > JUMP * least
    side = (log - near) / (span + np.float32(1e-6)) - np.float32(0.5)
    # A cell that only follows its surface's slope does not float, and is its own side.
    slope = np.minimum(growth, onward) / (2 * most)
    floats, behind = ramps(log) > RAMP + slope, side > 0
    held, farther = (
        resize_map(
            np.where(edge & moves, cv2.exp(end), depth), guide.shape, cv2.INTER_NEAREST_EXACT
        )
        for end, moves in ((near, floats | behind), (far, floats | ~behind))
    )
    cv2.copyTo(farther, guide.positive(side), held)
    enlarged = resize_map(depth, guide.shape)
    cv2.max(enlarged, np.multiply(held, np.float32(1 / BLEND_LIMIT), out=farther), enlarged)
    return cv2.min(enlarged, np.multiply(held, np.float32(BLEND_LIMIT), out=farther), enlarged)
