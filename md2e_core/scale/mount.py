"""The camera's known place above the floor as evidence.

Ground gets its exact depth. All else gets the gain of the ground that the network put at the same
bearing and range, which for a thing that stands on the floor is its foot.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from md2e_core.notes import Note
from md2e_core.picture.mounted import Mounted
from md2e_core.picture.upright import turned
from md2e_core.scale.anchors import fading
from md2e_core.scale.evidence import AnchorStatus, Evidence, GainMap, Reading, Step
from md2e_core.scale.plane import fit_plane

TILT = math.radians(0.8)  # How far a real mounting is from its TF, with the robot's pitching.
NOISE = 0.02
FARTHEST = 25  # Camera heights. Past that, the tilt hides where the floor is.
# Between the two ends of each of these, the floor's weight falls from whole to none.
SHARES, DISAGREEMENTS = (0.02, 0.004), (14, 24)  # Of the picture; degrees between the two planes.
OFF_PLANE, OFF_PLANE_PER_HEIGHT = 0.3, 0.02  # In camera heights. Past it lies a ramp.
BRINK, BRINK_PER_HEIGHT, BRINK_CELLS = 0.06, 0.012, 3  # A fall of log gain, over so many cells.
MAX_OFF_SHARE = 0.15
BINS = (14, 12)  # Of log range and of bearing.
SPREADS = ((2.5, 30.0, 0.02), (0.8, 2.0, 0.003))  # In bins, and the weight of a gain of nothing.
EXTRAPOLATION = 0.08  # Deviation of log gain where no ground is near in range.
STRIDE = 2


def _past_a_brink(
    gains: np.ndarray, ground: np.ndarray, reach: np.ndarray, rotation: int
) -> np.ndarray:
    """Boolean: cells beyond a sudden fall of the ground. The network's own errors are gradual."""
    gains, ground, reach = (turned(m, rotation) for m in (gains, ground.view(np.uint8), reach))
    fall = (gains[BRINK_CELLS:] - gains[:-BRINK_CELLS]) * (
        ground[BRINK_CELLS:] & ground[:-BRINK_CELLS]
    )
    brink = np.zeros_like(ground)
    brink[:-BRINK_CELLS] = fall > BRINK + BRINK_PER_HEIGHT * reach[:-BRINK_CELLS]
    brink = cv2.morphologyEx(brink, cv2.MORPH_OPEN, np.ones((1, 5), np.uint8))
    return turned(np.maximum.accumulate(brink[::-1])[::-1], -rotation) > 0


def _spread(
    view: Mounted, depth: np.ndarray, gains: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's log gain from the ground at its bearing and range, and its support in 0..1."""
    places = []
    for values, bins in zip((np.log(depth * view.level), view.bearing), BINS, strict=True):
        low, high = values.min(), values.max()
        if values is not view.bearing:  # A window onto far things must not coarsen the near ones.
            high = min(high, values[weights > 0].max() + 1)
        places.append(np.minimum((values - low) * ((bins - 1) / (high - low + 1e-3)), bins - 1))
    coarse = (slice(None, None, STRIDE),) * 2
    row, column = (np.rint(place[coarse]).astype(int).ravel() for place in places)
    shares = weights[coarse].ravel() / weights[coarse].sum()
    mass, total = (
        np.bincount(row * BINS[1] + column, part, math.prod(BINS)).reshape(BINS)
        for part in (shares, shares * gains[coarse].ravel())
    )
    grid, support = np.full(BINS, total.sum()), np.zeros(BINS)
    for along, across, inertia in SPREADS:
        rows, columns = (
            np.exp(-0.5 * (np.subtract.outer(np.arange(n), np.arange(n)) / spread) ** 2)
            for n, spread in zip(BINS, (along, across), strict=True)
        )
        near = rows @ mass @ columns
        grid += rows @ (total - grid * mass) @ columns / (near + inertia)
        support = near / (near + inertia)
    both = cv2.remap(
        np.dstack([grid, support]).astype(np.float32),
        places[1],
        places[0],
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return both[..., 0], both[..., 1]


def mount_evidence(step: Step) -> Iterator[Evidence]:
    frame = step.frame
    if frame.mount is None:
        return
    depth, ground = frame.prediction.depth, frame.prediction.ground
    camera = frame.camera.resized(*depth.shape[::-1])
    view, height = frame.mounted(), frame.mount[2, 3]
    reach = np.minimum(view.to_floor * view.level / np.float32(height), FARTHEST)
    candidates = (ground > 0.5) & (reach < FARTHEST)
    if (share := candidates[::STRIDE, ::STRIDE].mean()) <= SHARES[1]:
        known = not np.isnan(ground[0, 0])
        state = "no floor in view" if known else "this model cannot tell ground"
        step.statuses["floor"] = AnchorStatus(state)
        return

    rays, thin = camera.rays(), (slice(None, None, STRIDE),) * 2
    points = rays[thin][candidates[thin]] * depth[thin][candidates[thin]][:, None]
    plane = fit_plane(points)
    gains = np.log(np.minimum(view.to_floor, np.float32(1e4)) / depth)
    fallen = _past_a_brink(gains, candidates, reach, frame.rotation)
    beneath = (rays @ plane.astype(np.float32)) * depth - 1
    on_plane = 1 / (1 + np.square(np.square(beneath / (OFF_PLANE + OFF_PLANE_PER_HEIGHT * reach))))
    on_plane = on_plane * (candidates & ~fallen)
    angle = math.degrees(
        math.acos(np.clip(-frame.mount[2, :3] @ plane / np.linalg.norm(plane), -1, 1))
    )
    weight = fading(angle, DISAGREEMENTS) * fading(share, SHARES)
    inliers, total = int((on_plane > 0.5).sum()), int(candidates.sum())
    if not weight or not on_plane[thin].any():
        state = f"rejected: the floor in the picture is tilted {angle:.0f} degrees against TF's"
        step.statuses["floor"] = AnchorStatus(state, inliers, total)
        return

    variances = NOISE**2 + (np.float32(TILT) * reach) ** 2
    weights = on_plane * ground / variances
    local, support = _spread(view, depth, gains, weights)
    exact = on_plane * np.clip(3 * ground - 1.5, 0, 1) / (1 + variances / 0.2**2)
    residual = float(np.average(abs(gains - local)[thin], weights=weights[thin]))
    local = local + exact * (gains - local)

    step.statuses["floor"] = AnchorStatus("active", inliers, total, residual)
    if inliers < (1 - MAX_OFF_SHARE) * total:
        lower = (candidates & fallen).any() or np.median(beneath[candidates & (on_plane < 0.5)]) > 0
        text = f"ground ahead lies {'below' if lower else 'above'} the floor: a step or a ramp"
        step.notes.append(Note("level", text))
    log_gain, unsupported = float(local[thin].mean()), 1 - float(support[thin].mean())
    deviation = math.hypot(
        math.sqrt(np.average(variances[thin], weights=weights[thin])),
        EXTRAPOLATION * unsupported,
        0.1 * (1 / weight - 1),
    )
    yield Reading("floor", log_gain, deviation)
    yield GainMap("floor", local - np.float32(log_gain), exact, log_gain, weight)
