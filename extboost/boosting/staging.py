"""One compute thread's staged rows, and their way into a pass's histograms."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from extboost.boosting.blocks import Block, Blocks
from extboost.boosting.shape import ENTRIES, PLACES, Shape
from extboost.trees import histograms
from extboost.trees.bin_map import BinMap
from extboost.trees.forest import Forest
from extboost.trees.records import LOAD, STAGED, RowId

STAGED_ROWS = 4 * 2**16


@dataclass(frozen=True)
class Destination:
    """The copy of a pass's histograms that a thread adds to. Threads that share one lock it a panel at a time."""

    sums: np.ndarray
    slot_of_node: np.ndarray
    panels: Sequence[tuple[np.ndarray, AbstractContextManager]]  # words, and their lock
    sparse_lock: AbstractContextManager
    later: int  # words from a block to the one that its thread will probably take next
    drain: Callable[[np.ndarray], None] | None = None  # if the bins are packed: empties those of some nodes


class Staging:
    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._has_entries = bool(blocks.shape.sizes[:, ENTRIES].any())
        self._staged, self._count = np.empty(STAGED_ROWS, STAGED), 0
        self._rows = np.zeros(STAGED_ROWS + histograms.LOOKAHEAD, RowId)
        self._wide_pairs = np.empty((STAGED_ROWS + 1, 2), np.int64)
        self._grouped = self._staged[:0]
        self._staged_ends = self._staged["end"]
        self._blocks_at: list[int] = []  # of the staged blocks

    @staticmethod
    def most_bytes(shape: Shape) -> int:
        return (18 * STAGED_ROWS + 8 * STAGED.itemsize * shape.segments) * (PLACES in shape.parts)

    def start(self, forest: Forest, to: Destination) -> None:
        """Get ready for a pass."""
        self._to, self._pairs = to, self._wide_pairs.reshape(-1) if to.drain else self._wide_pairs
        self._bin_map: BinMap = forest.bin_map
        self.loads = np.zeros(forest.count, LOAD)

    def stage(self, block: Block, output: int) -> None:
        """Stage the rows of one tree whose histograms are wanted."""
        segments, to = block.segments[output], self._to
        if self.rows + min(block.rows + 3 * len(segments), histograms.GROUP * block.rows) > STAGED_ROWS:
            self.flush()
        count = histograms.stage(
            block.order[output], segments, block.gradients[self._blocks.is_short][output], to.slot_of_node,
            block.at, block.entries_at, self._staged, self._count, self._rows, self._pairs, self.loads,
        )  # fmt: skip
        if count == histograms.FULL and to.drain:
            self.flush()
            full = self.loads["is_full"].nonzero()[0]
            to.drain(full)
            self.loads["rows"][full] = self.loads["is_full"][full] = 0
            return self.stage(block, output)
        if count > self._count and block.at not in self._blocks_at:
            self._blocks_at.append(block.at)
        self._count = count

    @property
    def rows(self) -> int:
        return self._staged_ends.item(self._count - 1) if self._count else 0

    def flush(self) -> None:
        """Add the staged rows to the histograms, after which their blocks may be released."""
        self.group_by_node()
        for words, lock in self._to.panels:
            with lock:
                self.add_words(words, self._to.later)
        with self._to.sparse_lock:
            self.add_entries()
        self.unstage()

    def group_by_node(self) -> None:
        """So that a node's bins are fetched once for the rows of all staged blocks."""
        self._grouped = self._staged[: self._count]
        if len(self._blocks_at) > 1:
            self._grouped = self._grouped.take(self._grouped["slot"].argsort(kind="stable"))

    def add_words(self, words: np.ndarray, later: int = 0) -> None:
        if self._count and len(words):
            histograms.add_words(
                self._to.sums, self._grouped, self._rows, self._pairs, self._blocks.arena, self._blocks.shape.stride,
                words, self._bin_map.lane_starts, self._bin_map.lane_bits, np.array(self._blocks_at), later,
            )  # fmt: skip

    def add_entries(self, part: int = 0, parts: int = 1) -> None:
        """With `parts`, only those of every so many slots."""
        if self._count and self._has_entries:
            staged = self._grouped if parts == 1 else self._grouped.compress(self._grouped["slot"] % parts == part)
            histograms.add_entries(self._to.sums, staged, self._rows, self._pairs, self._blocks.arena)

    def unstage(self) -> None:
        self._count = 0
        self._blocks_at.clear()
