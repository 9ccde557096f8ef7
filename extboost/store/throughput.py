"""How fast each shard folder gives up its blocks, for `extboost bench-io`."""

import time
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np

from extboost.options.resources import MIB
from extboost.runtime import page_cache
from extboost.runtime.budget import Budget
from extboost.runtime.progress import log, stage
from extboost.store.compression import compressed
from extboost.store.pages import read_buffer
lazy from extboost.store.store import Store

SAMPLE_BYTES = 128 * MIB  # of a folder, decoded; small enough to stay in the page cache
_MOST_COLD_SECONDS = 3.0  # a slow disk gets a smaller sample
_ZSTD_BLOCKS = 4


def throughput(
    store: Store, memory: str | int | None, clock: Callable[[], float] = time.perf_counter
) -> dict[str, Any]:
    largest = int(store.page_sizes.sum(axis=1).max())
    Budget.of(memory).require(3 * largest, "Reading a block")  # decoded, as stored, and compressed afresh
    buffer, shards = read_buffer(largest), []
    with stage("Measuring", len(store.shards), "folders") as advance:
        for shard in range(len(store.shards)):
            shards.append(_Trial(store, shard, buffer, clock).report())
            advance(1)
    return {"shards": shards}


class _Trial:
    """One folder, on one thread, a block at a time."""

    def __init__(self, store: Store, shard: int, buffer: np.ndarray, clock: Callable[[], float]) -> None:
        self._store, self._folder, self._buffer, self._clock = store, store.shards[shard], buffer, clock
        self._blocks = np.flatnonzero(store.block_shard == shard)
        self._pages = range(store.page_sizes.shape[1])

    def report(self) -> dict[str, Any]:
        store = self._store
        stored, decoded = store.stored_sizes[self._blocks], store.page_sizes[self._blocks]
        if not len(self._blocks):
            return {"path": str(self._folder), "bytes": 0}
        sizes = decoded.sum(axis=1)
        sample = self._blocks[np.cumsum(sizes) - sizes < SAMPLE_BYTES].tolist()
        sample, cold_rate = self._cold(sample)
        stored_bytes = int(store.stored_sizes[sample].sum())
        frame_bytes = int((store.page_sizes * (store.stored_sizes < store.page_sizes))[sample].sum())
        reading, verifying, decoding = min(self._warm(sample), self._warm(sample), key=sum)
        return {
            "path": str(self._folder),
            "bytes": int(stored.sum()),
            "sampled_bytes": stored_bytes,
            "cold_read_bytes_per_second": cold_rate,
            "warm_read_bytes_per_second": stored_bytes / reading,
            "verify_bytes_per_second": stored_bytes / verifying,
            "decompress_bytes_per_second": frame_bytes / decoding if frame_bytes else None,
            "warm_overall_bytes_per_second": stored_bytes / (reading + verifying + decoding),
            "cold_overall_bytes_per_second": cold_rate and self._cold(sample, decodes=True)[1],
            "ratio": round(float(decoded.sum() / stored.sum()), 2),
            "zstd_ratio": round(self._zstd_ratio(sample[:_ZSTD_BLOCKS]), 2),
        }

    def _cold(self, blocks: list[int], decodes: bool = False) -> tuple[list[int], float | None]:
        """The blocks that there was time for, and their rate if they did come from the disk."""
        self._evict(blocks)
        done, fetched_before, started = [], page_cache.bytes_from_disks(), self._clock()
        with self._store.reader() as reader:
            for block, next_block in zip_longest(blocks, blocks[1:]):
                reader.next_block = next_block
                (reader.read if decodes else reader.fetch)(block, self._pages, self._outs(block))
                done.append(block)
                if (seconds := self._clock() - started) > _MOST_COLD_SECONDS:
                    break
        stored_bytes = int(self._store.stored_sizes[done].sum())
        if page_cache.bytes_from_disks() - fetched_before < stored_bytes / 2:
            log.warning("Cold reads cannot be measured in %s: its files were not dropped from memory.", self._folder)
            return done, None
        return done, stored_bytes / seconds

    def _evict(self, blocks: list[int]) -> None:
        """Only the sample, so that a training that shares the store hardly notices."""
        table = self._store.contents.table
        for number in set(table.file[blocks].tolist()):
            own = [block for block in blocks if table.file[block] == number]
            end = int(table.offset[own[-1]] + table.stored_sizes[own[-1]].sum())
            with self._store.files[number].path.open("rb", buffering=0) as file:
                page_cache.evict(file, 0, end + 2 * MIB)  # the cache drops only whole runs of its own pages

    def _warm(self, blocks: list[int]) -> list[float]:
        """Seconds of reading, of verifying and of decompressing."""
        seconds = np.zeros(3)
        with self._store.reader() as reader:
            for block in blocks:
                outs = self._outs(block)
                started = self._clock()
                landings = reader.fetch(block, self._pages, outs)
                fetched = self._clock()
                reader.verify(block, self._pages, landings)
                verified = self._clock()
                reader.decompress(block, landings, outs)
                seconds += fetched - started, verified - fetched, self._clock() - verified
        return seconds.tolist()

    def _zstd_ratio(self, blocks: list[int]) -> float:
        """What `--compression zstd` would make of these blocks."""
        small = 0
        with self._store.reader() as reader:
            for block in blocks:
                reader.read(block, self._pages, outs := self._outs(block))
                small += sum(map(len, compressed(outs)))
        return int(self._store.page_sizes[blocks].sum()) / small

    def _outs(self, block: int) -> list[np.ndarray]:
        return np.split(self._buffer, np.cumsum(self._store.page_sizes[block]))[:-1]
