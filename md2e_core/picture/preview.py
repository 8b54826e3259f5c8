"""Depth as a coloured picture with a scale in metres."""

import math

import cv2
import numpy as np

Span = tuple[float, float]
MAX_SIDE = 1280  # More shows nothing new, and takes longer to encode than the network to run.
UNKNOWN, SKY = (0, 0, 0), (200, 220, 235)
_TURBO = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[::-1, None], cv2.COLORMAP_TURBO)[
    :, 0, ::-1
]
_PALETTE = np.vstack([_TURBO[:254], SKY, UNKNOWN]).astype(np.uint8)[:, None]
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def depth_span(depth: np.ndarray) -> Span:
    """The nearest and farthest depth worth a colour, in metres."""
    step = max(1, min(depth.shape) // 100)
    coarse = depth[::step, ::step]
    known = coarse[np.isfinite(coarse)]
    near, far = np.percentile(known, (1, 99)) if known.size else (1.0, 10.0)
    return float(near), float(max(far, 1.1 * near))


def colourise(depth: np.ndarray, span: Span) -> np.ndarray:
    """(H, W) metres to uint8 RGB on a log scale: red near, blue far, black unknown."""
    near, far = span
    gain = 253 / float(np.log(max(far / near, 1.01)))
    level = np.clip(np.log(depth * (1 / near)) * gain, 0, 253)
    level[depth == np.inf] = 254
    level[np.isnan(level)] = 255
    return cv2.applyColorMap(level.astype(np.uint8), _PALETTE)


def preview(depth: np.ndarray, span: Span | None = None) -> np.ndarray:
    """`colourise`, with a labelled scale below the picture."""
    step = math.ceil(max(depth.shape) / MAX_SIDE)
    depth = depth[::step, ::step]
    span = span or depth_span(depth)
    width = depth.shape[1]
    unit = max(6, width // 64)
    metres = np.geomspace(*span, width, dtype=np.float32)
    scale = np.full((4 * unit, width, 3), 255, np.uint8)
    scale[2 : unit + 2] = colourise(metres[None], span)
    for share in np.linspace(0, 1, 5 if width >= 240 else 2):
        column, size, weight = round(share * (width - 1)), unit / 20, max(1, unit // 12)
        label = f"{metres[column]:.3g} m"
        left = round(column - share * cv2.getTextSize(label, _FONT, size, weight)[0][0])
        cv2.line(scale, (column, 2), (column, unit + unit // 2), (0, 0, 0), weight)
        cv2.putText(
            scale, label, (left, 4 * unit - unit // 2), _FONT, size, (0, 0, 0), weight, cv2.LINE_AA
        )
    return np.vstack([colourise(depth, span), scale])
