"""The kernels that need an exponential, in one file with it so that the compile cache sees every edit.

They take (rows,) float64 arrays, or (outputs, rows) for softmax, and fill the last ones. The loops have no branch
and no library call, so LLVM vectorises them, and a row gets the same bits in any lane of a vector or outside one.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from extboost.runtime.jit import helper, kernel

Floats = np.ndarray

_LEAST_HESSIAN = 1e-16
_LOG2_E = 1 / math.log(2)
_LN_2 = math.log(2)
# Adding this rounds to a whole number, and leaves that number plus the exponent bias in the lowest bits.
_ROUNDER = 1.5 * 2.0**52 + 1023


def _multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, in one instruction where the processor has it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = arguments[0].type
        function_type = type(builder.function.ftype)(double, [double] * 3)
        return builder.call(builder.module.declare_intrinsic("llvm.fmuladd", [double], function_type), arguments)

    return types.float64(types.float64, types.float64, types.float64), generate


_fused: Any = intrinsic(_multiply_add)


@helper
def _reduced(x: float) -> tuple[float, float]:
    """2^k and r, at most ln(2) / 2 in size, such that e^x = 2^k e^r, for x clamped to +-700."""
    x = -700.0 if x < -700.0 else x
    x = 700.0 if x > 700.0 else x
    shifted = _fused(x, _LOG2_E, _ROUNDER)
    power = np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
    return power, _fused(shifted - _ROUNDER, -_LN_2, x)


@helper
def _exp(x: float) -> float:
    """e^x to a relative 1e-12, by the Taylor series."""
    power, r = _reduced(x)
    square = r * r
    # Even and odd terms apart: two short chains of dependent instructions instead of one long one.
    even = _fused(_fused(_fused(square, 1 / 3628800, 1 / 40320), square, 1 / 720), square, 1 / 24)
    odd = _fused(_fused(_fused(square, 1 / 362880, 1 / 5040), square, 1 / 120), square, 1 / 6)
    series = _fused(_fused(odd, square, 1.0), r, _fused(_fused(even, square, 0.5), square, 1.0))
    return series * power


@helper
def _both_chances(margin: float) -> tuple[float, float]:
    """The logistic function of `margin` and of `-margin`, each to a relative 1e-8 however small.

    e^r is Pade's (even + odd) / (even - odd), whose division merges with the logistic function's own.
    """
    power, r = _reduced(margin)
    square = r * r
    even, odd_over_r = _fused(square, 1 / 10, 1.0), _fused(square, 1 / 120, 0.5)
    yes, no = _fused(odd_over_r, r, even) * power, _fused(odd_over_r, -r, even)
    scale = 1.0 / (yes + no)
    return yes * scale, no * scale


@helper
def _log1p(x: float) -> float:
    """log(1 + x) to a relative 1e-10 for x in [0, 1], as 2 atanh(x / (2 + x))."""
    s = x / (2.0 + x)
    square = s * s
    series = _fused(_fused(_fused(square, 1 / 19, 1 / 17), square, 1 / 15), square, 1 / 13)
    series = _fused(_fused(_fused(series, square, 1 / 11), square, 1 / 9), square, 1 / 7)
    return 2.0 * s * _fused(_fused(_fused(series, square, 1 / 5), square, 1 / 3), square, 1.0)


@kernel
def exponentials(x: Floats, out: Floats) -> None:
    for row in range(len(x)):
        out[row] = _exp(x[row])


def exp(x: Floats) -> Floats:
    """`np.exp` of a float64 array of any shape, several times as fast, and never infinite or 0."""
    out = np.empty(x.shape)
    exponentials(x.ravel(), out.ravel())
    return out


@kernel
def logistic_gradients(
    label: Floats, margin: Floats, positive_weight: float, gradient: Floats, hessian: Floats
) -> None:
    for row in range(len(label)):
        y = label[row]
        p, q = _both_chances(margin[row])
        weight = positive_weight if y == 1.0 else 1.0
        curvature = p * q
        gradient[row] = _fused(-q, y, _fused(-p, y, p)) * weight  # p - y, without cancellation where p is near 1
        hessian[row] = (curvature if curvature > _LEAST_HESSIAN else _LEAST_HESSIAN) * weight


@kernel
def logistic_losses(label: Floats, margin: Floats, loss: Floats) -> None:
    for row in range(len(label)):
        m = margin[row]
        loss[row] = _log1p(_exp(-abs(m))) + ((m if m > 0.0 else 0.0) - m * label[row])


def softmax(margins: Floats) -> Floats:
    powers = margins - margins.max(axis=0)
    powers = exp(powers)
    # Class by class, because NumPy would sum a lone row pairwise, and so to other bits than a row among many.
    total = np.add.accumulate(powers)[-1] if powers.shape[1] == 1 else powers.sum(axis=0)
    powers /= total
    return powers


@helper
def _start_softmax(margins: Floats, highest: Floats, total: Floats) -> None:
    for row in range(len(total)):
        highest[row] = -np.inf
        total[row] = 0.0
    for k in range(len(margins)):
        for row in range(len(total)):
            highest[row] = margins[k, row] if margins[k, row] > highest[row] else highest[row]


@kernel
def softmax_losses(label: Floats, margins: Floats, total: Floats, shortfall: Floats) -> None:
    """A row's loss is log(total) + shortfall. The label must be a class number."""
    _start_softmax(margins, shortfall, total)
    for k in range(len(margins)):
        for row in range(len(label)):
            total[row] += _exp(margins[k, row] - shortfall[row])
    for row in range(len(label)):
        shortfall[row] -= margins[np.uint64(np.int64(label[row])), row]


