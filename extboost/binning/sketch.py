"""A mergeable weighted quantile sketch of one column or of many, after Manku, Rajagopalan and Lindsay (1998).

Rows arrive in fixed ranges, each as a summary thinned to about `size` points. A sketch holds at most `SLOTS`
summaries, and makes room by merging and thinning those that have been thinned least often. Thinning moves a rank by
at most 1 / (2 size) of the weight thinned, so with `depth` thinnings on the longest path,

    |estimated weight below x - true weight below x| <= depth / (2 size) x total weight.

n ranges need the least depth with C(SLOTS + depth - 1, SLOTS) >= n: of ranges of 65,536 rows, 4 for 10 million
rows and 10 for 1.5 billion. A column with at most `size` distinct values is exact.
"""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from extboost.binning import points

SLOTS = 8
POINT_BYTES = 20
UNLIMITED = 2**40


class Summary(NamedTuple):
    """Distinct weighted points, by column and then by value."""

    columns: np.ndarray  # int32
    values: np.ndarray  # float64
    weights: np.ndarray  # float64

    @classmethod
    def blank(cls, count: int = 0) -> Summary:
        return cls(np.empty(count, np.int32), np.empty(count), np.empty(count))

    @property
    def nbytes(self) -> int:
        return len(self.values) * POINT_BYTES

    def head(self, count: int) -> Summary:
        """The first points, in arrays of their own so that the rest can be freed."""
        return self if count == len(self.values) else Summary(*(array[:count].copy() for array in self))

    def before(self, column: int) -> Summary:
        return self.head(int(np.searchsorted(self.columns, column)))


def sketch_size(bins: int) -> int:
    return max(2048, 4 * bins)


def summarise(columns: np.ndarray, values: np.ndarray, weights: np.ndarray, size: int) -> Summary:
    """The summary of sorted points, which may repeat. It overwrites the arrays."""
    whole = Summary(columns, values, weights)
    return whole.head(points.thin(*whole, points.collapse_equal(*whole), size)) if len(values) else whole


def summarise_column(ordered: np.ndarray, weights: np.ndarray | None, size: int) -> Summary:
    """The summary of one column's sorted values. It overwrites the weights."""
    rows = len(ordered)
    if weights is None and rows >= 4 * size:
        # Where no value is common enough to be sampled twice, thinning needs to look at no others.
        sample = ordered.take(_sampled_rows(rows, size)).astype(np.float64) + 0.0
        if (sample[1:] > sample[:-1]).all():
            shares = np.full(size + 2, rows / size)
            shares[[0, -1]] = 0
            return Summary(np.zeros(size + 2, np.int32), sample, shares)
    if weights is None:
        is_edge = np.ones(rows + 1, bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
        edges = is_edge.nonzero()[0]
        ordered, weights = ordered.take(edges[:-1]), (edges[1:] - edges[:-1]).astype(np.float64)
    return summarise(np.zeros(len(ordered), np.int32), ordered.astype(np.float64), weights, size)


@lru_cache(8)
def _sampled_rows(rows: int, size: int) -> np.ndarray:
    """The first, the middle of each of `size` equal shares, and the last."""
    return np.concatenate([[0], np.arange(rows, 2 * size * rows, 2 * rows) // (2 * size), [rows - 1]])


def merged(summaries: Sequence[Summary]) -> Summary:
    """All their points, with no further error."""
    return reduce(_merge_two, reversed(summaries))  # the last are the smallest


def _merge_two(left: Summary, right: Summary) -> Summary:
    out = Summary.blank(len(left.values) + len(right.values))
    count = points.merge(tuple(left), tuple(right), tuple(out))
    return Summary(*(array[:count] for array in out))


class Sketch:
    def __init__(self, size: int) -> None:
        self.size = size
        self._slots: list[tuple[int, Summary]] = []  # with their depths, deepest first

    @property
    def nbytes(self) -> int:
        return sum(summary.nbytes for _, summary in self._slots)

    @property
    def rank_error(self) -> float:
        """The most that a rank can be off, as a share of the total weight."""
        return max((depth for depth, _ in self._slots), default=0) / (2 * self.size)

    def add(self, summary: Summary, depth: int = 1) -> None:
        """Add the summary of the next range of rows."""
        self._slots.append((depth, summary))
        self._slots.sort(key=lambda slot: -slot[0])
        if len(self._slots) > SLOTS:
            depth = self._slots[-2][0]
            shallow = [held for held_depth, held in self._slots if held_depth <= depth]
            del self._slots[-len(shallow) :]
            whole = merged(shallow)
            count = points.thin(*whole, len(whole.values), self.size)
            self._slots.append((depth + 1, Summary(*(array[:count].copy() for array in whole))))

    def merge(self, other: Sketch) -> None:
        """Take in a sketch of other rows."""
        for depth, summary in other._slots:
            self.add(summary, depth)

    def keep_before(self, column: int) -> None:
        self._slots = [(depth, summary.before(column)) for depth, summary in self._slots]

    def summary(self) -> Summary:
        return merged([summary for _, summary in self._slots] or [Summary.blank()])
