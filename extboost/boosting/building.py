"""How the threads divide the histogram work of one pass."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from extboost.boosting.blocks import PAGES, Block, Blocks
from extboost.boosting.plan import Build
from extboost.boosting.worker import STAGED_ROWS, Destination, Worker
from extboost.options.resources import MIB
from extboost.runtime.team import Team, even_parts
from extboost.trees import histograms
from extboost.trees.pool import HistogramPool
from extboost.trees.records import NONE

_CACHE_BYTES = 4 * MIB  # what a thread can hope to keep in the last-level cache
_ROWS_A_BIN = 16  # block rows for each bin of a lane and node built, at which fetching the bins stops mattering
_WORDS_A_SHARER = 16
_BYTES_WORTH_A_THREAD = MIB
_WORDS_WORTH_A_THREAD = 50_000


class Building:
    """Threads take blocks and add them to private copies of the histograms, which are merged at the end.

    Where the copies are large or do not fit, threads share them. Where blocks are too few to go round, threads only
    stage them, and then divide the columns among themselves.
    """

    def __init__(
        self, step: Build, blocks: Blocks, pool: HistogramPool, team: Team, workers: list[Worker], *, resident: bool
    ) -> None:
        self._step, self._pool, self._team, self._workers = step, pool, team, workers
        forest, shape, count = step.forest, blocks.shape, len(blocks.shape.rows)
        self._outputs = sorted(set(forest.nodes["output"][step.nodes].tolist()))
        self._by_columns = resident and count < 2 * team.size and team.size > 1
        self._words_a_row = int(shape.sizes[0, PAGES]) // 4 // shape.stride
        members = min(team.size, count)
        # Clearing and merging large copies costs more than locks do, where there are panels enough to go round.
        is_large = len(step.nodes) * forest.bin_map.histogram_bytes > 4 * _CACHE_BYTES
        most_copies = -(-members // max(len(step.words) // _WORDS_A_SHARER, 1)) if is_large else members
        self._copies = pool.copies(forest.nodes["slot"][step.nodes], 1 if self._by_columns else most_copies)
        self.run_blocks = 1  # how many blocks a thread stages before it sweeps them
        if self._by_columns:
            self.run_blocks = count + 1
        elif len(step.nodes) * forest.bin_map.histogram_bytes > _CACHE_BYTES:
            lane_bins = max(forest.bin_map.most_codes, 256)
            wanted = len(step.nodes) // len(self._outputs) * lane_bins * _ROWS_A_BIN // shape.stride
            self.run_blocks = max(min(wanted, 2 * STAGED_ROWS // shape.stride, count // members), 1)
        fits_cache = self.run_blocks * len(step.words) * 4 * shape.stride <= 2 * _CACHE_BYTES
        later = blocks.words_between(members * self.run_blocks) - shape.stride if fits_cache else 0
        self._destinations = self._divide(members, later)
        for worker in workers[:members]:
            worker.totals = np.zeros((forest.count, 2), np.int64)
        self._on_slots(lambda part: histograms.clear(pool.sums, self._copies[:, part].ravel()))

    def _divide(self, members: int, later: int) -> list[Destination]:
        step, copies = self._step, self._copies
        slot_of_node = np.full((len(copies), step.forest.count), NONE, np.int32)
        slot_of_node[:, step.nodes] = copies
        if len(copies) == members:
            free = nullcontext()
            return [Destination(self._pool.sums, slots, [(step.words, free)], free, later) for slots in slot_of_node]
        sharers = -(-members // len(copies))
        panels = [step.words[part] for part in even_parts(len(step.words), 4 * sharers)]
        locks: list[list[AbstractContextManager]] = [[threading.Lock() for _ in range(len(panels) + 1)] for _ in copies]
        destinations = []
        for member in range(members):
            turn, copy = divmod(member, len(copies))
            locked, first = list(zip(panels, locks[copy], strict=False)), turn * len(panels) // sharers
            own_order = locked[first:] + locked[:first]
            destinations.append(Destination(self._pool.sums, slot_of_node[copy], own_order, locks[copy][-1], later))
        return destinations

    def _on_slots(self, work: Callable[[slice], None]) -> None:
        parts = self._copies.size * self._step.forest.bin_map.histogram_bytes // _BYTES_WORTH_A_THREAD
        self._team.share(lambda _, part: work(part), even_parts(self._copies.shape[1], min(parts, self._team.size)))

    def stage(self, member: int, block: Block) -> None:
        self._workers[member].stage(block, self._step.forest, self._outputs, self._destinations[member])

    def flush(self, member: int) -> None:
        if not self._by_columns:
            self._workers[member].flush(self._step.forest, self._destinations[member])

    def complete(self) -> np.ndarray:
        """Finish the histograms once every block is staged, and return the sums of the nodes."""
        sums, copies = self._pool.sums, self._copies
        workers = self._workers[: len(self._destinations)]
        if self._by_columns:
            self._sweep_together(workers)
        elif len(copies) > 1:
            self._on_slots(lambda part: histograms.merge(sums, copies[0, part], copies[1:, part].copy()))
        return sum((worker.totals for worker in workers[1:]), workers[0].totals)

    def _sweep_together(self, workers: list[Worker]) -> None:
        """Each thread takes some of the word columns, and the sparse entries of some of the nodes."""
        step, sums = self._step, self._pool.sums
        parts = sum(worker.staged_rows for worker in workers) * self._words_a_row // _WORDS_WORTH_A_THREAD
        parts = max(min(parts, self._team.size), 1)

        def sweep(_: int, part: int) -> None:
            words = step.words[part * len(step.words) // parts : (part + 1) * len(step.words) // parts]
            for worker in workers:
                worker.add_words(step.forest, sums, words)
                worker.add_entries(sums, part, parts)

        for worker in workers:
            worker.group_by_node()
        self._team.share(sweep, list(range(parts)))
        for worker in workers:
            worker.unstage()
