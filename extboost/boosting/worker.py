"""One compute thread's part in a scan: its scratch arrays, and the steps that it takes with a block."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from extboost.boosting.blocks import ENTRIES, Block, Blocks, Shape, segment_room
from extboost.boosting.fixed_point import to_fixed_point
from extboost.boosting.plan import Begin, Finish, Place
from extboost.losses.targets import Targets
from extboost.losses.task import Task
from extboost.options.training import DEEPEST
from extboost.trees import histograms, partition
from extboost.trees.draws import draw
from extboost.trees.forest import Forest
from extboost.trees.records import STAGED, RowId

STAGED_ROWS = 4 * 2**16


@dataclass(frozen=True)
class Destination:
    """The copy of a pass's histograms that a thread adds to. Threads that share one lock it a panel at a time."""

    sums: np.ndarray
    slot_of_node: np.ndarray
    panels: Sequence[tuple[np.ndarray, AbstractContextManager]]  # words, and their lock
    sparse_lock: AbstractContextManager
    later: int  # words from a block to the one that its thread will probably take next


class Worker:
    def __init__(self, blocks: Blocks, task: Task) -> None:
        self._blocks, self._task = blocks, task
        rows, outputs = blocks.shape.stride, blocks.shape.outputs
        self._order, self._spare = np.empty((2, rows), RowId)
        self._sides, self._marks = np.zeros((2, rows), np.uint8)
        self._segments = np.empty((segment_room(DEEPEST, rows), 2), np.uint32)
        self._stack = np.empty((len(self._segments) + DEEPEST, 2), np.uint32)
        self._derivatives = np.empty((2, outputs * rows))
        self._ones = np.ones(rows)
        self._has_entries = bool(blocks.shape.sizes[:, ENTRIES].any())
        room = STAGED_ROWS
        self._staged, self._count = np.empty(room, STAGED), 0
        self._rows, self._pairs = np.zeros(room + histograms.LOOKAHEAD, RowId), np.empty(2 * room + 1, np.int64)
        self._grouped = self._staged[:0]
        self._staged_ends = self._staged["end"]
        self._blocks_at: list[int] = []  # of the staged blocks
        self.totals = np.zeros((0, 2), np.int64)

    @staticmethod
    def most_bytes(shape: Shape) -> int:
        """The scratch arrays, and the temporaries of objectives and metrics."""
        return (
            shape.long_queries.most_bytes(shape.outputs)[1]
            + shape.stride * (90 + 40 * shape.outputs)
            + 18 * STAGED_ROWS
            + 2 * STAGED.itemsize * 4 * shape.segments
        )

    def targets(self, block: Block) -> Targets:
        store = self._blocks.store
        side = {name: store.decode_side(name, block.pages[page], block.rows) for name, page in store.side_pages.items()}
        return Targets(self._task.encode(side.pop("label")), **side)

    def finish(self, block: Block, step: Finish) -> None:
        for output, margins in enumerate(block.margins):
            if step.from_roots:
                order, segments = self._order[: block.rows], self._segments
                partition.restart(order, segments, output)
            else:
                order, segments = block.order[output], block.segments[output]
            self._route(block, order, segments, step.forest)
            partition.add_leaves(order, segments, step.values, margins)

    def begin(self, block: Block, step: Begin, targets: Targets, magnitudes: np.ndarray) -> None:
        gradient, hessian = (values[: block.margins.size].reshape(-1, block.rows) for values in self._derivatives)
        if (derived := self._blocks.shape.long_queries.derivatives.get(block.number)) is not None:
            gradient[:], hessian[:] = derived
        else:
            self._task.objective.gradients(targets, block.margins, gradient, hessian)
        weight = self._ones if targets.weight is None else targets.weight
        for output, out in enumerate(block.gradients):
            magnitudes[output] = to_fixed_point(gradient[output], hessian[output], weight, step.scales[output], out)
            order, segments = block.order[output], block.segments[output]
            partition.restart(order, segments, output)
            if step.subsample < 1:
                draws = gradient[output]  # no longer needed
                draw(step.keys[output], block.first_row, draws)
                np.greater_equal(draws, step.subsample, out=self._sides[: block.rows].view(bool))
                partition.put_sampled_first(order, segments, self._sides, self._spare)

    def place(self, block: Block, step: Place) -> None:
        for order, segments, gradients, placed in zip(
            block.order, block.segments, block.gradients, step.placed, strict=True
        ):
            self._route(block, order, segments, step.forest)
            partition.place_rows(order, segments, gradients, placed[block.first_row :])

    def _route(self, block: Block, order: np.ndarray, segments: np.ndarray, forest: Forest) -> None:
        partition.route(
            order, segments, forest.nodes, forest.tables, forest.bin_map.features,
            block.words, block.sparse, self._spare, self._sides, self._marks, self._stack,
        )  # fmt: skip

    def stage(self, block: Block, forest: Forest, outputs: list[int], to: Destination) -> None:
        """Route a block in the trees of `outputs`, and stage the rows whose histograms are wanted."""
        for output in outputs:
            order, segments, gradients = block.order[output], block.segments[output], block.gradients[output]
            if forest.count > forest.outputs:
                self._route(block, order, segments, forest)
            if self.staged_rows + min(block.rows + 3 * len(segments), histograms.GROUP * block.rows) > len(
                self._staged
            ):
                self.flush(forest, to)
            first = self._count
            self._count = histograms.stage(
                order, segments, gradients, to.slot_of_node, block.at, block.entries_at,
                self._staged, first, self._rows, self._pairs, self.totals,
            )  # fmt: skip
            if self._count > first and block.at not in self._blocks_at:
                self._blocks_at.append(block.at)

    @property
    def staged_rows(self) -> int:
        return int(self._staged_ends[self._count - 1]) if self._count else 0

    def flush(self, forest: Forest, to: Destination) -> None:
        """Add the staged rows to the histograms, after which their blocks may be released."""
        self.group_by_node()
        for words, lock in to.panels:
            with lock:
                self.add_words(forest, to.sums, words, to.later)
        with to.sparse_lock:
            self.add_entries(to.sums)
        self.unstage()

    def group_by_node(self) -> None:
        """So that a node's bins are fetched once for the rows of all staged blocks."""
        self._grouped = self._staged[: self._count]
        if len(self._blocks_at) > 1:
            self._grouped = self._grouped.take(self._grouped["slot"].argsort(kind="stable"))

    def add_words(self, forest: Forest, sums: np.ndarray, words: np.ndarray, later: int = 0) -> None:
        if self._count and len(words):
            histograms.add_words(
                sums, self._grouped, self._rows, self._pairs, self._blocks.arena, self._blocks.shape.stride,
                words, forest.bin_map.lane_starts, forest.bin_map.lane_bits, np.array(self._blocks_at), later,
            )  # fmt: skip

    def add_entries(self, sums: np.ndarray, part: int = 0, parts: int = 1) -> None:
        """With `parts`, only those of every so many slots."""
        if self._count and self._has_entries:
            staged = self._grouped if parts == 1 else self._grouped.compress(self._grouped["slot"] % parts == part)
            histograms.add_entries(sums, staged, self._rows, self._pairs, self._blocks.arena)

    def unstage(self) -> None:
        self._count = 0
        self._blocks_at.clear()
