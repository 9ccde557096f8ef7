"""`extboost.cv`: how well some options do on rows that were held out."""

import dataclasses
import itertools
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from extboost.boosting.checkpoints import Checkpoints
from extboost.boosting.inputs import training_rows
from extboost.boosting.job import Job
from extboost.boosting.site import Site
from extboost.boosting.train import grown
from extboost.boosting.validation import watched_metric
from extboost.folds.folded import Fold
from extboost.folds.group import grouped, scores_by_round
from extboost.model import file
from extboost.model.model import Model
from extboost.options.base import keywords_of
from extboost.options.training import BoostOptions, CvOptions, TrainOptions
from extboost.runtime.budget import Budget
from extboost.runtime.progress import log, stage

_HORIZON_GROWTH = 4


@dataclass(frozen=True)
class CrossValidation:
    """Scores are by metric, and then by round from 0."""

    metric: str  # the one that decides the best round
    best_round: int
    best_score: float  # the mean there
    best_spread: float
    mean: dict[str, list[float]] = field(repr=False)
    spread: dict[str, list[float]] = field(repr=False)  # the standard deviation among the folds
    folds: list[dict[str, list[float]]] = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    model: Model | None = None  # with `refit`


@keywords_of(CvOptions)
def cv(data: Any, options: CvOptions) -> CrossValidation:
    """Cross-validate on a store, or on any source, which is first ingested into a scratch store."""
    budget = Budget.of(options.memory)
    with ExitStack() as held:
        write = None if options.model is None else held.enter_context(file.reserved(Path(options.model)))
        selection = training_rows(data, options, Site(options, budget, held))
        job, started = Job(selection.training, options, None), time.perf_counter()
        watched = watched_metric(job.metrics, options.stop_metric, ["valid"])[1]
        trial = _Trial(job, job.metrics.index(watched), budget)
        scores = trial.scores(
            [Fold(fold + bool(options.forward), bool(options.forward)) for fold in range(options.folds)]
        )
        best, mean, spread = trial.best_round(scores), scores.mean(axis=1), scores.std(axis=1, ddof=1)
        summary: dict[str, Any] = {
            "rows": job.store.rows,
            "rows_left_out": selection.rows_left_out,
            "rounds": len(scores),
        }
        summary |= {key: sum(each[key] for each in trial.summaries) for key in ("passes", "bytes_read")}
        summary["seconds"] = time.perf_counter() - started
        model = _refit(job, best + 1, budget) if options.refit else None
        at_best = mean.item(best, trial.watched), spread.item(best, trial.watched)

        def by_metric(curves: np.ndarray) -> dict[str, list[float]]:
            return {metric.name: curve.tolist() for metric, curve in zip(job.metrics, curves.T, strict=True)}

        if model:
            model.history, model.best_round, model.best_score = {"cv": by_metric(mean)}, best, at_best[0]
        if write and model:
            write(model)
    folds = list(map(by_metric, scores.swapaxes(0, 1)))
    return CrossValidation(watched.name, best, *at_best, by_metric(mean), by_metric(spread), folds, summary, model)


class _Trial:
    """Scores are (rounds, folds, metrics)."""

    def __init__(self, job: Job, watched: int, budget: Budget) -> None:
        self._job, self.watched, self._budget = job, watched, budget
        self.summaries: list[dict[str, Any]] = []

    def best_round(self, scores: np.ndarray) -> int:
        sign = -1 if self._job.metrics[self.watched].higher_is_better else 1
        return int((sign * scores[..., self.watched].mean(axis=1)).argmin())

    def _is_stale(self, scores: np.ndarray) -> bool:
        patience = self._job.options.early_stopping_rounds
        return bool(patience and len(scores) - 1 - self.best_round(scores) >= patience)

    def scores(self, folds: Sequence[Fold]) -> np.ndarray:
        """Only the last group knows the mean, and so when to stop. The others run to a horizon that may prove short."""
        groups, options = grouped(folds, self._job), self._job.options
        horizon = options.early_stopping_rounds if options.early_stopping_rounds and len(groups) > 1 else options.rounds
        while True:
            horizon = min(_HORIZON_GROWTH * horizon, options.rounds)
            scores = np.empty((horizon, 0, len(self._job.metrics)))
            for group in groups:
                scores = self._with_group(scores, group, may_stop=group is groups[-1])
            if self._is_stale(scores):
                log.info("Stopped early: nothing has beaten round %d.", self.best_round(scores))
            if self._is_stale(scores) or horizon == options.rounds:
                return scores

    def _with_group(self, earlier: np.ndarray, group: Sequence[Fold], *, may_stop: bool) -> np.ndarray:
        horizon, done, metrics = earlier.shape
        scores, name = (
            np.hstack([earlier, np.empty((horizon, len(group), metrics))]),
            self._job.metrics[self.watched].name,
        )
        with (
            stage(
                f"Training {len(group)} folds" if len(group) > 1 else f"Training fold {done + 1}", horizon, "rounds"
            ) as advance,
            closing(scores_by_round(group, self._job, self._budget, self.summaries)) as rounds,
        ):
            for number, latest in enumerate(itertools.islice(rounds, horizon)):
                scores[number, done:] = latest
                advance(1, f"{name} {scores[number, :, self.watched].mean():.6g}")
                if may_stop and self._is_stale(scores[: number + 1]):
                    return scores[: number + 1]
        return scores


def _refit(job: Job, rounds: int, budget: Budget) -> Model:
    shared = {each.name: getattr(job.options, each.name) for each in dataclasses.fields(BoostOptions)}
    scoring: dict[str, Any] = {
        "metric": (),
        "early_stopping_rounds": None,
        "stop_metric": None,
        "split_by": None,
        "split_seed": 0,
    }
    options = dataclasses.replace(TrainOptions(**shared | scoring), rounds=rounds)
    return grown(job.repeated(options), {}, Checkpoints(options), budget)
