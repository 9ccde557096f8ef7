"""What happened in some rows, beside what the model predicted for them."""

import math
from typing import Any

import numpy as np

from extboost.ingestion.chunks import query_starts
from extboost.losses.classification import Softmax
from extboost.losses.custom import Custom
from extboost.losses.objective import weighted_sums
from extboost.losses.ranking import Pairwise
from extboost.losses.robust import Quantile
from extboost.losses.task import Task
from extboost.model.rows import Rows


class Totals:
    """`sums` adds up over rows: the rows, queries, weight and exposure, then the actual and the predicted totals."""

    def __init__(self, task: Task, *, weighted: bool) -> None:
        self._objective, self._weighted = task.objective, weighted
        self.classes = task.classes or () if isinstance(task.objective, Softmax) else ()

    def sums(self, rows: Rows) -> np.ndarray:
        objective, targets = self._objective, rows.targets()
        queries = len(query_starts(rows.query)) if len(rows.query) else 0
        exposure = weighted_sums(rows.exposure, targets)[0] if len(rows.exposure) else math.nan
        sizes = [len(rows.label), queries, rows.weight.sum() if self._weighted else len(rows.label), exposure]
        if isinstance(objective, Pairwise | Custom):  # their scores need not be in the label's units
            return np.array(sizes)
        predicted = objective.inverse_link(rows.margins)
        if isinstance(objective, Quantile):  # quantiles do not add up; what can be checked is how often they hold
            return np.append(sizes, weighted_sums(rows.label <= predicted, targets)[:-1])
        if self.classes:
            actual = np.bincount(rows.label.astype(np.intp), targets.weight, len(self.classes))
        else:
            actual = weighted_sums(rows.label, targets)[:-1]
        return np.concatenate([sizes, actual, weighted_sums(predicted, targets)[:-1]])

    def sizes(self, sums: np.ndarray) -> dict[str, Any]:
        rows, queries, weight, exposure = sums[:4].tolist()
        return {
            "rows": int(rows),
            **({"queries": int(queries)} if queries else {}),
            **({"weight": weight} if self._weighted else {}),
            **({} if math.isnan(exposure) else {"exposure": exposure}),
        }

    def comparison(self, sums: np.ndarray) -> dict[str, Any]:
        """Empty where there is no single total to compare."""
        weight, totals = float(sums[2]), sums[4:].tolist()
        if isinstance(self._objective, Quantile):
            levels = zip(self._objective.levels, totals, strict=True)
            return {f"below_{level}_share": below / weight if weight else math.nan for level, below in levels}
        return _compared(*totals) if totals and not self.classes else {}

    def by_class(self, sums: np.ndarray) -> list[dict[str, Any]]:
        pairs = sums[4:].reshape(2, -1).T.tolist() if self.classes else []
        return [{"class": label, **_compared(*pair)} for label, pair in zip(self.classes, pairs, strict=True)]


def _compared(actual: float, predicted: float) -> dict[str, float]:
    return {"actual": actual, "predicted": predicted, "ratio": actual / predicted + 0.0 if predicted else math.nan}
