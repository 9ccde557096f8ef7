"""A worker's part in a training: ordinary scans over its own blocks, with sums that can be merged."""

import io
import pickle
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from extboost.boosting import shape
from extboost.boosting.allotment import Demands
from extboost.boosting.fixed_point import Magnitudes
from extboost.boosting.plan import Costs, Plan
from extboost.boosting.scan import Scan
from extboost.boosting.scans import Scans
from extboost.boosting.sums import SumsApart
from extboost.cluster.desk import Desk
from extboost.losses.objective import Objective
from extboost.losses.task import Task
from extboost.options.training import BoostOptions
from extboost.store.remote import view_at
from extboost.trees.bin_map import BinMap

TRAINING, SAMPLE = 0, -1  # the validation sets are numbered from 1
_KEY = "scans"


@dataclass
class Sums:
    """A `Reduction` over some workers' blocks, and their histograms."""

    measures: list[Any]  # by block, as `SumsApart` keeps them
    magnitudes: list[tuple[np.ndarray, np.ndarray]]  # some blocks' numbers, and their sums
    largest: np.ndarray | None
    exponents: np.ndarray | None
    totals: np.ndarray
    histograms: np.ndarray  # of the nodes that were built, in their order
    overflowed: bool

    def absorb(self, other: Sums) -> Sums:
        self.measures += other.measures
        self.magnitudes += other.magnitudes
        if self.largest is not None and other.largest is not None:
            self.largest = np.maximum(self.largest, other.largest)
            self.exponents = np.add(self.exponents, other.exponents)  # type: ignore[arg-type]
        self.totals = self.totals + other.totals
        self.histograms = np.add(self.histograms, other.histograms, out=np.require(self.histograms, requirements="W"))
        self.overflowed |= other.overflowed
        return self


class _PlanPickler(cloudpickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        return "bin map" if isinstance(value, BinMap) else None  # every worker has it


def packed(plan: Plan, objective: Objective | None) -> bytes:
    """With the `objective` if it has changed."""
    _PlanPickler(buffer := io.BytesIO()).dump((plan, objective))
    return buffer.getvalue()


@dataclass
class _Share:
    scans: dict[int, Scan]
    numbers: dict[int, np.ndarray]  # by scan: of its blocks, in the whole view
    bin_map: BinMap
    held: ExitStack


def set_up(
    desk: Desk,
    parts: Mapping[int, tuple[np.ndarray, tuple[Any, ...]]],
    task: Task,
    bin_map: BinMap,
    options: BoostOptions,
    demands: Demands,
    may_gather: bool,
) -> tuple[int, bool] | None:
    """How many histograms it can build at once and whether it holds a sample, if it has training blocks."""
    if earlier := desk.things.pop(_KEY, None):
        earlier.held.close()
        del earlier
    options, held, trains = desk.fitted(options), desk.held.enter_context(ExitStack()), TRAINING in parts
    views = [view_at(desk, *arguments) for _, arguments in parts.values()]
    own = shape.SCORED if not trains else None if may_gather else shape.DRAWN_IN_PLACE
    all_scans: Any = Scans.of(views, task, bin_map, options, desk.budget, held, demands, own)
    scans: dict[int, Scan] = dict(zip(parts, [all_scans.training, *all_scans.validation], strict=True))
    numbers = {number: blocks for number, (blocks, _) in parts.items()}
    for number, scan in scans.items():
        is_unweighted = "weight" not in scan.view.roles
        scan.new_sums = lambda plan, at=numbers[number], even=is_unweighted: SumsApart(at, even and plan.labels_only)  # type: ignore[misc]
    if all_scans.sample:
        scans[SAMPLE] = all_scans.sample
    desk.things[_KEY] = _Share(scans, numbers, bin_map, held)
    return (all_scans.training.pool.capacity, SAMPLE in scans) if trains else None


def run_pass(desk: Desk, number: int, plan_bytes: bytes, gathers: bool) -> Sums:
    share: _Share = desk.things[_KEY]
    scan, unpickler = share.scans[number], pickle.Unpickler(io.BytesIO(plan_bytes))
    unpickler.persistent_load = lambda _: share.bin_map  # type: ignore[method-assign]
    plan, objective = unpickler.load()
    if objective:
        vars(scan.task.objective).update(vars(objective))
    scan.sample = scan.sample if gathers else None
    built = len(plan.build.nodes) if plan.build else 0
    if plan.build:
        plan.build.forest.nodes["slot"][plan.build.nodes] = np.arange(built)
    reduction = scan.run(plan)
    seen: Magnitudes | None = reduction.magnitudes
    return Sums(
        reduction.measures,
        [] if reduction.block_magnitudes is None else [(share.numbers[number], reduction.block_magnitudes)],
        seen.largest if seen else None,
        seen.exponents if seen else None,
        reduction.totals,
        scan.pool.sums[:built],
        bool(scan.sample and scan.sample.overflowed),
    )


def costs_of(desk: Desk, number: int) -> Costs:
    share: _Share = desk.things[_KEY]
    return share.scans[number].costs()
