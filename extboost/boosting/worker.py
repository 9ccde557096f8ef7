"""One compute thread's part in a scan: its scratch arrays, and the steps that it takes with a block's rows."""

import math

import numpy as np

from extboost.boosting import fixed_point
from extboost.boosting.blocks import Block, Blocks
from extboost.boosting.fixed_point import Magnitudes, Scale
from extboost.boosting.picking import pick, quota
from extboost.boosting.plan import Begin, Draw, Finish, Place, Start
from extboost.boosting.shape import LEAVES, MARGINS, Shape, segment_room
from extboost.losses.targets import Targets
from extboost.losses.task import Task
from extboost.options.training import DEEPEST
from extboost.store.pages import read_buffer
from extboost.store.sides import decode_side
from extboost.trees import leaves, partition
from extboost.trees.draws import draw
from extboost.trees.forest import Forest
from extboost.trees.records import RowId
from extboost.trees.sieve import SCRATCH_SHAPE, Sieve, sift

_UNWEIGHTED = np.empty(0)


class Worker:
    def __init__(self, blocks: Blocks, task: Task) -> None:
        self._blocks, self._task = blocks, task
        rows, outputs = blocks.shape.stride, blocks.shape.outputs
        self._order, self._spare = np.empty((2, rows), RowId)
        self._leaves, self._planes = np.empty(rows, np.uint32), _aligned_planes()
        self._sides, self._marks = np.zeros((2, rows), np.uint8)
        self._segments = np.empty((segment_room(DEEPEST, rows), 2), np.uint32)
        self._stack = np.empty((len(self._segments) + DEEPEST, 2), np.uint32)
        self._reals = np.empty((3, outputs * rows))  # gradients, hessians and provisional margins

    @staticmethod
    def most_bytes(shape: Shape) -> int:
        """The scratch arrays, and the temporaries of objectives, metrics and draws."""
        a_row = 28 + (66 + 40 * shape.outputs) * (MARGINS in shape.parts) + 8 * shape.outputs * (LEAVES in shape.parts)
        return shape.long_queries.most_bytes(shape.outputs)[1] + shape.stride * a_row + 16_384 * shape.outputs

    def targets(self, block: Block) -> Targets:
        store = self._blocks.store
        side = {name: decode_side(name, block.pages[page], block.rows) for name, page in store.side_pages.items()}
        return Targets(self._task.encode(side.pop("label")), **side)

    def route(self, block: Block, order: np.ndarray, segments: np.ndarray, forest: Forest) -> None:
        partition.route(
            order, segments, forest.nodes, forest.tables, forest.bin_map.features,
            block.words, block.sparse, self._spare, self._sides, self._marks, self._stack,
        )  # fmt: skip

    def _from_root(self, block: Block, output: int, forest: Forest) -> tuple[np.ndarray, np.ndarray]:
        places = self._order[: block.rows], self._segments
        partition.restart(*places, output)
        self.route(block, *places, forest)
        return places

    def _sift(self, block: Block, sieve: Sieve, out: np.ndarray) -> np.ndarray:
        sift(block.words, sieve.planes, sieve.tests, sieve.leaves, self._planes, out)
        return out

    def finish(self, block: Block, step: Finish, sieves: list[Sieve | None]) -> None:
        for output, margins in enumerate(block.margins):
            if step.start is Start.PLACES:
                self.route(block, block.order[output], block.segments[output], step.forest)
                partition.add_leaves(block.order[output], block.segments[output], step.values, margins)
            elif step.start is Start.LEAVES:
                leaves.add_values(margins, block.leaves[output], step.values, margins)
            elif sieve := sieves[output]:
                reached = self._sift(block, sieve, self._leaves[: block.rows])
                leaves.add_values(margins, reached, step.values, margins)
            else:
                partition.add_leaves(*self._from_root(block, output, step.forest), step.values, margins)

    def _derive(self, block: Block, targets: Targets, margins: np.ndarray) -> np.ndarray:
        """(2, outputs, rows) gradients and hessians, without weights."""
        both = self._reals.reshape(-1)[: 2 * margins.size].reshape(2, -1, block.rows)
        if (derived := self._blocks.shape.long_queries.derivatives.get(block.number)) is not None:
            both[:] = derived
        else:
            self._task.objective.gradients(targets, margins, both[0], both[1])
        return both

    def _derive_weighted(self, block: Block, targets: Targets, margins: np.ndarray) -> np.ndarray:
        both = self._derive(block, targets, margins)
        if targets.weight is not None:
            both *= targets.weight
        return both

    def begin(self, block: Block, step: Begin, targets: Targets, magnitudes: Magnitudes) -> None:
        both, weight = self._derive(block, targets, block.margins), targets.weight
        out, dither = block.gradients[step.scale.is_short], 1 + (step.dither + block.first_row) % 2**31
        _to_fixed_point(both, _UNWEIGHTED if weight is None else weight, step.scale, dither, out, magnitudes)
        for output, (order, segments) in enumerate(zip(block.order, block.segments, strict=True)):
            partition.restart(order, segments, output)
            unused = self._task.objective.rows_unused(targets, output)
            if step.subsample < 1:
                draws = both[0, output]  # no longer needed
                draw(step.keys[output], block.first_row, draws)
                unused = (draws >= step.subsample) | (False if unused is None else unused)
            if unused is not None:
                self._sides[: block.rows] = unused
                partition.put_sampled_first(order, segments, self._sides, self._spare)

    def refit(self, block: Block, forest: Forest, sieves: list[Sieve | None], targets: Targets) -> np.ndarray:
        both, sums = self._derive_weighted(block, targets, block.margins), np.zeros((forest.count, 2))
        for output, reached in enumerate(block.leaves):
            if sieve := sieves[output]:
                self._sift(block, sieve, reached)
            else:
                partition.note_leaves(*self._from_root(block, output, forest), reached)
            leaves.sum_by_leaf(reached, both[0, output], both[1, output], sums.view(complex).ravel())
        return sums

    def provisional_margins(self, block: Block, step: Draw | None) -> np.ndarray:
        if step is None or step.provisional is None:
            return block.margins
        margins = self._reals[2, : block.margins.size].reshape(-1, block.rows)
        for own, reached, out in zip(block.margins, block.leaves, margins, strict=True):
            leaves.add_values(own, reached, step.provisional, out)
        return margins

    def draw(self, block: Block, step: Draw, targets: Targets, magnitudes: Magnitudes) -> tuple[np.ndarray, np.ndarray]:
        """The drawn rows, and their (outputs, 2 * rows) gradients."""
        both = self._derive_weighted(block, targets, self.provisional_margins(block, step))
        rows, weights = pick(both[0], both[1], int(quota(step.share, block.rows)), step.key, block.first_row)
        gradients = np.empty((both.shape[1], 2 * len(rows)), block.gradients[step.scale.is_short].dtype)
        weights *= step.share  # so that penalties weigh on the sample as they do on a uniform one
        # No dither, so that a row drawn twice has one value.
        _to_fixed_point(both.take(rows, axis=2), weights, step.scale, 0, gradients, magnitudes)
        return rows, gradients

    def keep_in_place(self, block: Block, rows: np.ndarray, gradients: np.ndarray) -> None:
        """Put only the drawn rows in the roots."""
        kept = block.gradients[gradients.dtype == np.int16]
        kept.reshape(len(kept), -1, 2)[:, rows] = gradients.reshape(len(kept), -1, 2)
        for output, (order, segments) in enumerate(zip(block.order, block.segments, strict=True)):
            order[: len(rows)], segments[:2] = rows, [[1, len(rows)], [output, len(rows)]]

    def place(self, block: Block, step: Place) -> None:
        for order, segments, gradients, placed in zip(
            block.order, block.segments, block.gradients[self._blocks.is_short], step.placed, strict=True
        ):
            self.route(block, order, segments, step.forest)
            partition.place_rows(order, segments, gradients, placed[block.first_row :])


def _aligned_planes() -> np.ndarray:
    return read_buffer(math.prod(SCRATCH_SHAPE)).view(np.int8).reshape(SCRATCH_SHAPE)


def _to_fixed_point(
    both: np.ndarray, weight: np.ndarray, scale: Scale, dither: int, out: np.ndarray, magnitudes: Magnitudes
) -> None:
    for output, (gradient, hessian) in enumerate(zip(both[0], both[1], strict=True)):
        seen = magnitudes.largest[output], magnitudes.exponents[output]
        magnitudes.sums[output, 0] = fixed_point.weigh(gradient, weight, *seen, 0)
        magnitudes.sums[output, 1] = fixed_point.weigh(hessian, weight, *seen, 1)
        if scale.is_short:
            fixed_point.to_short(gradient, hessian, scale.factors[output], dither, out[output])
        else:
            fixed_point.to_long(gradient, hessian, scale.factors[output], out[output])
