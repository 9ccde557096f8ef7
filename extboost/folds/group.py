"""Training the folds that share their passes, and scoring them after each round."""

import dataclasses
import math
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from extboost.boosting.allotment import Demands
from extboost.boosting.job import Job
from extboost.boosting.run import booster_for
from extboost.boosting.scans import Scans
from extboost.boosting.summary import summary_of
from extboost.boosting.validation import metrics_with
from extboost.errors import DataError
from extboost.folds.folded import Fold, Folded
from extboost.runtime.budget import Budget
from extboost.store.packing import MOST_BLOCK_MARGINS


def grouped(folds: Sequence[Fold], job: Job) -> list[Sequence[Fold]]:
    """As many together as the least budget has room for. The budget itself has no say, so it never changes a score.

    A gradient-based sample is drawn for all outputs at once, so there each fold is alone.
    """
    fitting = MOST_BLOCK_MARGINS // (int(np.diff(job.store.block_starts).max()) * job.outputs)
    size = 1 if job.options.draws_by_gradient else max(fitting, 1)
    return [folds[start : start + size] for start in range(0, len(folds), size)]


def scores_by_round(
    folds: Sequence[Fold], job: Job, budget: Budget, summaries: list[dict[str, Any]]
) -> Generator[np.ndarray]:
    """(folds, metrics) after each round, until it is closed. It then adds to `summaries`."""
    folded, started, rounds = Folded(job.task, folds), time.perf_counter(), 0
    metrics = [(n, each) for n, task in enumerate(folded.tasks) for each in metrics_with(job.options, task)]
    measures = [partial(folded.measure, number, metric.partial, scored=True) for number, metric in metrics]
    with ExitStack() as held:
        task, options = dataclasses.replace(job.task, objective=folded), dataclasses.replace(job.options, rounds=1)
        scans = Scans.of([job.store], task, job.bin_map, options, budget, held, Demands(len(measures)))
        held.callback(lambda: summaries.append(summary_of(scans, rounds, time.perf_counter() - started)))
        booster = booster_for(job, folded, scans)
        while True:
            booster.next_round(options.eta)
            rounds += 1
            scores = [metric.finish(sums) for (_, metric), sums in zip(metrics, booster.totals(measures), strict=True)]
            for (number, metric), score in zip(metrics, scores, strict=True):
                if math.isnan(score):
                    raise DataError(
                        f"{metric.name} is undefined on {folds[number]}: "
                        "it has one class only, or no weight. Use fewer --folds, or choose another --metric."
                    )
            yield np.reshape(scores, (len(folds), -1))
