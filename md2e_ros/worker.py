"""A thread that works on the newest item only, so that delay cannot build up."""

import math
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class NewestWorker(Generic[T]):
    def __init__(self, work: Callable[[T], None], on_error: Callable[[Exception], None]) -> None:
        self.dropped, self.busy_since = 0, math.inf
        self._work, self._on_error = work, on_error
        self._waiting: T | None = None
        self._open = True
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def offer(self, item: T) -> None:
        with self._changed:
            self.dropped += self._waiting is not None
            self._waiting = item
            self._changed.notify()

    def close(self) -> None:
        """Waits briefly for the item in hand, but not for an engine that is being built."""
        with self._changed:
            self._open = False
            self._changed.notify()
        self._thread.join(2.0)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting is not None or not self._open)
                item, self._waiting = self._waiting, None
                if item is None or not self._open:
                    return
            self.busy_since = time.monotonic()
            try:
                self._work(item)
            except Exception as error:  # One bad frame must not blind the robot.
                self._on_error(error)
            self.busy_since = math.inf
