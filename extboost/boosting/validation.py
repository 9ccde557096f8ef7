"""Scoring held-out rows after each round, and knowing when to stop."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from extboost.boosting.plan import REPLAYED_A_PASS, Finish, Plan, Scanning, Start
from extboost.boosting.standing import Standing
from extboost.errors import DataError, UsageError, suggestion
from extboost.losses.metrics import Metric, metrics_for
from extboost.losses.task import Task
from extboost.options.training import BoostOptions


def metrics_with(options: BoostOptions, task: Task) -> list[Metric]:
    """Those asked for, and the one to stop by."""
    metrics = metrics_for(options.metric, task)
    watched = (options.stop_metric or metrics[0].name).rpartition(":")[2]
    return metrics if watched in (metric.name for metric in metrics) else metrics + metrics_for([watched], task)


def watched_metric(metrics: list[Metric], stop_metric: str | None, sets: list[str]) -> tuple[str, Metric]:
    """The set and the metric that decide the best round."""
    watched_set, _, watched = (stop_metric or "").rpartition(":")
    if watched_set and watched_set not in sets:
        raise UsageError(f"--stop-metric: there is no validation set {watched_set!r}.{suggestion(watched_set, sets)}")
    return watched_set or "".join(sets[-1:]), next((each for each in metrics if each.name == watched), metrics[-1])


class Validation:
    def __init__(
        self, scans: Mapping[str, Scanning], metrics: list[Metric], intercept: np.ndarray, stop_metric: str | None
    ) -> None:
        self._scans, self._metrics = scans, metrics
        self.history: dict[str, dict[str, list[float]]] = {name: {m.name: [] for m in metrics} for name in scans}
        self.best_round: int | None = None
        self.best_score: float | None = None
        self._watched_set, self._watched = watched_metric(metrics, stop_metric, list(scans))
        for scan in scans.values():
            scan.run(Plan(intercept=intercept))

    def resume(self, finishes: Iterator[Finish], standing: Standing) -> None:
        """Add the earlier rounds to the validation margins, and take over their scores."""
        for some in itertools.batched(finishes if self._scans else (), REPLAYED_A_PASS, strict=False):
            for scan in self._scans.values():
                scan.run(Plan(finishes=some))
        self.history, self.best_round = standing.history, standing.best_round
        if self.best_round is not None:
            self.best_score = self.history[self._watched_set][self._watched.name][self.best_round]

    def score(self, finish: Finish, *, is_first_choice: bool = False) -> None:
        """Add one more round to the validation margins, and score them. The best is never before a first choice."""
        if not self._scans:
            return
        plan = Plan(
            finishes=[dataclasses.replace(finish, start=Start.ROOTS)], measures=[m.partial for m in self._metrics]
        )
        for name, scan in self._scans.items():
            for metric, total in zip(self._metrics, scan.run(plan).measures, strict=True):
                score = metric.finish(total)
                if math.isnan(score):
                    raise DataError(
                        f"{metric.name} is undefined on the validation set {name!r}: it has one class only, "
                        "or no weight. Give it more rows, or choose another --metric."
                    )
                self.history[name][metric.name].append(score)
        scores, sign = self.history[self._watched_set][self._watched.name], 1 if self._watched.higher_is_better else -1
        if is_first_choice or self.best_score is None or sign * scores[-1] > sign * self.best_score:
            self.best_round, self.best_score = len(scores) - 1, scores[-1]

    def latest(self) -> dict[str, dict[str, float]]:
        return {
            name: {metric: scores[-1] for metric, scores in curves.items()} for name, curves in self.history.items()
        }
