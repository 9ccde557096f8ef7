"""Scoring held-out rows after each round, and knowing when to stop."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from extboost.boosting.plan import Finish, Plan
from extboost.boosting.scan import Scan
from extboost.errors import DataError
from extboost.losses.metrics import Metric


class Validation:
    """Early stopping watches the last metric on the last set, as XGBoost does."""

    def __init__(self, scans: Mapping[str, Scan], metrics: list[Metric], intercept: np.ndarray) -> None:
        self._scans, self._metrics, self._watched = scans, metrics, metrics[-1]
        self.history: dict[str, dict[str, list[float]]] = {name: {m.name: [] for m in metrics} for name in scans}
        self.best_round: int | None = None
        self.best_score: float | None = None
        for scan in scans.values():
            scan.run(Plan(intercept=intercept))

    def score(self, number: int, finish: Finish) -> None:
        if not self._scans:
            return
        plan = Plan(finish=dataclasses.replace(finish, from_roots=True), measures=[m.partial for m in self._metrics])
        for name, scan in self._scans.items():
            for metric, total in zip(self._metrics, scan.run(plan).measures, strict=True):
                score = metric.finish(total)
                if math.isnan(score):
                    raise DataError(
                        f"{metric.name} is undefined on the validation set {name!r}: it has one class only, "
                        "or no weight. Give it more rows, or choose another --metric."
                    )
                self.history[name][metric.name].append(score)
        score, sign = self.history[name][self._watched.name][-1], 1 if self._watched.higher_is_better else -1
        if self.best_score is None or sign * score > sign * self.best_score:
            self.best_round, self.best_score = number, score

    def status(self) -> str:
        return "  ".join(
            f"{name} {metric} {scores[-1]:.6g}"
            for name, curves in self.history.items()
            for metric, scores in curves.items()
        )
