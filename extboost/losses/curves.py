"""Areas under the ROC and precision-recall curves, from a histogram of scores that has a fixed size.

Bins are cut from the bits of score - centre, so they are 0.4% of that distance wide however small it is. Each keeps,
for each class, the weight, its square, and two moments of the position inside it. Those order the rows that share
a bin: exactly when each class has one score there, as with ties or few rows, and closely otherwise.
"""

import math

import numpy as np

from extboost.losses.targets import Targets
from extboost.runtime.jit import kernel

_POSITION_BITS = 44  # of a float64's 52 fraction bits; the other 8 make 256 bins an octave
_SIDE = 32 * 256  # bins on each side of the centre
_NEAREST = 2.0**-24  # added to distances, which makes the bins even below it; they end at 2^32 times this
_FIRST_BIN = int(np.float64(_NEAREST).view(np.int64)) >> _POSITION_BITS
_TIED = 1e-12  # a variance of positions that rounding alone can cause


@kernel
def _add_scores(label: np.ndarray, weight: np.ndarray, score: np.ndarray, centre: float, bins: np.ndarray) -> None:
    """Add rows to `bins`: (2 * _SIDE, negative and positive, 4 sums). An empty `weight` means 1."""
    for row in range(len(label)):
        distance = abs(score[row] - centre) + _NEAREST
        if not distance < 128.0:  # the last octave takes all the rest, still in order
            distance = 256.0 - 127.0 / (1.0 + math.log(distance / 128.0)) if distance < 1e300 else 255.9
        bits = np.float64(distance).view(np.int64)
        step = (bits >> _POSITION_BITS) - _FIRST_BIN
        position = (bits & (1 << _POSITION_BITS) - 1) * 2.0**-_POSITION_BITS
        above = score[row] >= centre
        index = np.uint64(_SIDE + step if above else _SIDE - 1 - step)
        position = position if above else 1.0 - position
        side = np.uint64(label[row] > 0.5)
        w = weight[row] if len(weight) else 1.0
        bins[index, side, 0] += w
        bins[index, side, 1] += w * position
        bins[index, side, 2] += w * position * position
        bins[index, side, 3] += w * w


def score_histogram(targets: Targets, score: np.ndarray, centre: float) -> np.ndarray:
    bins = np.zeros((2 * _SIDE, 2, 4))
    _add_scores(targets.label, np.empty(0) if targets.weight is None else targets.weight, score, centre, bins)
    return bins.ravel()


def _occupied_bins(histogram: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """By ascending score: the classes' weights (2, bins), then three figures for the order inside each bin.

    Those are the share of pairs that are in order; the weight of positives that score below a typical positive;
    and whether all rows tie.
    """
    bins = histogram.reshape(-1, 2, 4)
    weight, first, second, squares = bins[bins[:, 0, 0] + bins[:, 1, 0] > 0].T
    divisor = np.where(weight > 0, weight, 1.0)
    mean = first / divisor
    variance = np.maximum(second / divisor - mean**2, 0)
    gap, spread = mean[1] - mean[0], variance.sum(axis=0)
    # The slope is exact for two nearly even spreads over the bin.
    in_order = np.clip(0.5 + gap / np.sqrt(6 * (spread + _TIED)), 0, 1)
    lower = np.where(variance[1] < _TIED, 0, (weight[1] - squares[1] / divisor[1]) / 2)
    return weight, in_order, lower, spread + gap**2 < _TIED


def roc_area(histogram: np.ndarray) -> float:
    (negative, positive), in_order, _, _ = _occupied_bins(histogram)
    pairs = negative.sum() * positive.sum()
    beaten = negative.cumsum() - negative * (1 - in_order)
    return float((positive * beaten).sum() / pairs) if pairs else math.nan


def average_precision(histogram: np.ndarray) -> float:
    (negative, positive), in_order, lower, all_tie = _occupied_bins(histogram)
    # What scores at least as high as a typical positive of each bin.
    hits = positive[::-1].cumsum()[::-1] - lower
    misses = negative[::-1].cumsum()[::-1] - negative * np.where(all_tie, 0, in_order)
    some = positive > 0
    return float(np.average(hits[some] / (hits + misses)[some], weights=positive[some])) if some.any() else math.nan