@kernel
def softmax_gradients(label: Floats, margins: Floats, spare: Floats, gradient: Floats, hessian: Floats) -> None:
    """The hessian is XGBoost's: the gradient's size. `spare` is (2, rows) scratch."""
    classes, rows = margins.shape
    highest, total = spare[0], spare[1]
    _start_softmax(margins, highest, total)
    for k in range(classes):
        for row in range(rows):
            power = _exp(margins[k, row] - highest[row])
            gradient[k, row] = power
            total[row] += power
    for k in range(classes):
        for row in range(rows):
            p = gradient[k, row] / total[row]
            miss = p - (1.0 if label[row] == k else 0.0)
            gradient[k, row] = miss
            hessian[k, row] = abs(miss) if abs(miss) > _LEAST_HESSIAN else _LEAST_HESSIAN


@kernel
def tweedie_gradients(label: Floats, margin: Floats, power: float, gradient: Floats, hessian: Floats) -> None:
    """A `power` of 1 is the Poisson loss, and 2 the gamma. With XGBoost's hessian, no step exceeds 3 in size."""
    for row in range(len(label)):
        observed = label[row] * _exp((1.0 - power) * margin[row])
        expected = _exp((2.0 - power) * margin[row])
        gradient[row] = expected - observed
        hessian[row] = (power * observed + (3.0 - power) * expected) * (1 / 3)


@kernel
def quantile_gradients(
    label: Floats, margin: Floats, level: float, scale: float, gradient: Floats, hessian: Floats
) -> None:
    """XGBoost's surrogate for the pinball loss: a tanh step of width 0.04 `scale`, with its secant as the hessian."""
    steepness = 25.0 / scale
    for row in range(len(label)):
        x = (margin[row] - label[row]) * steepness
        tanh = 1.0 - 2.0 / (1.0 + _exp(2.0 * x))
        secant = tanh / x if abs(x) > 1e-5 else 1.0
        gradient[row] = 0.5 * scale * (tanh + 1.0 - 2.0 * level)
        hessian[row] = 12.5 * (secant if secant > 3e-4 else 3e-4)
