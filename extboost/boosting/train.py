"""`extboost.train`: from a store or a source to a model."""

import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from extboost.boosting import continuing
from extboost.boosting.checkpoints import Checkpoints
from extboost.boosting.inputs import training_store, validation_stores
from extboost.boosting.job import Job
from extboost.boosting.run import Run
from extboost.boosting.summary import advise, summary_of
from extboost.model import file
from extboost.model.model import Model
from extboost.options.base import keywords_of
from extboost.options.training import TrainOptions
from extboost.runtime.budget import Budget


@keywords_of(TrainOptions)
def train(data: Any, options: TrainOptions) -> Model:
    """Train gradient-boosted trees on a store, or on any source, which is first ingested into a scratch store."""
    with ExitStack() as held:
        write = None if options.model is None else held.enter_context(file.reserved(Path(options.model)))
        checkpoints = Checkpoints(options)
        with checkpoints.guarding():
            model = _train(data, options, checkpoints)
            if write:
                write(model)
    return model


def _train(data: Any, options: TrainOptions, checkpoints: Checkpoints) -> Model:
    budget, started = Budget.of(options.memory), time.perf_counter()
    initial = continuing.initial_model(options)
    options = continuing.with_loss_of(initial, options).following(initial.reading) if initial else options
    with ExitStack() as held:
        job = Job(training_store(data, options, budget, held), options, initial)
        valid = validation_stores(job.store, options, budget, held)
        ingested = time.perf_counter()
        curves = [(name, metric.name) for name in valid for metric in job.metrics]
        resumed = checkpoints.begin(job.recipe(valid), job.store.bins, job.outputs, curves, job.last_round)
        run = Run(job, valid, resumed, budget, held)
        with closing(run.rounds()) as standings:
            for standing in standings:
                checkpoints.note(standing)
        summary = summary_of(run.scans, run.rounds_run, time.perf_counter() - ingested)
        advise(summary, run.scans, options)
    return run.model(summary | {"ingest_seconds": ingested - started})
