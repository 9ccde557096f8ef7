"""The scan: one plan carried out on every block of a store, resident or streamed, by a team of threads."""

import dataclasses
import threading
from collections.abc import Iterator

import numpy as np

from extboost.boosting.blocks import ENTRIES, GRADIENTS, MARGINS, PLACES, Block, Blocks
from extboost.boosting.building import Building
from extboost.boosting.plan import Plan, Reduction
from extboost.boosting.worker import Worker
from extboost.losses.task import Task
from extboost.runtime.team import Team
from extboost.store.stream import Prefetch
from extboost.trees.histograms import index_by_row
from extboost.trees.pool import HistogramPool
from extboost.trees.records import NONE


class Scan:
    def __init__(self, blocks: Blocks, task: Task, team: Team, pool: HistogramPool) -> None:
        self.blocks, self.task, self.team, self.pool = blocks, task, team, pool
        self.workers = [Worker(blocks, task) for _ in range(min(team.size, len(blocks.shape.rows)))]
        self.passes = 0  # over the features
        self.waited = 0.0  # seconds that an average thread spent waiting for the disks

    def run(self, plan: Plan) -> Reduction:
        if plan.begin and self.blocks.shape.long_queries.runs:
            self._run(dataclasses.replace(plan, derives_long_queries=True, begin=None, build=None))
            plan = Plan(begin=plan.begin, build=plan.build)
        return self._run(plan)

    def _run(self, plan: Plan) -> Reduction:
        ready, stream = self.blocks.stream(self._pages(plan), _reads(plan))
        job = _Pass(self, plan, ready, stream)
        with stream:
            self.team.run(job.work, len(self.workers))
        self.passes += bool(plan.build or plan.finishes or plan.place)
        self.waited += stream.waited / len(self.workers)
        return job.reduction()

    def _pages(self, plan: Plan) -> np.ndarray:
        store = self.blocks.store
        pages = np.zeros(store.page_sizes.shape[1], bool)
        features = pages[: store.layout.words + 1]  # NONE indexes the sparse page
        features[NONE] = bool(plan.index)
        for step in (*plan.finishes, plan.build, plan.place):
            if step:
                features[step.forest.split_words()] = True
        if plan.build:
            features[plan.build.words] = True
        pages[len(features) :] = _needs_targets(plan)
        return pages


def _needs_targets(plan: Plan) -> bool:
    return bool(plan.intercept is not None or plan.measures or plan.derives_long_queries or plan.begin)


def _reads(plan: Plan) -> list[int]:
    growing = (plan.build or plan.place) and not plan.begin
    needs = {
        PLACES: growing or not all(step.from_roots for step in plan.finishes),
        GRADIENTS: growing,
        ENTRIES: plan.build and not plan.index,
        MARGINS: plan.intercept is None and not plan.labels_only and (plan.finishes or _needs_targets(plan)),
    }
    return [part for part, needed in needs.items() if needed]


def _writes(plan: Plan) -> list[int]:
    changes = {
        PLACES: plan.begin or plan.build,
        GRADIENTS: plan.begin,
        ENTRIES: plan.index,
        MARGINS: plan.intercept is not None or plan.finishes,
    }
    return [part for part, changed in changes.items() if changed]


class _Pass:
    def __init__(self, scan: Scan, plan: Plan, ready: list[int], stream: Prefetch[Block]) -> None:
        self._scan, self._plan, self._stream = scan, plan, stream
        self._writes, self._needs_targets = _writes(plan), _needs_targets(plan)
        blocks = scan.blocks
        count = len(blocks.shape.rows)
        self._ready, self._is_ready, self._numbers = iter(ready), set(ready), iter(range(count))
        self._magnitudes = np.zeros((count if plan.begin else 0, blocks.shape.outputs, 2))
        self._measures = _OrderedSums()
        self._building = plan.build and Building(
            plan.build, blocks, scan.pool, scan.team, scan.workers, resident=len(ready) == count
        )

    def work(self, member: int) -> None:
        try:
            for block in (
                self._in_order()
                if self._plan.measures or self._plan.derives_long_queries
                else self._as_they_come(member)
            ):
                self._process(member, block)
                if self._scan.team.failed:
                    break
        except BaseException:
            self._stream.stop()  # others may be waiting for a buffer that this thread will never release
            raise

    def _in_order(self) -> Iterator[Block]:
        """So that few measures wait for an earlier block's."""
        for number in self._numbers:
            if number in self._is_ready:
                yield self._scan.blocks.view(number)
            elif taken := self._stream.take(number):
                yield taken[0]
                self._stream.release(taken[1])

    def _as_they_come(self, member: int) -> Iterator[Block]:
        """Streamed blocks first, to keep the disks busy; resident ones fill the gaps."""
        blocks, stream, building = self._scan.blocks, self._stream, self._building
        run_blocks = building.run_blocks if building else 1
        most_held = max(blocks.depth * len(blocks.store.shards) // (2 * len(self._scan.workers)), 1)
        run: list[int | None] = []  # the buffers of the blocks that are staged
        while True:
            taken = stream.take(wait=False)
            number = None if taken else next(self._ready, None)
            if not taken and number is None and not run:
                taken = stream.take()
                if not taken:
                    return
            if taken:
                yield taken[0]
                run.append(taken[1])
            elif number is not None:
                yield blocks.view(number)
                run.append(None)
            held = [buffer for buffer in run if buffer is not None]
            if len(run) >= run_blocks or len(held) >= most_held or (not taken and number is None):
                if building:
                    building.flush(member)
                for buffer in held:
                    stream.release(buffer)
                run.clear()

    def _process(self, member: int, block: Block) -> None:
        plan, worker, long_queries = self._plan, self._scan.workers[member], self._scan.blocks.shape.long_queries
        targets = worker.targets(block) if self._needs_targets else None
        if plan.intercept is not None and targets:
            block.margins[:] = plan.intercept[:, None] + (0.0 if targets.offset is None else targets.offset)
        if plan.index and len(block.sparse):
            index_by_row(block.sparse, plan.index.features, block.rows, block.parts[ENTRIES].view(np.uint32))
        for step in plan.finishes:
            worker.finish(block, step)
        if plan.measures and targets:
            rows = long_queries.whole(block.number, targets, block.margins)
            self._measures.add(block.number, [measure(*rows) for measure in plan.measures] if rows else [])
        if plan.derives_long_queries and targets:
            long_queries.derive(block.number, targets, block.margins, self._scan.task.objective)
        if plan.begin and targets:
            worker.begin(block, plan.begin, targets, self._magnitudes[block.number])
        if self._building:
            self._building.stage(member, block)
        if plan.place:
            worker.place(block, plan.place)
        self._scan.blocks.save(block, self._writes)

    def reduction(self) -> Reduction:
        totals = self._building.complete() if self._building else np.zeros((0, 2), np.int64)
        return Reduction(self._measures.sums, self._magnitudes.sum(axis=0), totals)


class _OrderedSums:
    """Adds each block's arrays in block order, whatever order they arrive in."""

    def __init__(self) -> None:
        self.sums: list[np.ndarray] = []
        self._early: dict[int, list[np.ndarray]] = {}
        self._next = 0
        self._lock = threading.Lock()

    def add(self, number: int, parts: list[np.ndarray]) -> None:
        with self._lock:
            self._early[number] = parts
            while self._next in self._early:
                parts = self._early.pop(self._next)
                self.sums = (
                    [a + b for a, b in zip(self.sums, parts, strict=True)]
                    if self.sums and parts
                    else self.sums or parts
                )
                self._next += 1
