"""The scan: one plan carried out on every block of a store, resident or streamed, by a team of threads."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

from extboost.boosting.blocks import Block, Blocks, Stream
from extboost.boosting.building import Building
from extboost.boosting.fixed_point import Magnitudes
from extboost.boosting.plan import Costs, Plan, Reduction, Start
from extboost.boosting.sample import Sample
from extboost.boosting.shape import ENTRIES, GRADIENTS, LEAVES, MARGINS, PLACES
from extboost.boosting.staging import Staging
from extboost.boosting.sums import OrderedSums
from extboost.boosting.worker import Worker
from extboost.losses.targets import Targets
from extboost.losses.task import Task
from extboost.runtime.team import Team
from extboost.trees.forest import Forest
from extboost.trees.histograms import index_by_row
from extboost.trees.pool import HistogramPool
from extboost.trees.records import NONE
from extboost.trees.sieve import Sieve


class Scan:
    def __init__(self, blocks: Blocks, task: Task, team: Team, pool: HistogramPool) -> None:
        self.blocks, self.task, self.team, self.pool = blocks, task, team, pool
        self.workers = [Worker(blocks, task) for _ in range(min(team.size, len(blocks.shape.rows)))]
        self.stagings = [Staging(blocks) for _ in self.workers if PLACES in blocks.shape.parts]
        self.view = blocks.store
        self.sample: Sample | None = None
        self.new_sums: Callable[[Plan], OrderedSums] = lambda _: OrderedSums()
        self.passes, self.waited = 0, 0.0

    def costs(self) -> Costs:
        blocks, sizes = self.blocks, self.blocks.shape.sizes
        return Costs(self.passes, blocks.bytes_read, self.waited, int(sizes[blocks.resident].sum()), int(sizes.sum()))

    def run(self, plan: Plan) -> Reduction:
        if self.blocks.shape.long_queries.runs and (plan.begin or plan.refit or plan.draw):
            return self._run_with_long_queries(plan)
        return self._run(plan)

    def _run_with_long_queries(self, plan: Plan) -> Reduction:
        """Each use of their gradients needs a scan before it."""
        if plan.refit and plan.draw:
            refitted = self.run(dataclasses.replace(plan, draw=None))
            return dataclasses.replace(self.run(Plan(draw=plan.draw)), measures=refitted.measures)
        self._run(dataclasses.replace(plan, derives_long_queries=True, begin=None, refit=None, build=None))
        return self._run(Plan(refit=plan.refit, draw=plan.draw, begin=plan.begin, build=plan.build))

    def _run(self, plan: Plan) -> Reduction:
        draws = bool(plan.draw and not plan.derives_long_queries)
        sample = self.sample if draws else None
        if step := plan.begin or plan.draw:
            (sample or self).blocks.is_short = step.scale.is_short
        writes = _writes(plan, draws_in_place=draws and not sample)
        ready, stream = self.blocks.stream(lambda: (self._pages(plan, gathers=bool(sample)), _reads(plan)), writes)
        job = _Pass(self, plan, writes, ready, stream)
        with stream:
            self.team.run(job.work, len(self.workers))
        if sample:
            sample.seal(self.team)
        self.passes += bool(_routed(plan) or sample)
        self.waited += stream.waited / len(self.workers)
        return job.reduction()

    def _pages(self, plan: Plan, *, gathers: bool) -> np.ndarray:
        store = self.blocks.store
        pages = np.full(store.page_sizes.shape[1], gathers)
        features = pages[: store.layout.words + 1]  # NONE indexes the sparse page
        features[NONE] |= bool(plan.index)
        for forest in _routed(plan):
            features[forest.split_words()] = True
        if plan.build:
            features[plan.build.words] = True
        pages[len(features) :] = _needs_targets(plan)
        return pages


def _routed(plan: Plan) -> list[Forest]:
    finishes = [step for step in plan.finishes if step.start is not Start.LEAVES]
    return [step.forest for step in (*finishes, plan.refit, plan.build, plan.place) if step]


def _needs_targets(plan: Plan) -> bool:
    derives = plan.derives_long_queries or plan.begin or plan.refit or plan.draw
    return bool(plan.intercept is not None or plan.measures or derives)


def _reads(plan: Plan) -> list[int]:
    growing, starts = (plan.build or plan.place) and not plan.begin, {step.start for step in plan.finishes}
    needs = {
        PLACES: growing or Start.PLACES in starts,
        GRADIENTS: growing,
        ENTRIES: plan.build and not plan.index,
        MARGINS: plan.intercept is None and not plan.labels_only and (plan.finishes or _needs_targets(plan)),
        LEAVES: Start.LEAVES in starts or (plan.draw and plan.draw.provisional is not None and not plan.refit),
    }
    return [part for part, needed in needs.items() if needed]


def _writes(plan: Plan, *, draws_in_place: bool) -> list[int]:
    changes = {
        PLACES: plan.begin or plan.build or draws_in_place,
        GRADIENTS: plan.begin or draws_in_place,
        ENTRIES: plan.index,
        MARGINS: plan.intercept is not None or plan.finishes,
        LEAVES: plan.refit,
    }
    return [part for part, changed in changes.items() if changed]


class _Pass:
    def __init__(self, scan: Scan, plan: Plan, writes: list[int], ready: list[int], stream: Stream) -> None:
        self._scan, self._plan, self._stream = scan, plan, stream
        self._writes, self._needs_targets = writes, _needs_targets(plan)
        blocks, shape = scan.blocks, scan.blocks.shape
        count = len(shape.rows)
        self._ready, self._is_ready, self._numbers = iter(ready), set(ready), iter(range(count))
        # Each thread counts exponents on its own. Sums are floats, so each block has its own.
        self._magnitudes = [Magnitudes.zero(shape.outputs) for _ in scan.workers if plan.begin or plan.draw]
        self._magnitude_sums = np.zeros((count if self._magnitudes else 0, shape.outputs, 2))
        self._measures = scan.new_sums(plan)
        self._sieves = [self._sieves_of(step.forest) if step.start is Start.ROOTS else [] for step in plan.finishes]
        self._refit_sieves = self._sieves_of(plan.refit.forest) if plan.refit else []
        self._building = plan.build and Building(
            plan.build, blocks, scan.pool, scan.team, scan.stagings, resident=len(ready) == count
        )

    def _sieves_of(self, forest: Forest) -> list[Sieve | None]:
        return [Sieve.of(forest, output, self._scan.blocks.store.rows) for output in range(forest.outputs)]

    def work(self, member: int) -> None:
        try:
            ordered = self._plan.measures or self._plan.refit or self._plan.derives_long_queries
            for block in self._in_order() if ordered else self._as_they_come(member):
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
        plan, worker = self._plan, self._scan.workers[member]
        targets = worker.targets(block) if self._needs_targets else None
        if plan.intercept is not None and targets:
            block.margins[:] = plan.intercept[:, None] + (0.0 if targets.offset is None else targets.offset)
        if plan.index and len(block.sparse):
            index_by_row(block.sparse, plan.index.features, block.rows, block.parts[ENTRIES].view(np.uint32))
        for step, sieves in zip(plan.finishes, self._sieves, strict=True):
            worker.finish(block, step, sieves)
        if targets:
            self._measure(worker, block, targets)
            self._derive(member, block, targets)
        if self._building:
            self._building.stage(member, worker, block)
        if plan.place:
            worker.place(block, plan.place)
        self._scan.blocks.save(block, self._writes)

    def _measure(self, worker: Worker, block: Block, targets: Targets) -> None:
        plan = self._plan
        if plan.measures:
            rows = self._scan.blocks.shape.long_queries.whole(block.number, targets, block.margins)
            self._measures.add(block.number, [measure(*rows) for measure in plan.measures] if rows else [])
        elif plan.refit:
            self._measures.add(block.number, [worker.refit(block, plan.refit.forest, self._refit_sieves, targets)])

    def _derive(self, member: int, block: Block, targets: Targets) -> None:
        plan, scan, worker = self._plan, self._scan, self._scan.workers[member]
        if plan.derives_long_queries:
            margins = worker.provisional_margins(block, plan.draw)
            scan.blocks.shape.long_queries.derive(block.number, targets, margins, scan.task.objective)
        elif self._magnitudes:
            own = self._magnitudes[member]
            magnitudes = Magnitudes(self._magnitude_sums[block.number], own.largest, own.exponents)
            if plan.begin:
                worker.begin(block, plan.begin, targets, magnitudes)
            elif plan.draw:
                keep = scan.sample.gather if scan.sample else worker.keep_in_place
                keep(block, *worker.draw(block, plan.draw, targets, magnitudes))

    def reduction(self) -> Reduction:
        totals = self._building.complete() if self._building else np.zeros((0, 2), np.int64)
        if not self._magnitudes:
            return Reduction(self._measures.sums, None, totals)
        largest = np.max([own.largest for own in self._magnitudes], axis=0)
        exponents = np.sum([own.exponents for own in self._magnitudes], axis=0)
        magnitudes = Magnitudes(self._magnitude_sums.sum(axis=0), largest, exponents)
        return Reduction(self._measures.sums, magnitudes, totals, self._magnitude_sums)
