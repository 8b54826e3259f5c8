"""The share of a camera's frames that never arrive, judged by the stamps of those that do."""

import time
from collections import deque
from itertools import pairwise

import numpy as np

from md2e_ros.health import WINDOW

FEWEST, ENOUGH = 5, 24  # Arrivals. When few come, older ones than the window's count too.
OLDEST = 30.0  # Seconds.


class Loss:
    def __init__(self) -> None:
        self._images = deque[tuple[float, float]](maxlen=1000)  # Time and stamp.
        self._infos = deque[float](maxlen=1000)

    def arrived(self, stamp: float) -> None:
        self._images.append((time.monotonic(), stamp))

    def announced(self, stamp: float) -> None:
        """A CameraInfo came. They are small, and get through where their images do not."""
        self._infos.append(stamp)

    def share(self) -> float:
        now = time.monotonic()
        count = max(ENOUGH, sum(at > now - WINDOW for at, _ in self._images))
        stamps = [stamp for at, stamp in self._images if at > now - OLDEST][-count:]
        if len(stamps) < 2:
            return 0.0
        sent = {stamp for stamp in self._infos if stamps[0] <= stamp <= stamps[-1]}
        if len(sent.intersection(stamps)) > len(stamps) / 2:
            return 1 - len(set(stamps)) / len(sent.union(stamps))
        return _by_gaps(stamps)


def _by_gaps(stamps: list[float]) -> float:
    # The longest may be a pause.
    gaps = np.sort([b - a for a, b in pairwise(stamps) if b > a])[:-1]
    if len(gaps) < FEWEST:
        return 0.0
    period = gaps[len(gaps) // 5]
    if gaps[-1] > 3 * period:
        # So many are lost that two in a row may never have come. All gaps are still multiples.
        periods = gaps[0] * np.geomspace(1.05, 0.24, 1000)
        fits = np.cos(2 * np.pi * gaps / periods[:, None]).mean(1) > 0.9
        period = periods[fits.argmax()] if fits.any() else period
    return float(1 - len(gaps) / np.maximum(1, np.rint(gaps / period)).sum())
