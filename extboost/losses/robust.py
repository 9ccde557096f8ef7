"""Losses that outliers sway little: absolute error, quantiles and pseudo-Huber."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from extboost.losses import pointwise
from extboost.losses.objective import LabelTotal, MarginTotal, Objective, means, offsets, weighted_sums
from extboost.losses.targets import Targets
from extboost.options.losses import LossOptions
from extboost.runtime.jit import kernel

_DIGIT_BITS = 13
_SIGN = np.uint64(1 << 63)


@kernel
def _hyperbolic_gradients(
    label: np.ndarray, margin: np.ndarray, slope: float, gradient: np.ndarray, hessian: np.ndarray
) -> None:
    """The pseudo-Huber loss. The hessian is the gradient's secant."""
    for row in range(len(label)):
        residual = margin[row] - label[row]
        scaled = residual / slope
        secant = 1.0 / math.sqrt(1.0 + scaled * scaled)
        gradient[row] = residual * secant
        hessian[row] = secant


def _digit_weights(prefixes: np.ndarray, shift: int, targets: Targets) -> np.ndarray:
    """For each prefix, the weight of each next digit among the labels whose sort key starts with it."""
    bits = (targets.label - offsets(targets)).view(np.uint64)
    keys = np.where(bits >= _SIGN, ~bits, bits | _SIGN) >> shift
    weights = np.empty((len(prefixes), 1 << _DIGIT_BITS))
    for index, prefix in enumerate(prefixes):
        rows = np.flatnonzero(keys >> _DIGIT_BITS == prefix)
        digits = keys[rows].astype(np.intp) & (1 << _DIGIT_BITS) - 1
        weights[index] = np.bincount(digits, None if targets.weight is None else targets.weight[rows], weights.shape[1])
    return weights


def label_quantiles(total: LabelTotal, levels: Sequence[float]) -> np.ndarray:
    """Exact weighted quantiles of label - offset in bounded memory: a radix selection, one digit a pass."""
    prefixes = np.zeros(len(levels), np.uint64)
    shares = np.array(levels, np.float64)  # of the weight under each prefix, how much lies below the quantile
    for shift in range(4 * _DIGIT_BITS, -1, -_DIGIT_BITS):
        for index, weights in enumerate(total(partial(_digit_weights, prefixes, shift))):
            running = means(np.append(0.0, np.repeat(weights.cumsum(), [1] * (len(weights) - 1) + [2])))
            digit = int(np.searchsorted(running, shares[index])) - 1
            shares[index] = (shares[index] - running[digit]) / (running[digit + 1] - running[digit])
            prefixes[index] = int(prefixes[index]) << _DIGIT_BITS | digit
    return np.where(prefixes >= _SIGN, prefixes ^ _SIGN, ~prefixes).view(np.float64)


class PseudoHuber(Objective):
    name = "reg:pseudohubererror"
    default_metric = "mphe"
    own_options = ("huber_slope",)

    def _fit_intercept(self, total: LabelTotal) -> np.ndarray:
        return label_quantiles(total, [0.5])

    def gradients(self, targets: Targets, margins: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        _hyperbolic_gradients(targets.label, margins[0], float(self.options.huber_slope), gradient[0], hessian[0])


class _Smoothed(Objective):
    """A loss with a corner, rounded over a width that follows each round's residuals."""

    needs_preparing = True
    levels: tuple[float, ...] = (0.5,)
    scales: np.ndarray  # (outputs,), from `prepare`

    def _fit_intercept(self, total: LabelTotal) -> np.ndarray:
        return label_quantiles(total, self.levels)

    def prepare(self, total: MarginTotal) -> None:
        roots = means(total(lambda targets, margins: weighted_sums(np.sqrt(np.abs(margins - targets.label)), targets)))
        self.scales = np.maximum(roots**2, 1e-100)  # a perfect fit must not divide by 0


class AbsoluteError(_Smoothed):
    name = "reg:absoluteerror"
    default_metric = "mae"

    def gradients(self, targets: Targets, margins: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        _hyperbolic_gradients(targets.label, margins[0], self.scales[0], gradient[0], hessian[0])


class Quantile(_Smoothed):
    name = "reg:quantileerror"
    default_metric = "pinball"
    own_options = ("quantile_alpha",)

    def __init__(self, options: LossOptions, outputs: int = 1) -> None:
        self.levels = tuple(map(float, options.quantile_alpha)) or self.levels
        super().__init__(options, len(self.levels))

    def gradients(self, targets: Targets, margins: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        for k, level in enumerate(self.levels):
            pointwise.quantile_gradients(targets.label, margins[k], level, self.scales[k], gradient[k], hessian[k])

    def inverse_link(self, margins: np.ndarray) -> np.ndarray:
        return margins if self.outputs == 1 else np.sort(margins, axis=0)  # quantiles must not cross
