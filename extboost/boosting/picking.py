"""Gradient-based sampling within one block: which rows a tree learns from, and how much each stands for."""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type, assignment"

import numpy as np
from numba import uint64

from extboost.runtime.jit import summing_kernel
from extboost.trees.draws import draw

_HESSIAN_SHARE = 1 / 4  # keeps rows with a tiny gradient from standing for a huge hessian
_MOST_CAPPINGS = 24
_WHOLE = 2**30  # a probability of 1


def quota(share: float, rows: np.ndarray | int) -> np.ndarray:
    """How many of a block's rows are drawn. It is fixed, so that each has its place in the sample beforehand."""
    return np.ceil(share * np.asarray(rows)).astype(np.int64)


def pick(
    gradient: np.ndarray, hessian: np.ndarray, count: int, key: np.uint64, first_row: int
) -> tuple[np.ndarray, ...]:
    """`count` ascending rows, drawn in proportion to their (outputs, rows) gradients, and the inverse of that chance.

    A row whose chance would pass 1 is simply taken. The others are laid end to end, and one is drawn from each stretch
    of total chance 1, which spreads the sample evenly. A row that lies across two stretches may be drawn twice.
    """
    scores, draws, rows = np.empty(gradient.shape[1], np.float32), np.empty(count + 1), np.empty(count, np.uint16)
    _score(gradient, hessian, scores)
    draw(key, first_row, draws)
    weights = np.empty(count)
    _pick(scores, draws, rows, weights)
    return rows, weights


@summing_kernel
def _score(gradient: np.ndarray, hessian: np.ndarray, scores: np.ndarray) -> None:
    """sqrt(g^2 + h^2 / 4), each in units of its mean, so that the labels' scale is of no account."""
    gradients, hessians, gradient_sum, hessian_sum = gradient.flat, hessian.flat, 1e-290, 1e-290
    for place in range(uint64(gradient.size)):
        gradient_sum += abs(gradients[place])
        hessian_sum += abs(hessians[place])
    gradient_unit, hessian_unit = len(scores) / gradient_sum, len(scores) * np.sqrt(_HESSIAN_SHARE) / hessian_sum
    for output in range(len(gradient)):
        own_gradient, own_hessian = gradient[output], hessian[output]
        for row in range(uint64(len(scores))):
            first, second = np.float32(own_gradient[row] * gradient_unit), np.float32(own_hessian[row] * hessian_unit)
            scores[row] = (scores[row] if output else np.float32(1e-24)) + first * first + second * second
    for row in range(uint64(len(scores))):
        scores[row] = np.sqrt(scores[row]) if scores[row] < 1e30 else 1  # an overflow is reported by the caller


@summing_kernel
def _pick(scores: np.ndarray, draws: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
    """`scores` are above 0, and are overwritten."""
    cap, certain = np.float32(np.inf), 0
    for _ in range(_MOST_CAPPINGS):
        rest = 0.0
        for row in range(uint64(len(scores))):
            rest += scores[row] if scores[row] < cap else 0.0
        lower, reached = np.float32(rest / (len(rows) - certain)), 0
        for row in range(uint64(len(scores))):
            reached += scores[row] >= lower
        if reached <= certain or reached >= len(rows):
            break
        cap, certain = lower, reached
    # Whole numbers from here on, so that the stretches come out even.
    masses, total, factor = scores.view(np.int32), 0, np.float32(_WHOLE / 2 / lower)
    for row in range(uint64(len(scores))):
        mass = np.int32(min(scores[row] * factor, np.float32(_WHOLE))) + np.int32(1)
        masses[row] = mass = mass if scores[row] < cap else np.int32(0)
        total += mass
    stretch = total / (len(rows) - certain)
    passed, drawn, taken, goal = 0, 0, 0, np.int64(draws[0] * stretch)
    for row in range(uint64(len(scores))):
        passed += masses[row]
        if not masses[row]:
            rows[taken], weights[taken], taken = row, 1.0, taken + 1
        while passed > goal:
            rows[taken], weights[taken], taken, drawn = row, stretch / masses[row], taken + 1, drawn + 1
            last = drawn == len(rows) - certain
            goal = total if last else min(np.int64((drawn + draws[drawn]) * stretch), total - 1)
