"""`extboost.train`: from a store or a source to a model."""

import dataclasses
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from extboost.boosting import continuing
from extboost.boosting.checkpoints import Checkpoints
from extboost.boosting.inputs import training_rows, validation_rows
from extboost.boosting.job import Job
from extboost.boosting.run import Run
from extboost.boosting.seen import with_what_was_seen
from extboost.boosting.site import Site
from extboost.boosting.summary import advise, summary_of
from extboost.cluster.messages import WorkerLost
from extboost.model import file
from extboost.model.model import Model
from extboost.options.base import keywords_of
from extboost.options.training import TrainOptions
from extboost.runtime.budget import Budget
from extboost.runtime.progress import log
from extboost.store.remote import ClusterStore
from extboost.store.view import View

_MOST_LOSSES_A_ROUND = 4  # beyond this, the job itself is probably what kills them


@keywords_of(TrainOptions)
def train(data: Any, options: TrainOptions) -> Model:
    """Train gradient-boosted trees on a store, or on any source, which is first ingested into a scratch store."""
    if isinstance(data, ClusterStore) and not options.on_cluster:
        options = dataclasses.replace(options, client=data.cluster.client, scheduler=data.cluster.scheduler)
    with ExitStack() as held:
        write = None if options.model is None else held.enter_context(file.reserved(Path(options.model)))
        checkpoints = Checkpoints(options)
        with checkpoints.guarding():
            model = _despite_losses(data, options, checkpoints)
            if write:
                write(model)
    return model


def _despite_losses(data: Any, options: TrainOptions, checkpoints: Checkpoints) -> Model:
    """When a worker is lost, the blocks are dealt again and the finished rounds replayed, as in resuming."""
    rounds, losses = 0, 0
    while True:
        try:
            return _train(data, options, checkpoints)
        except WorkerLost as lost:
            rounds, losses = checkpoints.rounds, 1 if checkpoints.rounds > rounds else losses + 1
            if losses > _MOST_LOSSES_A_ROUND:
                raise
            log.warning(
                "The worker %s was lost after %s rounds. Its blocks are dealt again.", lost.args[0], f"{rounds:,}"
            )


def _train(data: Any, options: TrainOptions, checkpoints: Checkpoints) -> Model:
    budget, started = Budget.of(options.memory), time.perf_counter()
    initial = continuing.initial_model(options)
    options = continuing.continued(initial, data, options) if initial else options
    with ExitStack() as held:
        site = Site(options, budget, held)
        selection = training_rows(data, options, site)
        job = Job(selection.training, options, initial)
        valid = validation_rows(selection, options, site)
        ingest_seconds = time.perf_counter() - started
        model = grown(job, valid, checkpoints, budget)
    rows = {"rows_left_out": selection.rows_left_out, "rows_held_out": selection.held_out and selection.held_out.rows}
    model.summary = {"rows": job.store.rows, **rows, **(model.summary or {}), "ingest_seconds": ingest_seconds}
    return model


def grown(job: Job, valid: Mapping[str, View], checkpoints: Checkpoints, budget: Budget) -> Model:
    started, curves = time.perf_counter(), [(name, metric.name) for name in valid for metric in job.metrics]
    resumed = checkpoints.begin(job.recipe(valid), job.store.bins, job.outputs, curves, job.last_round)
    with ExitStack() as held:
        run = Run(job, valid, resumed, budget, held)
        with closing(run.rounds()) as standings:
            for standing in standings:
                checkpoints.note(standing)
        summary = summary_of(run.scans, run.rounds_run, time.perf_counter() - started)
        advise(summary, run.scans, job.options)
    model = run.model(summary)
    del run  # its blocks make room for a look at the features
    model.features = with_what_was_seen(model.features, job.store)
    return model
