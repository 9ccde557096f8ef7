"""The block stream for pages that the system has cached: each consumer loads its own.

There is no disk to overlap with. A hand-over between threads would only cost time, and one thread for each folder
would cap the speed at what a core can copy.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from queue import LifoQueue
from typing import Any, Self

from extboost.store.view import View

_NO_BUFFER = -1


class AtHand[Loaded]:
    """It is used as `Prefetch` is, but a buffer may serve any folder, and the latest one released is the next used."""

    waited = 0.0

    def __init__(self, view: View, blocks: Sequence[int], depth: int, load: Callable[[Any, int, int], Loaded]) -> None:
        self._view, self._load, self._blocks = view, load, iter(blocks)  # a list iterator serves threads in turn
        self._free: LifoQueue[int] = LifoQueue()
        for buffer in range(depth * len(view.shards)):
            self.release(buffer)
        self._readers: dict[int, Any] = {}
        self._closing, self._closed = ExitStack(), False

    def take(self, block: int | None = None, *, wait: bool = True) -> tuple[Loaded, int] | None:
        block = next(self._blocks, None) if block is None else block
        if block is None or self._closed:
            return None
        if (buffer := self._free.get()) == _NO_BUFFER:
            self.release(buffer)  # for the next that waits
            return None
        if (thread := threading.get_ident()) not in self._readers:
            self._readers[thread] = self._closing.enter_context(self._view.reader())
        return self._load(self._readers[thread], block, buffer), buffer

    def release(self, buffer: int) -> None:
        self._free.put(buffer)

    def stop(self) -> None:
        self._closed = True
        self.release(_NO_BUFFER)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()
