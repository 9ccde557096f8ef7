"""Gradients as whole numbers, so that their sums are exact in any order.

*Long* ones are float32 with a scale that brings the sum of their magnitudes near 2^58, which leaves an average row of
ten million 34 bits. *Short* ones are int16, and a quarter quicker to add up. They serve large tables in which nearly
every row is within 2^10 of the largest, and are rounded up or down at random so that their sums have no bias.
"""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type, assignment"

from dataclasses import dataclass

import numpy as np
from numba import uint64

from extboost.errors import DataError
from extboost.runtime.jit import kernel, summing_kernel

_AIMED_BITS, _LEAST_BITS, _MOST_BITS = 58, 44, 62  # of the sum of long magnitudes
_LEAST_SHORT_ROWS = 2**17  # below this, a split often hangs on a few rows' last bits
_SHORT_ROOM, _SHORT_LIMIT = 1.3, 2**15 - 2  # the largest may grow by this factor before a pass is repeated
_FEW_STEPS = 16
_EVERY = 61  # one row in so many has its exponent counted
_EXPONENTS = 2048


@dataclass(frozen=True)
class Magnitudes:
    """Of some rows' weighted gradients and hessians."""

    sums: np.ndarray  # (outputs, 2)
    largest: np.ndarray  # (outputs, 2)
    exponents: np.ndarray  # (outputs, 2, 2048) uint32: counts of float64 exponents, 0 being that of zero

    @classmethod
    def zero(cls, outputs: int) -> Magnitudes:
        return cls(np.zeros((outputs, 2)), np.zeros((outputs, 2)), np.zeros((outputs, 2, _EXPONENTS), np.uint32))

    def share_below(self, bounds: np.ndarray) -> float:
        """The greatest share of values that are not zero and under their `bounds`, which are powers of two."""
        below = np.arange(1, _EXPONENTS) < np.frexp(bounds)[1][..., None] + 1022
        counts = self.exponents[..., 1:]
        return float((counts.sum(axis=2, where=below) / np.maximum(counts.sum(axis=2), 1)).max())


@dataclass(frozen=True)
class Scale:
    """It is chosen from the round before, and a pass is repeated if its own magnitudes then prove not to suit."""

    factors: np.ndarray  # (outputs, 2) powers of two
    is_short: bool = False

    @classmethod
    def of(cls, magnitudes: Magnitudes, rows: float) -> Scale:
        refuse_overflow(magnitudes.sums)
        if rows > _LEAST_SHORT_ROWS:
            short = _bringing(magnitudes.largest * _SHORT_ROOM, 15)
            if magnitudes.share_below(_FEW_STEPS / short) < 1 / 64:
                return cls(short, is_short=True)
        return cls(_bringing(magnitudes.sums, _AIMED_BITS))

    def suits(self, magnitudes: Magnitudes) -> bool:
        if self.is_short:
            fits = (self.factors * magnitudes.largest <= _SHORT_LIMIT).all()
            return bool(fits) and magnitudes.share_below(_FEW_STEPS / self.factors) < 1 / 16
        scaled = self.factors * magnitudes.sums
        return bool(((magnitudes.sums < 1e-250) | ((scaled >= 2.0**_LEAST_BITS) & (scaled < 2.0**_MOST_BITS))).all())


def refuse_overflow(sums: np.ndarray) -> None:
    if not (np.abs(sums) < 1e150).all():  # a gain is their square
        raise DataError("The gradients overflow. Scale the labels or weights down, or lower --eta.")


def _bringing(values: np.ndarray, bits: int) -> np.ndarray:
    """The powers of two that bring `values` just under 2^bits."""
    return np.ldexp(1.0, np.minimum(bits - np.frexp(values)[1], 1000))


@summing_kernel
def weigh(values: np.ndarray, weight: np.ndarray, largest: np.ndarray, exponents: np.ndarray, which: int) -> float:
    """Multiply `values` by `weight`, unless that is empty, and return the sum of their magnitudes.

    `largest[which]` and `exponents[which]` take them in too.
    """
    for row in range(uint64(len(weight))):
        values[row] *= weight[row]
    total, bits, most = 0.0, values.view(np.int64), largest.view(np.int64)
    greatest = most[which]
    for row in range(uint64(len(values))):
        total += abs(values[row])
        greatest = max(greatest, bits[row] & 0x7FFFFFFFFFFFFFFF)  # as integers, which vectorises
    most[which] = greatest
    for row in range(0, len(values), _EVERY):
        exponents[which, bits[row] >> 52 & 0x7FF] += 1
    return total


@kernel
def to_long(gradient: np.ndarray, hessian: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """Interleave one output's values, scaled and rounded, in float32 `out`."""
    gradient_factor, hessian_factor = factors[0], factors[1]
    for row in range(uint64(len(gradient))):
        out[row + row] = np.rint(gradient[row] * gradient_factor)
        out[row + row + uint64(1)] = np.rint(hessian[row] * hessian_factor)


@kernel
def to_short(gradient: np.ndarray, hessian: np.ndarray, factors: np.ndarray, dither: int, out: np.ndarray) -> None:
    """Interleave them in int16 `out`. They round to nearest, or at random if `dither` is a 32-bit seed above 0."""
    gradient_factor, hessian_factor, pairs = factors[0], factors[1], out.view(np.uint32)
    spread = 2.0**-20 if dither else 0.0
    for row in range(uint64(len(gradient))):
        offset = 0.5 + np.int32(np.int32((row + uint64(dither)) * uint64(0x9E3779B9)) >> 12) * spread
        low = np.int32(np.floor(gradient[row] * gradient_factor + offset))
        high = np.int32(np.floor(hessian[row] * hessian_factor + offset))
        pairs[row] = low & 0xFFFF | high << 16
