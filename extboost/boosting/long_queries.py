"""A query longer than a block is stored as a run of blocks, and put together again for its gradients and metrics."""

import threading

import numpy as np

from extboost.losses.objective import Objective
from extboost.losses.targets import Targets
from extboost.store.view import View

_Rows = tuple[Targets, np.ndarray]  # with their margins


class LongQueries:
    def __init__(self, store: View) -> None:
        self._starts = store.block_starts
        self.runs: dict[int, range] = {}  # by each block of a long query: all of its blocks
        heads = np.flatnonzero(~store.continues_query).tolist()
        for run in map(range, heads, [*heads[1:], len(store.continues_query)], strict=True):
            self.runs |= dict.fromkeys(run if len(run) > 1 else (), run)
        self.derivatives: dict[int, np.ndarray] = {}  # by block: (2, outputs, rows) gradients and hessians
        self._waiting: dict[int, _Rows] = {}
        self._lock = threading.Lock()

    def most_bytes(self, outputs: int) -> tuple[int, int]:
        """What is kept for all long queries, and what a thread needs to work on the longest."""
        lengths = [int(self._starts[run.stop] - self._starts[run.start]) for run in set(self.runs.values())]
        return 16 * outputs * sum(lengths), 128 * outputs * max(lengths, default=0)

    def whole(self, number: int, targets: Targets, margins: np.ndarray) -> _Rows | None:
        """A block's rows if its queries are whole. Of a long query: nothing, until its last block to arrive."""
        if number not in self.runs:
            return targets, margins
        with self._lock:
            self._waiting[number] = targets, margins.copy()
            if any(block not in self._waiting for block in self.runs[number]):
                return None
            parts, pieces = zip(*(self._waiting.pop(block) for block in self.runs[number]), strict=True)
        columns = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("label", "weight", "offset", "part")
            if getattr(targets, name) is not None
        }
        return Targets(**columns, query_starts=np.array([0, len(columns["label"])])), np.hstack(pieces)

    def derive(self, number: int, targets: Targets, margins: np.ndarray, objective: Objective) -> None:
        if number in self.runs and (rows := self.whole(number, targets, margins)):
            run, both = self.runs[number], np.empty((2, *rows[1].shape))
            objective.gradients(*rows, both[0], both[1])
            edges = self._starts[run.start + 1 : run.stop] - self._starts[run.start]
            self.derivatives |= zip(run, np.split(both, edges, axis=2), strict=True)
