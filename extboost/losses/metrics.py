"""Metrics by name. Each is a sum over blocks, so it needs no memory for rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from extboost.errors import DataError, UsageError, suggestion
from extboost.losses import curves, queries, ranking, row_losses
from extboost.losses.classification import Logistic, Softmax
from extboost.losses.custom import Custom, read_only
from extboost.losses.objective import NOT_NEGATIVE, POSITIVE, PROBABILITY, LabelRange, Objective, weighted_sums
from extboost.losses.targets import Targets
from extboost.losses.task import Task, as_number

Partial = Callable[[Targets, np.ndarray], np.ndarray]
RowLoss = Callable[[Objective, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Metric:
    name: str
    higher_is_better: bool
    partial: Partial  # (targets, margins) -> a float64 array to add up over blocks; safe on any thread
    finish: Callable[[np.ndarray], float]  # from that sum; NaN if the metric is undefined on these rows
    needs_queries: bool = False


@dataclass(frozen=True)
class _Need:
    """What a metric asks of the model, and how to say so."""

    is_met: Callable[[Objective], bool]
    wording: str


@dataclass(frozen=True)
class _Recipe:
    need: _Need
    make: Callable[[str, Objective, str], Metric]  # from the full name, the objective and what follows an @
    takes_setting: bool = False


_ONE_OUTPUT = _Need(lambda objective: objective.outputs == 1, "a model with one output")
_LOG_ODDS = _Need(
    lambda objective: isinstance(objective, Logistic | Custom) and objective.outputs == 1, "a binary classifier"
)
_CLASSES = _Need(
    lambda objective: isinstance(objective, Softmax | Custom) and objective.outputs > 1, "a multiclass model"
)
_VALUES = _Need(lambda objective: not _CLASSES.is_met(objective), "a model that predicts values")


def _mean(total: np.ndarray) -> float:
    return float(total[0] / total[1]) if total[1] > 0 else math.nan


def _refuse_labels(name: str, label: np.ndarray, wrong: np.ndarray, wording: str) -> None:
    if wrong.any():
        raise DataError(
            f"{name} needs labels {wording}, but one is {label[wrong.argmax()]:g}. Choose another --metric."
        )


def _mean_metric(
    loss: RowLoss,
    name: str,
    objective: Objective,
    setting: str = "",
    *,
    labels: LabelRange | None = None,
    finish: Callable[[np.ndarray], float] = _mean,
) -> Metric:
    def sums(targets: Targets, margins: np.ndarray) -> np.ndarray:
        if labels and not (labels is PROBABILITY and objective.name == Logistic.name):
            _refuse_labels(name, targets.label, labels.excludes(targets.label), f"that are {labels.wording}")
        return weighted_sums(loss(objective, targets.label, margins), targets)

    return Metric(name, False, sums, finish)


def _class_metric(loss: RowLoss, name: str, objective: Objective, setting: str) -> Metric:
    last = objective.outputs - 1
    labels = LabelRange(0, last, f"from 0 to {last}")
    return _mean_metric(loss, name, objective, labels=labels)


def _deviance_metric(power: float | None, name: str, objective: Objective, setting: str) -> Metric:
    power = power or (as_number(setting) if setting else objective.options.tweedie_variance_power)
    if power is None or not 1 <= power <= 2:
        raise UsageError(f"The power in {name!r} must be from 1 to 2, as in tweedie-deviance@1.5.")
    labels = POSITIVE if power == 2 else NOT_NEGATIVE
    return _mean_metric(partial(row_losses.deviance, power), name, objective, labels=labels)


def _curve_metric(area: Callable[[np.ndarray], float], name: str, objective: Objective, setting: str) -> Metric:
    def histogram(targets: Targets, margins: np.ndarray) -> np.ndarray:
        _refuse_labels(name, targets.label, (targets.label != 0) & (targets.label != 1), "of two classes, or 0 and 1")
        return curves.score_histogram(targets, margins[0], objective.centre)

    return Metric(name, True, histogram, area)


def _ranking_metric(sums_of: Callable[..., np.ndarray], name: str, objective: Objective, setting: str) -> Metric:
    top = setting.removesuffix("-") if setting else str(2**62)
    if not (top.isdecimal() and 0 < int(top) <= 2**62):
        raise UsageError(f"The cut-off in {name!r} must be a whole number above 0, as in ndcg@10.")
    when_empty = 0.0 if name.endswith("-") else 1.0  # for a query without a relevant row, as in XGBoost
    grades = ranking.GRADES if objective.options.ndcg_exp_gain else NOT_NEGATIVE

    def sums(targets: Targets, margins: np.ndarray) -> np.ndarray:
        if sums_of is queries.map_sums:
            _refuse_labels(name, targets.label, (targets.label != 0) & (targets.label != 1), "that are 0 or 1")
        _refuse_labels(name, targets.label, grades.excludes(targets.label), f"that are {grades.wording}")
        return sums_of(objective, int(top), when_empty, targets, margins)

    return Metric(name, True, sums, _mean, needs_queries=True)


def _custom_metric(function: Callable[[np.ndarray, np.ndarray], Any], objective: Objective) -> Metric:
    name = getattr(function, "__name__", "custom").strip("<>")

    def sums(targets: Targets, margins: np.ndarray) -> np.ndarray:
        values = np.asarray(function(read_only(targets.label), read_only(objective.transform(margins))), np.float64)
        if values.shape != targets.label.shape:
            raise UsageError(
                f"The metric {name} must return one value for each row, not an array of shape {values.shape}. "
                "It sees a block of rows at a time, and extboost takes the weighted mean over all blocks."
            )
        return weighted_sums(values, targets)

    return Metric(name, bool(getattr(function, "higher_is_better", False)), sums, _mean)


_RECIPES = {
    "rmse": _Recipe(_ONE_OUTPUT, partial(_mean_metric, row_losses.squared, finish=lambda sums: math.sqrt(_mean(sums)))),
    "mae": _Recipe(_ONE_OUTPUT, partial(_mean_metric, row_losses.absolute)),
    "mape": _Recipe(_ONE_OUTPUT, partial(_mean_metric, row_losses.relative)),
    "mphe": _Recipe(_ONE_OUTPUT, partial(_mean_metric, row_losses.pseudo_huber)),
    "pinball": _Recipe(_VALUES, partial(_mean_metric, row_losses.pinball)),
    "poisson-deviance": _Recipe(_ONE_OUTPUT, partial(_deviance_metric, 1.0)),
    "gamma-deviance": _Recipe(_ONE_OUTPUT, partial(_deviance_metric, 2.0)),
    "tweedie-deviance": _Recipe(_ONE_OUTPUT, partial(_deviance_metric, None), takes_setting=True),
    "logloss": _Recipe(_LOG_ODDS, partial(_mean_metric, row_losses.logistic, labels=PROBABILITY)),
    "error": _Recipe(_LOG_ODDS, partial(_mean_metric, row_losses.wrong_side, labels=PROBABILITY)),
    "auc": _Recipe(_LOG_ODDS, partial(_curve_metric, curves.roc_area)),
    "aucpr": _Recipe(_LOG_ODDS, partial(_curve_metric, curves.average_precision)),
    "mlogloss": _Recipe(_CLASSES, partial(_class_metric, row_losses.cross_entropy)),
    "merror": _Recipe(_CLASSES, partial(_class_metric, row_losses.wrong_class)),
    "ndcg": _Recipe(_ONE_OUTPUT, partial(_ranking_metric, queries.ndcg_sums), takes_setting=True),
    "map": _Recipe(_ONE_OUTPUT, partial(_ranking_metric, queries.map_sums), takes_setting=True),
}
_RECIPES["quantile"] = _RECIPES["pinball"]  # XGBoost's name for it


def _named_metric(name: str, objective: Objective) -> Metric:
    family, at, setting = str(name).partition("@")
    suitable = ", ".join(known for known, recipe in _RECIPES.items() if recipe.need.is_met(objective))
    recipe = _RECIPES.get(family)
    if recipe is None or (at and not (setting and recipe.takes_setting)):
        raise UsageError(f"There is no metric {name!r}.{suggestion(family, _RECIPES) or f' Choose from {suitable}.'}")
    if not recipe.need.is_met(objective):
        raise UsageError(f"{name} needs {recipe.need.wording}, not {objective.name}. Choose from {suitable}.")
    return recipe.make(name, objective, setting)


def metrics_for(
    requested: Sequence[str | Callable[..., Any]], task: Task, *, has_queries: bool = False
) -> list[Metric]:
    """The metrics asked for, by name or as functions, or else the objective's own."""
    objective = task.objective
    metrics = [
        _custom_metric(asked, objective) if callable(asked) else _named_metric(asked, objective)
        for asked in dict.fromkeys(requested or [objective.default_metric])
    ]
    if len({metric.name for metric in metrics}) < len(metrics):
        raise UsageError("Two metrics have the same name. Give each function its own __name__.")
    for metric in metrics:
        if metric.needs_queries and not (has_queries or task.has_queries):
            raise UsageError(f"{metric.name} needs the query of each row. Name its column with --group.")
    return metrics
