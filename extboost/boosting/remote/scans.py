"""The driver's scans. It keeps the trees and the summed histograms, and no rows."""

from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any

import numpy as np

from extboost.boosting.allotment import MODEL_SHARE, Demands, widest_level
from extboost.boosting.fixed_point import Magnitudes
from extboost.boosting.job import Job
from extboost.boosting.plan import Costs, Plan, Reduction
from extboost.boosting.remote import passes
from extboost.boosting.remote.passes import SAMPLE, TRAINING, Sums
from extboost.boosting.scans import Scans
from extboost.boosting.sums import in_order
from extboost.cluster.crew import Crew
from extboost.cluster.messages import FAN_IN, portable
from extboost.options.resources import MIB
from extboost.runtime.budget import Budget
from extboost.runtime.team import Team
from extboost.runtime.threads import thread_count
from extboost.store.remote import parts_of
from extboost.store.view import View
from extboost.trees.pool import HistogramPool
from extboost.trees.splits import SCRATCH_BYTES_A_CODE

_CURVE_BYTES = MIB  # the most that a block's histogram of scores takes


class RemoteScan:
    def __init__(self, number: int, view: View, job: Job, shared: SimpleNamespace) -> None:
        self.view, self.pool, self.team = view, shared.pool, shared.team
        self.sample: Any = None
        self._number, self._objective, self._crew = number, job.task.objective, shared.crew
        self._workers, self._traffic = list(parts_of(view)), shared.traffic

    def run(self, plan: Plan) -> Reduction:
        changes = self._objective.needs_preparing and (plan.begin or plan.draw or plan.refit)
        sent = passes.packed(plan, self._objective if changes else None)
        sums = self._crew.reduce(self._workers, Sums.absorb, passes.run_pass, self._number, sent, bool(self.sample))
        self._traffic["plan_bytes"] += len(sent) * len(self._workers)
        self._traffic["histogram_bytes"] += sums.histograms.nbytes * len(self._workers)
        if plan.build:
            self.pool.sums[plan.build.forest.nodes["slot"][plan.build.nodes]] = sums.histograms
        if self.sample:
            self.sample.overflowed = sums.overflowed
        magnitudes = None
        if sums.magnitudes:
            by_block = np.empty((len(self.view.blocks), self._objective.outputs, 2))
            for numbers, own in sums.magnitudes:
                by_block[numbers] = own
            magnitudes = Magnitudes(by_block.sum(axis=0), sums.largest, sums.exponents)
        return Reduction(in_order(sums.measures), magnitudes, sums.totals)

    def costs(self) -> Costs:
        each = list(self._crew.each(passes.costs_of, dict.fromkeys(self._workers, (self._number,))).values())
        return Costs(
            max(own.passes for own in each),
            sum(own.bytes_read for own in each),
            max(own.waited for own in each),
            sum(own.resident_bytes for own in each),
            sum(own.all_bytes for own in each),
        )


def remote_scans(crew: Crew, views: list[View], job: Job, budget: Budget, held: ExitStack) -> Scans:
    """`views` are the training rows, then the validation sets."""
    options, by_worker = job.options, dict[str, dict[int, Any]]()
    for number, view in enumerate(views):
        for address, part in parts_of(view).items():
            by_worker.setdefault(address, {})[number] = part
    curves = sum(metric.name in ("auc", "aucpr") for metric in job.metrics)
    reserved = curves * _CURVE_BYTES * max((len(view.blocks) for view in views[1:]), default=0)
    received = min(len(by_worker), FAN_IN)
    # A worker holds its own histograms, those on their way out, and those of any workers below it.
    demands = Demands(0, 2 + min(-(-len(by_worker) // FAN_IN) - 1, FAN_IN), reserved // received)

    def set_up(may_gather: bool) -> list[tuple[int, bool]]:
        shared = (job.task, job.bin_map, portable(options), demands, may_gather)
        answers = crew.each(passes.set_up, {address: (parts, *shared) for address, parts in by_worker.items()})
        return list(filter(None, answers.values()))

    answers = set_up(may_gather=True)
    if len({gathers for _, gathers in answers}) > 1:
        answers = set_up(may_gather=False)
    most = min(histograms for histograms, _ in answers)
    pool, threads, model_bytes = _allot(job, budget, Demands(0, 1 + received, reserved), most)
    shared = SimpleNamespace(crew=crew, pool=pool, team=held.enter_context(Team(threads)), traffic=Counter())
    training, *validation = (RemoteScan(number, view, job, shared) for number, view in enumerate(views, TRAINING))
    sample = None
    if answers[0][1]:
        training.sample, sample = SimpleNamespace(overflowed=False), RemoteScan(SAMPLE, views[0], job, shared)
    return Scans(training, validation, sample, model_bytes, lambda: {"workers": len(by_worker), **shared.traffic})


def _allot(job: Job, budget: Budget, demands: Demands, most: int) -> tuple[HistogramPool, int, int]:
    """The driver's histograms, its threads, and its bytes for the model."""
    options, one, threads = job.options, job.bin_map.histogram_bytes, thread_count(job.options.threads)
    proposing = job.outputs * ((options.tree_method, options.proposal) == ("approx", "global"))
    least = budget.for_compiling() + demands.reserved_bytes + (demands.histogram_copies + proposing) * one
    least += threads * SCRATCH_BYTES_A_CODE * job.bin_map.most_codes
    budget.require(least, f"Directing a training on {len(job.bin_map.features):,} features")
    model_bytes = (budget.free() - least) // MODEL_SHARE
    fitting = 1 + (MODEL_SHARE - 1) * model_bytes // (demands.histogram_copies * one)
    capacity = min(widest_level(options, job.outputs, job.store.rows), fitting, most)
    return HistogramPool(job.bin_map, capacity, 0, proposing), threads, model_bytes
