"""16-bit pixels to 8. Sensors put 8 to 16 bits in such a word, and no header says how many."""

from collections import deque

import numpy as np

STRAY = 0.002  # Share of the pixels that may be hot, or carry a frame counter.
CONFIRMING_FRAMES = 3


class BitDepth:
    """One camera's. It holds when the scene darkens, and a corrupt frame does not raise it."""

    def __init__(self) -> None:
        self._confirmed, self._recent = 8, deque[int](maxlen=CONFIRMING_FRAMES)

    def to_8_bits(self, values: np.ndarray) -> np.ndarray:
        if values.dtype == np.uint8:
            return values
        step = min(values.shape[:2]) // 100 | 1  # Odd, so that it meets every colour of a mosaic.
        some = values[step // 2 :: step, step // 2 :: step].ravel()
        rank = len(some) - 2 - int(STRAY * len(some))
        bits = int(np.partition(some, rank)[rank]).bit_length()
        self._recent.append(bits + bits % 2)
        if len(self._recent) == CONFIRMING_FRAMES:
            self._confirmed = max(self._confirmed, min(self._recent))
        shift = max(self._confirmed, *self._recent) - 8
        return np.asarray(np.minimum(values >> shift, 255).astype(np.uint8))
