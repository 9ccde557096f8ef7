"""Holding reads to a rate, as a disk of that speed would."""

import threading
import time
from collections.abc import Callable

# The imitated disk reads one request ahead, within these bounds. So time spent decompressing or idle counts toward the
# next read, but no further.
LEAST_BURST_SECONDS, MOST_BURST_SECONDS = 0.0005, 0.02
_MOST_OVERSLEEP_SECONDS = 0.05  # beyond this the process was stopped, and has nothing to make up for


class Pace:
    """One disk's allowance, in bytes a second, shared by any number of threads. A `rate` of None sets no limit."""

    def __init__(self, rate: int | None = None, clock: Callable[[], float] = time.perf_counter) -> None:
        self.rate = rate
        self._clock = clock
        self._due = clock()  # when the disk will have delivered all that was spent
        self._overslept = 0.0  # seconds that are still to be made up for
        self._suspensions = 0
        self._change = threading.Condition()

    def spend(self, byte_count: int) -> None:
        """Sleep until the disk would have delivered these bytes too."""
        if self.rate is None:
            return
        seconds = byte_count / self.rate
        burst = min(max(seconds, LEAST_BURST_SECONDS), MOST_BURST_SECONDS)
        with self._change:
            due = self._due = max(self._due, self._clock() - burst - self._overslept) + seconds
            self._overslept = min(max(self._clock() - due, 0), self._overslept)
            while not self._suspensions and (left := due - self._clock()) > 0:
                self._sleep(min(left, 1.0))  # on Windows, Ctrl-C is only noticed between waits
                self._overslept = min(max(self._clock() - due, 0), _MOST_OVERSLEEP_SECONDS)

    def suspend(self) -> None:
        """Let no one sleep until `resume`, so that a stream closes promptly. What they spend is still owed."""
        with self._change:
            self._suspensions += 1
            self._change.notify_all()

    def resume(self) -> None:
        with self._change:
            self._suspensions -= 1

    def _sleep(self, seconds: float) -> None:
        self._change.wait(seconds)
