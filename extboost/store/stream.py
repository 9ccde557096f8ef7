"""The block stream: one prefetch thread per shard folder, feeding a queue of fixed buffers."""

import threading
import time
from collections.abc import Callable, Generator, Sequence
from itertools import zip_longest
from queue import SimpleQueue
from typing import Any, Self

import numpy as np

from extboost.store.pages import read_buffer
lazy from extboost.store.store import Store
lazy from extboost.store.view import View

_NO_BUFFER = -1
_DEPTH = 2  # blocks that a folder reads ahead of a user's loop


class Prefetch[Loaded]:
    """Loads `blocks`, each on the thread of its shard folder and in order within that folder.

    The queue is bounded by its buffers: folder `s` owns numbers `s * depth` up to `(s + 1) * depth`, and its thread
    waits while all of them are filled or in use. `load(reader, block, buffer)` runs on that thread; an error
    there is raised by `take`. Leaving the `with` block joins the threads.
    """

    def __init__(
        self, store: Store | View, blocks: Sequence[int], depth: int, load: Callable[[Any, int, int], Loaded]
    ) -> None:
        self.waited = 0.0  # seconds, summed over the consumers
        self._store, self._depth, self._load = store, depth, load
        self._untaken = len(blocks)
        self._ready: dict[int, tuple[Loaded, int]] = {}
        self._free: list[SimpleQueue[int]] = [SimpleQueue() for _ in store.shards]
        for buffer in range(depth * len(store.shards)):
            self.release(buffer)
        self._lock = threading.Lock()
        self._change = threading.Condition(self._lock)  # only consumers wait on it
        self._waiting = 0
        self._is_choosy = False  # whether any consumer has asked for a block by its number
        self._error: BaseException | None = None
        self._closed = False
        by_shard: dict[int, list[int]] = {}
        for block in blocks:
            by_shard.setdefault(store.block_shard.item(block), []).append(block)
        self._threads = [
            threading.Thread(target=self._fetch, args=job, name=f"extboost-prefetch-{job[0]}", daemon=True)
            for job in by_shard.items()
        ]

    def _fetch(self, shard: int, blocks: list[int]) -> None:
        free = self._free[shard]
        try:
            with self._store.reader() as reader:
                for block, next_block in zip_longest(blocks, blocks[1:]):
                    buffer = free.get()
                    if self._closed:
                        return
                    reader.next_block = next_block
                    loaded = self._load(reader, block, buffer)
                    with self._lock:
                        self._ready[block] = loaded, buffer
                        if self._waiting:
                            self._change.notify(self._waiting if self._is_choosy else 1)
        except BaseException as error:
            with self._lock:
                self._error = error
                self._change.notify_all()

    def take(self, block: int | None = None, *, wait: bool = True) -> tuple[Loaded, int] | None:
        """That block, or any, with the buffer to `release`. None if no more will come or, unless `wait`, is ready."""
        if not self._threads:
            return None
        with self._lock:
            while True:
                if self._error:
                    raise self._error
                chosen = next(iter(self._ready), None) if block is None else block
                if chosen is not None and chosen in self._ready:
                    self._untaken -= 1
                    if not self._untaken:
                        self._change.notify_all()
                    return self._ready.pop(chosen)
                if not wait or not self._untaken or self._closed:
                    return None
                self._is_choosy |= block is not None
                self._wait()

    def _wait(self) -> None:
        start = time.perf_counter()
        self._waiting += 1
        try:
            self._change.wait()
        finally:
            self._waiting -= 1
        self.waited += time.perf_counter() - start

    def release(self, buffer: int) -> None:
        self._free[buffer // self._depth].put(buffer)

    def stop(self) -> None:
        """Wake everyone who waits, for a block, a buffer or a pace; nothing more is loaded."""
        with self._lock:
            if not self._closed:
                self._closed = True
                for free, pace in zip(self._free, self._store.paces, strict=True):
                    free.put(_NO_BUFFER)
                    pace.suspend()
                self._change.notify_all()

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        for thread in self._threads:
            if thread is not threading.current_thread():  # the garbage collector may close a stream from anywhere
                thread.join()
        for pace in self._store.paces:
            pace.resume()


def pages_in_order(
    store: Store | View, pages: Sequence[int], blocks: Sequence[int] | None = None
) -> Generator[tuple[int, dict[int, np.ndarray]]]:
    """Each block's number and its `pages`, read ahead into arrays that are the caller's to keep."""

    def load(reader: Any, block: int, buffer: int) -> dict[int, np.ndarray]:
        outs = [read_buffer(size) for size in store.page_sizes[block, pages]]
        reader.read(block, pages, outs)
        return dict(zip(pages, outs, strict=True))

    blocks = range(len(store.block_shard)) if blocks is None else blocks
    with Prefetch(store, blocks, _DEPTH, load) as stream:
        for block in blocks:
            taken = stream.take(block)
            assert taken is not None
            stream.release(taken[1])
            yield block, taken[0]


def queued_bytes(store: Store | View, pages: Sequence[int]) -> int:
    """The most that `pages_in_order` holds."""
    return (1 + _DEPTH * len(store.shards)) * int(store.page_sizes[:, pages].sum(axis=1).max())
