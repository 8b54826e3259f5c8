"""One Kalman filter on the log of a stream's gain, which weighs all evidence about scale."""

import math
from collections.abc import Sequence

from md2e_core.scale.evidence import Belief, Change, Evidence, Hold, Reading

MEMORY = 1.5  # Seconds in which the gain returns to what the pictures alone suggest.
RENEWING_TRAVEL = 0.2  # In one step, as a share of depth.
FLICKER = 0.02  # From frame to frame, the network's scale changes by at least this.
UNTRACKED = 0.05  # And by about this, where nothing tells how.
LONE_MOVE = 0.035  # The most that a reading moves the log gain before the next one confirms it.
HELD = 40  # Times more slowly, while the scale is held.
CONFIRMS_FOR = 3.0  # Seconds.


class ScaleFilter:
    def __init__(self) -> None:
        self.log_gain, self._variance = 0.0, math.inf
        self.belief = Belief(0.0, math.inf)  # What the picture alone suggested.
        self.doubted: set[str] = set()  # Readings that wait for the next to confirm them.
        self._latest: dict[str, tuple[Reading, float]] = {}  # Carried along, with their ages.

    @property
    def deviation(self) -> float:
        """Of the log gain. A sensor's error repeats, so many readings are no better than one."""
        used = [r.deviation for r, _ in self._latest.values() if r.name not in self.doubted]
        own = math.sqrt(self._variance)
        return min(max(own, min(used, default=own)), self.belief.deviation)

    def update(self, evidence: Sequence[Evidence], interval: float) -> None:
        first = math.isinf(self._variance)
        changes = [each for each in evidence if isinstance(each, Change)]
        change = min(changes, key=lambda each: each.deviation, default=None)
        if change and change.deviation < UNTRACKED and any(isinstance(e, Hold) for e in evidence):
            interval /= HELD
        self._advance([each for each in evidence if isinstance(each, Belief)], change, interval)
        slack = (
            self.belief.deviation if first else min(change.deviation if change else 0, UNTRACKED)
        )
        readings = [each for each in evidence if isinstance(each, Reading)]
        for reading in sorted(readings, key=lambda each: each.deviation):
            self._read(reading, LONE_MOVE + (1.3 if first else 1) * slack, first)

    def _advance(self, beliefs: Sequence[Belief], change: Change | None, interval: float) -> None:
        weights = [belief.deviation**-2 for belief in beliefs]
        mean = sum(w * b.log_gain for w, b in zip(weights, beliefs, strict=True)) / sum(weights)
        # They share one look at the picture, so together they are no surer than the best.
        earlier, self.belief = self.belief, Belief(mean, min(b.deviation for b in beliefs))
        spread = self.belief.deviation**2
        if math.isinf(self._variance):
            self.log_gain, self._variance = mean, spread
            return
        # What the last frame does not tell is taken from the picture, as for a single one.
        step, unsure, travel = change or (0.0, UNTRACKED, 0.0)
        known = 0.0 if change is None else 1 / (1 + (unsure / (FLICKER + abs(step))) ** 4)
        step = known * step + (1 - known) * (mean - earlier.log_gain)
        self._latest = {
            name: (reading._replace(log_gain=reading.log_gain + step), age + interval)
            for name, (reading, age) in self._latest.items()
            if age < CONFIRMS_FOR
        }
        self.doubted &= self._latest.keys()
        # With these two, the variance settles at the belief's. An error of shape makes tracking
        # drift with travel, so travel renews the gain as time does.
        renewed = interval / MEMORY + (travel / RENEWING_TRAVEL) ** 2
        self._variance += min(unsure, UNTRACKED) ** 2 + spread * renewed
        share = self._variance / (self._variance + spread / renewed)
        self.log_gain += step + share * (mean - self.log_gain - step)
        self._variance *= 1 - share

    def _read(self, reading: Reading, limit: float, first: bool) -> None:
        last, _ = self._latest.get(reading.name, (None, 0))
        if last and reading.stamp is not None and last.stamp == reading.stamp:
            return
        miss, noise = reading.log_gain - self.log_gain, reading.deviation**2
        confirmed = miss if first and not reading.alone else 0.0
        if last:
            confirmed = sorted([0.0, miss, last.log_gain - self.log_gain])[1]
        # Errors of scale have long tails, so a confirmed miss is believed, past its own noise.
        variance = max(self._variance, confirmed**2 - noise)
        share = variance / (variance + noise)
        lone = share * (miss - confirmed)
        heeded = 1 / (1 + (lone / (1.4 * limit)) ** 8)  # So that the product stays under the limit.
        self.log_gain += share * confirmed + heeded * lone
        self._variance = variance * (1 - share * heeded)
        self._latest[reading.name] = (reading, 0.0)
        (self.doubted.discard if heeded > 0.5 else self.doubted.add)(reading.name)
