"""`extboost.train`: from a store or a source to a model."""

import dataclasses
import time
from contextlib import ExitStack
from numbers import Real
from typing import Any

from extboost.boosting import continuing
from extboost.boosting.booster import Booster
from extboost.boosting.inputs import training_store, validation_stores
from extboost.boosting.rounds import boost
from extboost.boosting.sampled_booster import SampledBooster
from extboost.boosting.scans import Scans
from extboost.boosting.validation import Validation, metrics_with
from extboost.losses.task import choose_task
from extboost.model.model import Model
from extboost.options.base import keywords_of
from extboost.options.training import TrainOptions, TreeOptions
from extboost.runtime.budget import Budget
from extboost.runtime.progress import log
from extboost.trees.bin_map import BinMap
from extboost.trees.constraints import Constraints
from extboost.trees.export import with_own_features

_MUCH_WAITING = 0.25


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
        scans = Scans.of([store, *valid.values()], task, bin_map, options, budget, held)
        settings = (task.objective, bin_map, constraints, options, initial.intercept if initial else None)
        if options.draws_by_gradient:
            booster: Booster = SampledBooster(scans.training, scans.sample, *settings)
        else:
            booster = Booster(scans.training, *settings)
        task.objective.centre = float(booster.intercept[0])
        named = dict(zip(valid, scans.validation, strict=True))
        validation = Validation(named, metrics, booster.intercept, options.stop_metric)
        first = len(trees) // outputs
        if first:
            booster.replay(continuing.finishes_of(trees, outputs, store, bin_map), first)
            for finish in continuing.finishes_of(trees if valid else [], outputs, store, bin_map):
                validation.score(finish, is_first_choice=True)  # the initial model is never cut short
        trees += boost(booster, validation, store.bins, options, first)
        summary = _summary(scans, len(trees) // outputs - first, time.perf_counter() - ingested)
        _advise(summary, scans, options)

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


def _parameters(options: TrainOptions) -> dict[str, Any]:
    """The options that shaped the trees. Budgets, threads and paths stay out, so that the file never varies."""
    names = [*(field.name for field in dataclasses.fields(TreeOptions)), "max_delta_step"]
    return {name: _plain(getattr(options, name)) for name in names}


def _plain(value: Any) -> Any:
    """One spelling for 1, 1.0 and NumPy's kinds of each, so that the command line and Python write the same bytes."""
    if not isinstance(value, Real):
        return value
    return int(float(value)) if float(value).is_integer() else float(value)


def _summary(scans: Scans, rounds: int, seconds: float) -> dict[str, Any]:
    blocks, streams = scans.training.blocks, [scans.training, *scans.validation]
    return {
        "rows": blocks.store.rows,
        "rounds": rounds,
        "seconds": seconds,
        "passes": scans.training.passes,
        "bytes_read": sum(sum(scan.blocks.bytes_read) for scan in streams),
        "waiting_seconds": sum(scan.waited for scan in streams),
        "resident_share": float(blocks.shape.sizes[blocks.resident].sum() / blocks.shape.sizes.sum()),
    }


def _advise(summary: dict[str, Any], scans: Scans, options: TrainOptions) -> None:
    """Say what would help a training that streamed its blocks and waited for them."""
    waiting = summary["waiting_seconds"] / summary["seconds"]
    if summary["resident_share"] == 1:
        return
    if options.draws_by_gradient and not scans.training.sample:
        log.warning(
            "The sample did not fit in memory, so each level took a pass. Lower --subsample, or raise --memory."
        )
    elif waiting > _MUCH_WAITING and not options.draws_by_gradient:
        log.warning(
            "Training waited for the disks %.0f%% of the time. --sampling-method gradient_based --subsample 0.1 reads "
            "them once a round instead of %d times. More shard folders or --memory also help.",
            100 * waiting,
            round(summary["passes"] / summary["rounds"]),
        )
