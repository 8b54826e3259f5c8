"""One camera's rates, counts and current faults, for /diagnostics and the log."""

import math
import statistics
import threading
import time
from collections import Counter, deque
from collections.abc import Mapping
from itertools import islice, pairwise
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

WINDOW = 3.0  # Seconds over which rates are taken, and for which a fault stays listed.
LOG_EVERY = 10.0
FRESH_FOR = 1.0  # Seconds.
WARN, ERROR = DiagnosticStatus.WARN, DiagnosticStatus.ERROR


def status_name(node: Any, camera: str) -> str:
    return f"{node.get_fully_qualified_name().lstrip('/')}: {camera or 'camera'}"


class Health:
    def __init__(self, name: str, logger: Any) -> None:
        self.name, self._logger = name, logger
        self.values: dict[str, object] = {}
        self.counts = Counter(received=0, published=0, refused=0, failed=0)
        self.last_image = time.monotonic()
        self.last_output = self.last_depth = -math.inf
        self._lock = threading.Lock()
        self._arrivals: deque[tuple[float]] = deque(maxlen=1000)
        self._results: deque[tuple[float, float, float]] = deque(maxlen=1000)  # Time, delay, work.
        self._faults: dict[str, tuple[float, Any, str]] = {}
        self._logged: dict[str, float] = {}

    def arrived(self) -> None:
        with self._lock:
            self.last_image = time.monotonic()
            self.counts["received"] += 1
            self._arrivals.append((self.last_image,))

    def published(self, delay: float, work: float, has_depth: bool) -> None:
        with self._lock:
            self.last_output = time.monotonic()
            self.last_depth = self.last_output if has_depth else self.last_depth
            self.counts["published"] += 1
            self._results.append((self.last_output, delay, work))

    @property
    def patience(self) -> float:
        """Seconds for which depth counts as fresh: longer for a camera that is always slower."""
        with self._lock:
            times = [at for (at,) in islice(reversed(self._arrivals), 4)]
        period = min((a - b for a, b in pairwise(times)), default=0) if len(times) == 4 else 0
        return 1.5 * period if period > 0.9 * FRESH_FOR else FRESH_FOR

    def fault(self, kind: str, message: str, level: Any = WARN) -> None:
        with self._lock:
            self._faults[kind] = (time.monotonic(), level, message)
        self._log(kind, message)

    def _log(self, kind: str, message: str) -> None:
        if time.monotonic() - self._logged.get(kind, -math.inf) >= LOG_EVERY:
            self._logged[kind] = time.monotonic()
            self._logger.warning(message)

    def _recent(self, rows: deque[Any]) -> list[tuple[float, ...]]:
        with self._lock:
            return [row for row in rows if row[0] > time.monotonic() - WINDOW]

    def status(
        self, present: list[tuple[Any, str]], when_well: str, extra: Mapping[str, object]
    ) -> DiagnosticStatus:
        """`present` are the levels and texts of faults that hold now, and are not remembered."""
        for level, text in present:
            if level == ERROR:
                self._log(text.partition(":")[0], text)
        results = self._recent(self._results)
        values = {"input_hz": _rate(self._recent(self._arrivals)), "output_hz": _rate(results)}
        if results:
            values["delay_ms"], values["processing_ms"] = (
                1000 * statistics.median(row[i] for row in results) for i in (1, 2)
            )
        with self._lock:
            faults = present + [
                (level, text)
                for at, level, text in self._faults.values()
                if at > time.monotonic() - WINDOW
            ]
        return DiagnosticStatus(
            name=self.name,
            hardware_id=str(self.values.get("image_topic", "")),
            level=max((level for level, _ in faults), default=DiagnosticStatus.OK),
            message="; ".join(text for _, text in sorted(faults, reverse=True)) or when_well,
            values=[
                KeyValue(key=key, value=f"{value:.4g}" if isinstance(value, float) else str(value))
                for key, value in {**values, **self.counts, **extra, **self.values}.items()
            ],
        )


def _rate(rows: list[tuple[float, ...]]) -> float:
    return (len(rows) - 1) / (rows[-1][0] - rows[0][0]) if len(rows) > 1 else len(rows) / WINDOW
