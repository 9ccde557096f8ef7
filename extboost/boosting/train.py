"""`extboost.train`: from a store or a source to a model."""

import dataclasses
import time
from contextlib import ExitStack
from numbers import Real
from typing import Any

from extboost.boosting import continuing
from extboost.boosting.allotment import allot
from extboost.boosting.blocks import Blocks, Shape
from extboost.boosting.booster import Booster
from extboost.boosting.inputs import training_store, validation_stores
from extboost.boosting.rounds import boost
from extboost.boosting.scan import Scan
from extboost.boosting.validation import Validation, metrics_with
from extboost.losses.task import Task, choose_task
from extboost.model.model import Model
from extboost.options.base import keywords_of
from extboost.options.training import TrainOptions, TreeOptions
from extboost.runtime.budget import Budget
from extboost.runtime.files import scratch_folders
from extboost.runtime.progress import log
from extboost.runtime.team import Team
from extboost.store.store import Store
from extboost.trees.bin_map import BinMap
from extboost.trees.constraints import Constraints
from extboost.trees.export import with_own_features
from extboost.trees.pool import HistogramPool


@keywords_of(TrainOptions)
def train(data: Any, options: TrainOptions) -> Model:
    """Train gradient-boosted trees on a store, or on any source, which is first ingested into a scratch store."""
    budget, started = Budget.of(options.memory), time.perf_counter()
    initial = continuing.initial_model(options)
    options = continuing.with_loss_of(initial, options).following(initial.reading) if initial else options
    with ExitStack() as held:
        store = training_store(data, options, budget, held)
        task = choose_task(store.label, store.roles, options)
        metrics, outputs = metrics_with(options, task), task.objective.outputs
        constraints = Constraints.of(options, store.bins, store.sparse_width)
        trees = continuing.trees_for(store, task, initial) if initial else []
        valid = validation_stores(store, options, budget, held)
        ingested = time.perf_counter()

        exact = options.tree_method == "exact"
        bin_map = BinMap.of(store.bins, store.layout, store.missing_counts, constraints.monotone, exact=exact)
        scan, *others = _scans([store, *valid.values()], task, bin_map, options, budget, held)
        booster = Booster(scan, task.objective, bin_map, constraints, options, initial.intercept if initial else None)
        task.objective.centre = float(booster.intercept[0])
        validation = Validation(dict(zip(valid, others, strict=True)), metrics, booster.intercept, options.stop_metric)
        first = len(trees) // outputs
        if first:
            booster.replay(continuing.finishes_of(trees, outputs, store, bin_map), first)
            for finish in continuing.finishes_of(trees if valid else [], outputs, store, bin_map):
                validation.score(finish, is_first_choice=True)  # the initial model is never cut short
        trees += boost(booster, validation, store.bins, options, first)
        summary = _summary([scan, *others], len(trees) // outputs - first, time.perf_counter() - ingested)

    if options.early_stopping_rounds and validation.best_round is not None:
        del trees[(validation.best_round + 1) * outputs :]
    trees, features = with_own_features(trees, store.bins)
    if not features:
        log.warning(
            "No tree has a split, so every prediction is the same. If the labels or weights are tiny, scale them up: "
            "a split needs a gain over 1e-6, and a hessian of --min-child-weight on each side."
        )
    return Model(
        task=task,
        intercept=booster.intercept,
        features=features,
        trees=trees,
        input_names=tuple(field.name for field in store.bins.fields),
        sparse_width=store.sparse_width,
        width=store.contents.coding.width,
        reading=store.contents.coding.reading,
        roles=store.roles,
        zero_as_missing=store.bins.zero_as_missing,
        parameters=_parameters(options) | constraints.by_name(store.bins),
        history=validation.history,
        best_round=validation.best_round,
        best_score=validation.best_score,
        summary=summary | {"ingest_seconds": ingested - started},
    )


def _scans(
    stores: list[Store], task: Task, bin_map: BinMap, options: TrainOptions, budget: Budget, held: ExitStack
) -> list[Scan]:
    depths = [options.depth] + [0] * (len(stores) - 1)
    shapes = [Shape(store, task.objective.outputs, depth) for store, depth in zip(stores, depths, strict=True)]
    shares = allot(budget, shapes, bin_map, options)
    pool = HistogramPool(bin_map, shares.histograms, shares.spare_histograms, shares.proposing_histograms)
    blocks = [
        held.enter_context(Blocks(shape, room, depth, lambda: scratch_folders(options.scratch, stores[0].shards)))
        for shape, room, depth in zip(shapes, shares.resident_bytes, shares.queue_depths, strict=True)
    ]
    team = held.enter_context(Team(shares.threads))
    return [Scan(each, task, team, pool) for each in blocks]


def _parameters(options: TrainOptions) -> dict[str, Any]:
    """The options that shaped the trees. Budgets, threads and paths stay out, so that the file never varies."""
    names = [*(field.name for field in dataclasses.fields(TreeOptions)), "max_delta_step"]
    return {name: _plain(getattr(options, name)) for name in names}


def _plain(value: Any) -> Any:
    """One spelling for 1, 1.0 and NumPy's kinds of each, so that the command line and Python write the same bytes."""
    if not isinstance(value, Real):
        return value
    return int(float(value)) if float(value).is_integer() else float(value)


def _summary(scans: list[Scan], rounds: int, seconds: float) -> dict[str, Any]:
    blocks = scans[0].blocks
    return {
        "rows": blocks.store.rows,
        "rounds": rounds,
        "seconds": seconds,
        "passes": scans[0].passes,
        "bytes_read": sum(int(scan.blocks.bytes_read.sum()) for scan in scans),
        "waiting_seconds": sum(scan.waited for scan in scans),
        "resident_share": float(blocks.shape.sizes[blocks.resident].sum() / blocks.shape.sizes.sum()),
    }
