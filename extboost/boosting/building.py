"""How the threads divide the histogram work of one pass."""

import functools
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from extboost.boosting.blocks import Block, Blocks
from extboost.boosting.plan import Build
from extboost.boosting.shape import PAGES
from extboost.boosting.staging import STAGED_ROWS, Destination, Staging
from extboost.boosting.worker import Worker
from extboost.options.resources import MIB
from extboost.runtime.team import Team, even_parts
from extboost.trees import merging
from extboost.trees.histograms import PACKED_ROWS
from extboost.trees.pool import HistogramPool
from extboost.trees.records import NONE

_CACHE_BYTES = 4 * MIB  # what a thread can hope to keep in the last-level cache
_ROWS_A_BIN = 16  # block rows for each bin of a lane and node built, at which fetching the bins stops mattering
_WORDS_A_SHARER = 16
_BYTES_WORTH_A_THREAD = MIB
_WORDS_WORTH_A_THREAD = 50_000
_WORDS_WORTH_A_DRAINED_BIN = 4


class Building:
    """Threads take blocks and add them to private copies of the histograms, which are merged at the end.

    The copies are packed where the gradients are short and the rows many. Where copies are large or do not fit,
    threads share them. Where blocks are too few to go round, threads only stage them, and then divide the columns.
    """

    def __init__(
        self, step: Build, blocks: Blocks, pool: HistogramPool, team: Team, stagings: list[Staging], *, resident: bool
    ) -> None:
        self._step, self._pool, self._team, self._stagings = step, pool, team, stagings
        forest, shape, count, members = step.forest, blocks.shape, len(blocks.shape.rows), len(stagings)
        self._outputs = sorted(set(forest.nodes["output"][step.nodes].tolist()))
        self._slots = forest.nodes["slot"][step.nodes]
        self._by_columns = resident and count < 2 * team.size and team.size > 1
        self._words_a_row = int(shape.sizes[0, PAGES]) // 4 // shape.stride
        self._is_packed = blocks.is_short and not self._by_columns and self._packing_pays(blocks.store.rows)
        copy_bytes = len(step.nodes) * forest.bin_map.histogram_bytes >> self._is_packed
        if self._is_packed:
            self._copies = pool.packed_copies(members, len(step.nodes))
        else:
            # Clearing and merging large copies costs more than locks do, where there are panels enough to go round.
            sharers = max(len(step.words) // _WORDS_A_SHARER, 1) if copy_bytes > 4 * _CACHE_BYTES else 1
            self._copies = pool.copies(self._slots, 1 if self._by_columns else -(-members // sharers))
        self.run_blocks = 1  # how many blocks a thread stages before it sweeps them
        if self._by_columns:
            self.run_blocks = count + 1
        elif copy_bytes > _CACHE_BYTES:
            lane_bins = max(forest.bin_map.most_codes, 256) >> self._is_packed
            wanted = len(step.nodes) // len(self._outputs) * lane_bins * _ROWS_A_BIN // shape.stride
            self.run_blocks = max(min(wanted, 2 * STAGED_ROWS // shape.stride, count // members), 1)
        fits_cache = self.run_blocks * len(step.words) * 4 * shape.stride <= 2 * _CACHE_BYTES
        later = max(blocks.words_between(members * self.run_blocks) - shape.stride, 0) if fits_cache else 0
        self._draining = threading.Lock()
        for staging, destination in zip(stagings, self._divide(members, later), strict=True):
            staging.start(forest, destination)
        wide = self._slots[None] if self._is_packed else self._copies
        self._on_slots(lambda part: merging.clear(pool.sums, wide[:, part].ravel()))

    def _packing_pays(self, rows: int) -> bool:
        copies, rows = len(self._stagings) * len(self._slots), rows * len(self._outputs)
        drained_bins = (copies + rows // PACKED_ROWS) * self._step.forest.bin_map.bins
        return copies <= len(self._pool.packed) and rows * self._words_a_row > _WORDS_WORTH_A_DRAINED_BIN * drained_bins

    def _divide(self, members: int, later: int) -> list[Destination]:
        step, copies, pool = self._step, self._copies, self._pool
        slot_of_node = np.full((len(copies), step.forest.count), NONE, np.int32)
        slot_of_node[:, step.nodes] = copies
        if len(copies) == members:
            free, sums = nullcontext(), pool.packed if self._is_packed else pool.sums
            drains = [functools.partial(self._drain, slots) if self._is_packed else None for slots in slot_of_node]
            return [
                Destination(sums, slots, [(step.words, free)], free, later, drain)
                for slots, drain in zip(slot_of_node, drains, strict=True)
            ]
        sharers = -(-members // len(copies))
        panels = [step.words[part] for part in even_parts(len(step.words), 4 * sharers)]
        locks: list[list[AbstractContextManager]] = [[threading.Lock() for _ in range(len(panels) + 1)] for _ in copies]
        destinations = []
        for member in range(members):
            turn, copy = divmod(member, len(copies))
            locked, first = list(zip(panels, locks[copy], strict=False)), turn * len(panels) // sharers
            own_order = locked[first:] + locked[:first]
            destinations.append(Destination(pool.sums, slot_of_node[copy], own_order, locks[copy][-1], later))
        return destinations

    def _drain(self, slot_of_node: np.ndarray, nodes: np.ndarray) -> None:
        pool, slots = self._pool, self._step.forest.nodes["slot"][nodes]
        with self._draining:
            merging.drain(pool.sums, slots, pool.packed, slot_of_node[nodes][None])

    def _on_slots(self, work: Callable[[slice], None]) -> None:
        parts = self._copies.size * self._step.forest.bin_map.histogram_bytes // _BYTES_WORTH_A_THREAD
        self._team.share(lambda _, part: work(part), even_parts(len(self._slots), min(parts, self._team.size)))

    def stage(self, member: int, worker: Worker, block: Block) -> None:
        """Route a block in the trees being built, and stage its rows."""
        forest = self._step.forest
        for output in self._outputs:
            if forest.count > forest.outputs:
                worker.route(block, block.order[output], block.segments[output], forest)
            self._stagings[member].stage(block, output)

    def flush(self, member: int) -> None:
        if not self._by_columns:
            self._stagings[member].flush()

    def complete(self) -> np.ndarray:
        """Finish the histograms once every block is staged, and return the (nodes, 2) sums of their rows."""
        pool, slots, copies = self._pool, self._slots, self._copies
        if self._by_columns:
            self._sweep_together()
        elif self._is_packed:
            self._on_slots(lambda part: merging.drain(pool.sums, slots[part], pool.packed, copies[:, part].copy()))
        elif len(copies) > 1:
            self._on_slots(lambda part: merging.merge(pool.sums, slots[part], copies[1:, part].copy()))
        loads = [staging.loads.view(np.int64).reshape(len(staging.loads), -1)[:, :2] for staging in self._stagings]
        return sum(loads[1:], loads[0])

    def _sweep_together(self) -> None:
        """Each thread takes some of the word columns, and the sparse entries of some of the nodes."""
        step, stagings = self._step, self._stagings
        parts = sum(staging.rows for staging in stagings) * self._words_a_row // _WORDS_WORTH_A_THREAD
        parts = max(min(parts, self._team.size), 1)

        def sweep(_: int, part: int) -> None:
            words = step.words[part * len(step.words) // parts : (part + 1) * len(step.words) // parts]
            for staging in stagings:
                staging.add_words(words)
                staging.add_entries(part, parts)

        for staging in stagings:
            staging.group_by_node()
        self._team.share(sweep, list(range(parts)))
        for staging in stagings:
            staging.unstage()
