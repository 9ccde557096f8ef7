"""Ordering the rows within each query of a block, and the ranking metrics."""

import math
from functools import lru_cache

import numpy as np

from extboost.errors import UsageError
from extboost.losses import pointwise
from extboost.losses.objective import Objective
from extboost.losses.targets import Targets
from extboost.runtime.jit import helper, kernel

Array = np.ndarray
_RUN = 128  # rows sorted by counting, before merging starts
_MOST_INSERTED = 64  # for a longer top, sorting first is quicker than inserting


def starts_of(targets: Targets) -> Array:
    if targets.query_starts is None:
        raise UsageError("Ranking needs the query of each row. Name its column with --group.")
    return np.array(targets.query_starts, np.int64)


def gains_of(label: Array, exponential: bool) -> Array:
    if not exponential:
        return label.copy()
    gains = label * math.log(2)
    return np.subtract(pointwise.exp(gains), 1, out=gains)


def discounts_for(starts: Array) -> Array:
    """DCG's discount by rank, for the longest query at least."""
    return _discounts(1 << int(np.diff(starts).max(initial=1)).bit_length())


@lru_cache(maxsize=4)
def _discounts(length: int) -> Array:
    return 1 / np.log2(np.arange(length) + 2)


@kernel
def _order_queries(score: Array, starts: Array, order: Array, spare: Array) -> None:
    """Fill `order` with each query's rows by descending score, ties in row order: a merge sort without branches.

    No score may be NaN.
    """
    for query in range(len(starts) - 1):
        first, end = starts[query], starts[query + 1]
        for row in range(first, end):
            spare[row] = 0
        for low in range(first, end, _RUN):
            for row in range(low, min(low + _RUN, end)):
                rank, own = low, score[row]
                for other in range(np.uint64(low), np.uint64(min(low + _RUN, end))):
                    rank += score[other] > own
                order[rank + spare[rank]] = row  # after the earlier rows of the same score
                spare[rank] += 1
        run = _RUN
        while run < end - first:
            for row in range(first, end):
                spare[row] = order[row]
            for low in range(first, end - run, 2 * run):
                _merge(score, spare, low, low + run, min(low + 2 * run, end), order)
            run *= 2


@helper
def _merge(score: Array, runs: Array, low: int, middle: int, high: int, order: Array) -> None:
    left, right = low, middle
    for at in range(low, high):
        one, other = runs[np.uint64(left)], runs[np.uint64(min(right, high - 1))]
        from_right = (left == middle) | (right < high) & (score[np.uint64(other)] > score[np.uint64(one)])
        order[np.uint64(at)] = other if from_right else one
        left, right = left + 1 - from_right, right + from_right


def order_by(score: Array, starts: Array) -> Array:
    order = np.empty(len(score), np.int64)
    _order_queries(np.fmax(score, -np.inf), starts, order, np.empty_like(order))
    return order


@helper
def _gather_top(score: Array, gain: Array, first: int, end: int, top: int, ties: Array) -> int:
    """Put a query's `top` distinct scores, descending, in `ties`: score, rows, sum of gains. Returns how many."""
    held = 0
    for row in range(np.uint64(first), np.uint64(end)):
        if held == top and score[row] < ties[held - 1, 0]:
            continue
        at = held
        while at and ties[np.uint64(at - 1), 0] <= score[row]:
            at -= 1
        if at < held and ties[at, 0] == score[row]:
            ties[at, 1] += 1.0
            ties[at, 2] += gain[row]
        elif at < top:
            held = min(held + 1, top)
            for moved in range(held - 1, at, -1):
                for column in range(3):
                    ties[np.uint64(moved), column] = ties[np.uint64(moved - 1), column]
            ties[at, 0], ties[at, 1], ties[at, 2] = score[row], 1.0, gain[row]
    return held


@kernel
def _add_tops(score: Array, gain: Array, starts: Array, top: int, discounts: Array, ties: Array, sums: Array) -> None:
    """Add each query's DCG and sum of precisions to `sums` (2, queries). `ties` is (top, 3) scratch.

    Rows with equal scores share their gains, so the order of the input cannot flatter a model.
    """
    for query in range(len(starts) - 1):
        rank, hits = 0, 0.0
        for tie in range(_gather_top(score, gain, starts[query], starts[query + 1], top, ties)):
            rows, share = min(int(ties[tie, 1]), top - rank), ties[tie, 2] / ties[tie, 1]
            for each in range(rank, rank + rows):
                sums[0, query] += share * discounts[each]
            rank, hits = rank + rows, hits + share * rows
            sums[1, query] += share * rows * hits / rank


def top_sums(score: Array, gain: Array, starts: Array, top: int) -> Array:
    """(2, queries): the DCG and the sum of precisions of the `top` rows by score."""
    discounts = discounts_for(starts)
    top = min(top, len(discounts))
    if top > _MOST_INSERTED:
        order = order_by(score, starts)
        score, gain = score.take(order), gain.take(order)
    sums = np.zeros((2, len(starts) - 1))
    _add_tops(score, gain, starts, top, discounts, np.empty((top, 3)), sums)
    return sums


def _weighted(achieved: Array, possible: Array, when_empty: float, targets: Targets, starts: Array) -> Array:
    """A query weighs the mean of its rows' weights."""
    scores = np.divide(achieved, possible, out=np.full(len(achieved), when_empty), where=possible > 0)
    weights = 1.0 if targets.weight is None else np.add.reduceat(targets.weight, starts[:-1]) / np.diff(starts)
    return np.array([(scores * weights).sum(), np.broadcast_to(weights, scores.shape).sum()])


def ndcg_sums(objective: Objective, top: int, when_empty: float, targets: Targets, margins: Array) -> Array:
    starts, gains = starts_of(targets), gains_of(targets.label, objective.options.ndcg_exp_gain)
    achieved, possible = (top_sums(score, gains, starts, top)[0] for score in (margins[0], gains))
    return _weighted(achieved, possible, when_empty, targets, starts)


def map_sums(objective: Objective, top: int, when_empty: float, targets: Targets, margins: Array) -> Array:
    starts = starts_of(targets)
    possible = np.minimum(np.add.reduceat(targets.label, starts[:-1]), top)
    return _weighted(top_sums(margins[0], targets.label, starts, top)[1], possible, when_empty, targets, starts)
