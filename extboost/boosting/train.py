"""`extboost.train`: from a store or a source to a model."""

import dataclasses
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from extboost.boosting.allotment import allot
from extboost.boosting.blocks import Blocks, Shape
from extboost.boosting.booster import Booster
from extboost.boosting.inputs import training_store, validation_stores
from extboost.boosting.scan import Scan
from extboost.boosting.validation import Validation
from extboost.losses.metrics import metrics_for
from extboost.losses.task import Task, choose_task
from extboost.model.model import Model
from extboost.model.tree import Tree
from extboost.options.base import keywords_of
from extboost.options.training import TrainOptions, TreeOptions
from extboost.runtime.budget import Budget
from extboost.runtime.files import scratch_folders
from extboost.runtime.progress import log, stage
from extboost.runtime.team import Team
from extboost.store.store import Store
from extboost.trees.bin_map import BinMap
from extboost.trees.export import trees_of, with_own_features
from extboost.trees.pool import HistogramPool


@keywords_of(TrainOptions)
def train(data: Any, options: TrainOptions) -> Model:
    """Train gradient-boosted trees on a store, or on any source, which is first ingested into a scratch store."""
    budget, started = Budget.of(options.memory), time.perf_counter()
    with ExitStack() as held:
        store = training_store(data, options, budget, held)
        task = choose_task(store.label, store.roles, options)
        metrics = metrics_for(options.metric, task)
        valid = validation_stores(store, options, budget, held)
        ingested = time.perf_counter()

        bin_map = BinMap.of(store.bins, store.layout, store.missing_counts)
        scan, *others = _scans([store, *valid.values()], task, bin_map, options, budget, held)
        booster = Booster(scan, task.objective, bin_map, options)
        validation = Validation(dict(zip(valid, others, strict=True)), metrics, booster.intercept)
        rounds = _boost(store, booster, validation, options)
        summary = _summary([scan, *others], len(rounds), time.perf_counter() - ingested)

    if options.early_stopping_rounds and validation.best_round is not None:
        rounds = rounds[: validation.best_round + 1]
    trees, features = with_own_features([tree for trees in rounds for tree in trees], store.bins)
    return Model(
        task=task,
        intercept=booster.intercept,
        features=features,
        trees=trees,
        input_names=tuple(field.name for field in store.bins.fields),
        sparse_width=store.sparse_width,
        roles=store.roles,
        zero_as_missing=store.bins.zero_as_missing,
        parameters=_parameters(options),
        history=validation.history,
        best_round=validation.best_round,
        best_score=validation.best_score,
        summary=summary | {"ingest_seconds": ingested - started},
    )


def _scans(
    stores: list[Store], task: Task, bin_map: BinMap, options: TrainOptions, budget: Budget, held: ExitStack
) -> list[Scan]:
    depths = [options.max_depth] + [0] * (len(stores) - 1)
    shapes = [Shape(store, task.objective.outputs, depth) for store, depth in zip(stores, depths, strict=True)]
    shares = allot(budget, shapes, bin_map, options)
    pool = HistogramPool(bin_map, shares.histograms, shares.spare_histograms)
    blocks = [
        held.enter_context(Blocks(shape, room, depth, lambda: scratch_folders(options.scratch, stores[0].shards)))
        for shape, room, depth in zip(shapes, shares.resident_bytes, shares.queue_depths, strict=True)
    ]
    team = held.enter_context(Team(shares.threads))
    return [Scan(each, task, team, pool) for each in blocks]


def _boost(store: Store, booster: Booster, validation: Validation, options: TrainOptions) -> list[list[Tree]]:
    rounds = []
    with stage("Training", options.rounds, "rounds") as advance:
        for number in range(options.rounds):
            finish = booster.next_round()
            rounds.append(trees_of(finish.forest, store.bins, options.eta))
            validation.score(number, finish)
            advance(1, validation.status())
            patience, best = options.early_stopping_rounds, validation.best_round
            if patience and best is not None and number - best >= patience:
                log.info("Stopped early: nothing has beaten round %d, which the model ends with.", best)
                break
    return rounds


def _parameters(options: TrainOptions) -> dict[str, Any]:
    """The options that shaped the trees. Budgets, threads and paths stay out, so that the file never varies."""
    return {field.name: _plain(getattr(options, field.name)) for field in dataclasses.fields(TreeOptions)}


def _plain(value: Any) -> Any:
    """One spelling for 1, 1.0 and NumPy's kinds of each, so that the command line and Python write the same bytes."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str):
        return value
    return int(value) if value == int(value) else float(value)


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
