"""The process's memory and reading over time, sampled by a thread into a bounded list."""

import math
import sys
import threading
import time
from itertools import batched
from typing import NamedTuple, Self

import psutil

from extboost.runtime.budget import resident_bytes

MOST_SAMPLES = 512
_SECONDS_APART = 0.05


class Sample(NamedTuple):
    seconds: float
    resident_bytes: int  # the most seen since the sample before
    bytes_read: dict[str, int]  # running totals, by kind


def bytes_read() -> dict[str, int]:
    """The totals that this system keeps. A scan is often served by the page cache, which only Linux tells apart."""
    try:
        if sys.platform == "darwin":  # psutil has no figure for one process there
            disks = psutil.disk_io_counters()
            return {"from disks, by the whole machine": disks.read_bytes} if disks else {}
        counters = psutil.Process().io_counters()
    except AttributeError, OSError, psutil.Error:  # some kernels and containers keep none
        return {}
    if sys.platform == "linux":
        return {"all reads": counters.read_chars, "from disks, not the page cache": counters.read_bytes}
    return {"all reads": counters.read_bytes}


class Timeline:
    """`with Timeline() as timeline:` records until the block ends. The longer it runs, the coarser its samples."""

    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self._stride, self._readings = 1, 0  # the readings that make a sample, and those in the last so far
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="extboost-timeline", daemon=True)
        self._started = math.nan

    def __enter__(self) -> Self:
        self._started = time.perf_counter()
        self.samples.append(self._reading())
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self.add(self._reading())

    def _watch(self) -> None:
        while not self._stop.wait(_SECONDS_APART):
            self.add(self._reading())

    def _reading(self) -> Sample:
        return Sample(time.perf_counter() - self._started, resident_bytes(), bytes_read())

    def add(self, reading: Sample) -> None:
        """Thinning keeps the first sample, each stretch's peak and the totals."""
        if self._readings:
            self.samples[-1] = _merged(self.samples[-1], reading)
        else:
            self.samples.append(reading)
        self._readings = (self._readings + 1) % self._stride
        if not self._readings and len(self.samples) > MOST_SAMPLES:
            self.samples[1:] = [_merged(*pair) for pair in batched(self.samples[1:], 2, strict=False)]
            self._stride *= 2


def _merged(*samples: Sample) -> Sample:
    return samples[-1]._replace(resident_bytes=max(each.resident_bytes for each in samples))
