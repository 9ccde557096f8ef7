"""The logistic and softmax losses."""

import math

import numpy as np

from extboost.losses import pointwise
from extboost.losses.objective import PROBABILITY, LabelTotal, Objective, means, offsets, weighted_sums
from extboost.losses.targets import Targets

_LEAST_SHARE = 1e-6  # keeps the intercept finite when a class has no weight
_MOST_NEWTON_STEPS = 60


class Logistic(Objective):
    name = "binary:logistic"
    default_metric = "logloss"
    label_range = PROBABILITY
    own_options = ("scale_pos_weight",)

    def _fit_intercept(self, total: LabelTotal) -> np.ndarray:
        share, offset, offset_size = means(total(_label_and_offset_sums))
        share = min(max(share, _LEAST_SHARE), 1 - _LEAST_SHARE)
        log_odds = math.log(share / (1 - share))
        if offset_size:
            return np.array([self._minimise(total, log_odds - offset)])
        scale = self.options.scale_pos_weight
        return np.array([log_odds if scale == 1 else self._minimise(total, log_odds + math.log(scale))])

    def _minimise(self, total: LabelTotal, intercept: float) -> float:
        reach, previous = 1.0, 0.0
        for _ in range(_MOST_NEWTON_STEPS):
            step = self._newton_step(total, intercept)
            if step * previous < 0:  # overshot, as Newton's method does where the loss is nearly straight
                reach /= 2
            previous = min(max(step, -reach), reach)
            intercept += previous
            if abs(previous) < 1e-7:
                break
        return intercept

    def _newton_step(self, total: LabelTotal, intercept: float) -> float:
        def sums(targets: Targets) -> np.ndarray:
            pair = np.empty((2, len(targets.label)))
            self.gradients(targets, (offsets(targets) + intercept)[None], pair[:1], pair[1:])
            return weighted_sums(pair, targets)

        gradient, hessian = means(total(sums))
        return float(-gradient / hessian)

    def gradients(self, targets: Targets, margins: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        positive_weight = float(self.options.scale_pos_weight)
        pointwise.logistic_gradients(targets.label, margins[0], positive_weight, gradient[0], hessian[0])

    def inverse_link(self, margins: np.ndarray) -> np.ndarray:
        return 1.0 / (1.0 + pointwise.exp(-margins))


def _label_and_offset_sums(targets: Targets) -> np.ndarray:
    offset = offsets(targets)
    return weighted_sums(np.stack([targets.label, offset, np.abs(offset)]), targets)


class LogisticRegression(Logistic):
    """The same loss for labels that are shares, never classes."""

    name = "reg:logistic"
    default_metric = "rmse"


class Softmax(Objective):
    name = "multi:softprob"
    default_metric = "mlogloss"

    def _fit_intercept(self, total: LabelTotal) -> np.ndarray:
        weights = total(
            lambda targets: np.bincount(targets.label.astype(np.intp), targets.weight, self.outputs).astype(np.float64)
        )
        logs = np.log(means(np.append(weights, weights.sum())) + _LEAST_SHARE)
        return logs - logs.mean()

    def gradients(self, targets: Targets, margins: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        pointwise.softmax_gradients(targets.label, margins, np.empty((2, margins.shape[1])), gradient, hessian)

    def inverse_link(self, margins: np.ndarray) -> np.ndarray:
        return pointwise.softmax(margins)
