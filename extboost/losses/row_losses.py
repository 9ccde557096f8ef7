"""The loss of each row, for metrics that are a weighted mean. All take the objective, the labels and the margins."""

import numpy as np

from extboost.losses import pointwise
from extboost.losses.objective import Objective
from extboost.losses.regression import Tweedie
from extboost.losses.robust import Quantile

Floats = np.ndarray
_EPSILON = float(np.finfo(np.float64).eps)


def _residual(objective: Objective, label: Floats, margins: Floats) -> Floats:
    return objective.inverse_link(margins)[0] - label


def squared(objective: Objective, label: Floats, margins: Floats) -> Floats:
    residual = _residual(objective, label, margins)
    return np.square(residual, out=residual)


def absolute(objective: Objective, label: Floats, margins: Floats) -> Floats:
    residual = _residual(objective, label, margins)
    return np.abs(residual, out=residual)


def relative(objective: Objective, label: Floats, margins: Floats) -> Floats:
    return absolute(objective, label, margins) / np.maximum(np.abs(label), _EPSILON)


def pseudo_huber(objective: Objective, label: Floats, margins: Floats) -> Floats:
    slope = objective.options.huber_slope
    return slope**2 * (np.sqrt(1 + squared(objective, label, margins) / slope**2) - 1)


def pinball(objective: Objective, label: Floats, margins: Floats) -> Floats:
    levels = np.array(objective.levels if isinstance(objective, Quantile) else [0.5])[:, None]
    excess = objective.inverse_link(margins) - label
    return (np.maximum(excess, 0) - levels * excess).mean(axis=0)


def logistic(objective: Objective, label: Floats, margins: Floats) -> Floats:
    loss = np.empty(len(label))
    pointwise.logistic_losses(label, margins[0], loss)
    return loss


def wrong_side(objective: Objective, label: Floats, margins: Floats) -> Floats:
    return np.abs(label - (margins[0] > 0))


def cross_entropy(objective: Objective, label: Floats, margins: Floats) -> Floats:
    total, shortfall = np.empty((2, len(label)))
    pointwise.softmax_losses(label, margins, total, shortfall)
    return np.add(np.log(total, out=total), shortfall, out=total)


def wrong_class(objective: Objective, label: Floats, margins: Floats) -> Floats:
    highest, is_right, settled = margins.max(axis=0), np.zeros(len(label), bool), np.zeros(len(label), bool)
    for k, own in enumerate(margins):  # the first of the highest wins; argmax across rows is several times slower
        wins = (own == highest) & ~settled
        is_right |= wins & (label == k)
        settled |= wins
    return ~is_right


def deviance(power: float, objective: Objective, label: Floats, margins: Floats) -> Floats:
    """Tweedie's, of which power 1 is Poisson's and 2 gamma's. A prediction below 0 counts as just above it."""
    if isinstance(objective, Tweedie):
        log_mean = margins[0]
    else:
        log_mean = np.log(np.maximum(objective.inverse_link(margins)[0], _EPSILON))
    log_label = np.log(np.maximum(label, 1e-300))
    if power == 1:
        return 2 * (label * (log_label - log_mean - 1) + pointwise.exp(log_mean))
    if power == 2:
        return 2 * (log_mean - log_label + label * pointwise.exp(-log_mean) - 1)
    low, high = 1 - power, 2 - power
    saturated = np.where(label > 0, pointwise.exp(high * log_label), 0) / (low * high)
    return 2 * (saturated - label * pointwise.exp(low * log_mean) / low + pointwise.exp(high * log_mean) / high)
