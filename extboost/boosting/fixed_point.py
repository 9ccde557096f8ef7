"""Gradients as whole numbers, so that their sums are exact in any order."""

import numpy as np
from numba import uint64

from extboost.errors import DataError
from extboost.runtime.jit import summing_kernel

# A scale brings the sum of magnitudes over all rows near 2^58, which leaves an average row of ten million 34 bits.
# It is chosen from the round before, and a pass is repeated if its own sum then proves to be outside these bounds.
_AIMED_BITS, _LEAST_BITS, _MOST_BITS = 58, 44, 62


@summing_kernel
def to_fixed_point(
    gradient: np.ndarray, hessian: np.ndarray, weight: np.ndarray, scale: np.ndarray, out: np.ndarray
) -> tuple[float, float]:
    """Interleave one output's weighted values, times `scale` and rounded, in float32 `out`; sum their magnitudes."""
    gradient_sum = hessian_sum = 0.0
    gradient_scale, hessian_scale = scale[0], scale[1]
    for row in range(uint64(len(gradient))):
        weighted_gradient, weighted_hessian = gradient[row] * weight[row], hessian[row] * weight[row]
        out[row + row] = np.rint(weighted_gradient * gradient_scale)
        out[row + row + uint64(1)] = np.rint(weighted_hessian * hessian_scale)
        gradient_sum += abs(weighted_gradient)
        hessian_sum += abs(weighted_hessian)
    return gradient_sum, hessian_sum


def scales_for(magnitudes: np.ndarray) -> np.ndarray:
    """Powers of two, for (outputs, 2) sums of magnitudes."""
    if not (magnitudes < 1e150).all():  # a gain is their square
        raise DataError("The gradients overflow. Scale the labels or weights down, or lower --eta.")
    return np.ldexp(1.0, np.minimum(_AIMED_BITS - np.frexp(magnitudes)[1], 1000))


def suits(scales: np.ndarray, magnitudes: np.ndarray) -> bool:
    scaled = scales * magnitudes
    return bool(((magnitudes < 1e-250) | ((scaled >= 2.0**_LEAST_BITS) & (scaled < 2.0**_MOST_BITS))).all())
