"""Which pages to compress. Only the store's size and speed depend on it."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import zstandard

from extboost.options.ingest import StoreOptions
from extboost.options.resources import MIB, parse_rate
from extboost.runtime import page_cache
from extboost.runtime.budget import Budget
from extboost.runtime.files import scratch_file
from extboost.runtime.threads import thread_count
from extboost.store.pages import StoredPage, read_buffer, read_into, write_all
from extboost.store.writer import writing_to

# Bytes a second. The first two are one core's; zstd decodes bins at much the same speed however well they compress.
CACHE_RATE = 8e9
DECODE_RATE = 1e9
ASSUMED_DISK_RATE = 5e8
_LARGEST_SHARE = 0.95  # a smaller saving is not worth a core's time
_PROBE_BYTES = 8192
_TRIAL_PIECES = 16  # of 1 MiB


class Compression:
    """Turns the pages of each block into what is stored. Threads may share it."""

    def __init__(self, options: StoreOptions, folders: Sequence[Path], store_rows: int) -> None:
        self._method, self._folders, self._store_rows = options.compression, folders, store_rows
        self._given_rate = parse_rate(options.max_read_rate)
        self._cache_bytes = Budget.of(None).limit
        self._folders_a_core = max(len(folders) / thread_count(options.threads), 1)
        self._disk_rate: float | None = None
        self._measuring = threading.Lock()

    def stored(self, pages: Sequence[np.ndarray], rows: int) -> list[StoredPage]:
        plain = [page.view(np.uint8) for page in pages]
        if self._method == "auto":
            store_bytes = sum(map(len, plain)) * self._store_rows // rows
            kept = quickest(plain, self._read_rate(store_bytes) * self._folders_a_core)
        else:
            kept = compressed(plain) if self._method == "zstd" else plain
        return [StoredPage.of(page, data) for page, data in zip(plain, kept, strict=True)]

    def _read_rate(self, store_bytes: int) -> float:
        if self._given_rate or store_bytes <= self._cache_bytes:
            return self._given_rate or CACHE_RATE
        with self._measuring:
            if self._disk_rate is None:  # every folder has as many blocks, so the slowest sets the pace
                self._disk_rate = min(map(cold_read_rate, self._folders), default=ASSUMED_DISK_RATE)
            return self._disk_rate


def compressed(pages: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each page as a zstd frame, or as it is if that is no larger."""
    compressor = zstandard.ZstdCompressor(level=1)
    return [min(page, np.frombuffer(compressor.compress(page.data), np.uint8), key=len) for page in pages]


def quickest(pages: Sequence[np.ndarray], read_rate: float) -> list[np.ndarray]:
    """The pages, with those that shrink most compressed for as long as that makes the block arrive sooner.

    The disk reads one block while the prefetch thread decodes another, so a block takes the longer of the two.
    """
    kept, total = list(pages), sum(map(len, pages))
    reading, decoding = total / read_rate, total / CACHE_RATE
    if reading <= decoding:
        return kept
    probes = [page[max(len(page) - _PROBE_BYTES, 0) // 2 :][:_PROBE_BYTES] for page in pages]
    shares = [
        len(small) / len(probe) if len(probe) else 1 for small, probe in zip(compressed(probes), probes, strict=True)
    ]
    for at in sorted(range(len(pages)), key=shares.__getitem__):
        page = pages[at]
        if shares[at] < _LARGEST_SHARE and decoding + len(page) / DECODE_RATE < reading:
            (small,) = compressed([page])
            if len(small) < _LARGEST_SHARE * len(page):
                kept[at] = small
                reading -= (len(page) - len(small)) / read_rate
                decoding += len(page) / DECODE_RATE
    return kept


def cold_read_rate(folder: Path, clock: Callable[[], float] = time.perf_counter) -> float:
    """Bytes a second at which a short scratch file comes back from the folder's disk."""
    if not page_cache.CAN_ADVISE:
        return ASSUMED_DISK_RATE
    piece = read_buffer(MIB)
    piece[:] = np.frombuffer(os.urandom(MIB), np.uint8)  # some file systems compress
    with writing_to(folder), scratch_file(folder) as file:
        for _ in range(_TRIAL_PIECES):
            write_all(file, piece)
        os.fsync(file.fileno())
        page_cache.evict(file)
        started = clock()
        for number in range(_TRIAL_PIECES):
            read_into(file, [piece], number * MIB)
        return _TRIAL_PIECES * MIB / (clock() - started)
