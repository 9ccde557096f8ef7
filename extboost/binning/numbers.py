"""What is gathered from numeric columns, dense or sparse, to choose their bins."""

import math
from collections.abc import Sequence

import numpy as np

from extboost.binning.cuts import Cuts, Rules, choose_cuts, to_float32
from extboost.binning.sketch import UNLIMITED, Sketch, Summary, merged, sketch_size, summarise, summarise_column


class NumberProfile:
    """One dense column."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._sketch = Sketch(sketch_size(rules.bins))
        self._rows = self._missing = 0
        self._common_value, self._common_rows = math.nan, 0  # a lower bound on that value's rows

    @property
    def nbytes(self) -> int:
        return self._sketch.nbytes

    def add(self, pieces: Sequence[np.ndarray], weights: np.ndarray | None) -> None:
        """Add the next range of rows."""
        values = np.concatenate(pieces)
        if self._rules.zero_as_missing:
            values[values == 0] = np.nan
        values = narrowed(values, self._rules.float32)
        rows = len(values)
        if weights is None or (weights == 1).all():
            weights = None
            values.sort()
        else:
            order = np.argsort(values)
            values, weights = values[order], weights[order]
        present = int(values.searchsorted(values.dtype.type(np.nan)))
        self._rows += rows
        self._missing += rows - present
        self._count_majority(values[:present])
        weights = None if weights is None else weights[:present]
        self._sketch.add(summarise_column(values[:present], weights, self._sketch.size))

    def _count_majority(self, ordered: np.ndarray) -> None:
        if len(ordered):
            median = ordered[len(ordered) // 2]
            rows = int(ordered.searchsorted(median, "right") - ordered.searchsorted(median))
            if float(median) == self._common_value:
                self._common_rows += rows
            elif rows > self._common_rows:
                self._common_value, self._common_rows = float(median), rows

    def finish(self) -> tuple[Cuts, tuple[float, float]]:
        """The cuts, and the lowest and highest value."""
        summary = self._sketch.summary()
        counts, cuts, keeps_64_bits = choose_cuts(summary, 1, self._rules.bins)
        common = np.array([self._common_value])
        usual = cuts.searchsorted(common if keeps_64_bits[0] else to_float32(common), "right")
        if self._missing >= self._common_rows:
            usual = counts + 1
        unusual_share = np.array([1 - max(self._missing, self._common_rows) / self._rows], np.float32)
        extremes = (summary.values[0], summary.values[-1]) if len(summary.values) else (math.inf, -math.inf)
        return Cuts(counts, cuts, keeps_64_bits, usual.astype(np.int32), unusual_share), extremes


class SparseProfile:
    """The columns of a sparse source from `first` on. Each column's result is the same whatever others are held."""

    def __init__(self, rules: Rules, first: int = 0) -> None:
        self._rules = rules
        self._first = first
        self.stop: int | None = None  # columns from here on were left for another profile
        self._sketch = Sketch(sketch_size(rules.bins))
        self._rows, self._weight = 0, 0.0
        # One point a column, whose weight is the number, or the weight, of the rows that have an entry there.
        self._entry_rows = Summary.blank()
        self._entry_weights: Summary | None = None

    @property
    def nbytes(self) -> int:
        return self._sketch.nbytes + 2 * self._entry_rows.nbytes

    def add(self, starts: np.ndarray, columns: np.ndarray, values: np.ndarray, weights: np.ndarray | None) -> None:
        """Add the next range of rows. Entries in a negative column are ignored."""
        self._rows += len(starts) - 1
        self._weight += len(starts) - 1 if weights is None else weights.sum()
        wanted = (values != 0) & (columns >= self._first)
        if self.stop is not None:
            wanted &= columns < self.stop
        columns, values = columns[wanted], narrowed(values[wanted], self._rules.float32)
        is_weighted = weights is not None
        if weights is None and values.dtype == np.float32:
            columns, values, counts = _counted(columns, values)
            weights = counts.copy()
        else:
            # Equal points stay in row order, or the rounding of their summed weights would depend on other columns.
            order = np.argsort(values, kind="stable" if is_weighted else None)
            order = order[order_by_column(columns[order]).astype(np.uint32)]
            columns, values, counts = columns[order], values[order].astype(np.float64), np.ones(len(order))
            weights = counts.copy() if weights is None else np.repeat(weights, np.diff(starts))[wanted][order]

        self._entry_rows = _with_totals(self._entry_rows, columns, counts)
        if is_weighted:
            self._entry_weights = _with_totals(self._entry_weights or Summary.blank(), columns, weights.copy())
        present = ~np.isnan(values)
        self._sketch.add(summarise(columns[present], values[present], weights[present], self._sketch.size))

    def halve(self) -> bool:
        """Let go of the upper half of the columns, if there are several."""
        columns = self._entry_rows.columns
        if len(columns) < 2:
            return False
        self.stop = int(columns[len(columns) // 2])
        self._sketch.keep_before(self.stop)
        self._entry_rows = self._entry_rows.before(self.stop)
        self._entry_weights = self._entry_weights and self._entry_weights.before(self.stop)
        return True

    def finish(self) -> tuple[Cuts, np.ndarray]:
        """The cuts of the columns that had any entry, and their numbers. The usual code is that of 0."""
        columns, zeros, entry_rows = self._entry_rows
        summary = self._sketch.summary()
        self._sketch = Sketch(self._sketch.size)
        if not self._rules.zero_as_missing:
            zero_weights = np.maximum(self._weight - (self._entry_weights or self._entry_rows).weights, 0)
            has_zero = entry_rows < self._rows
            summary = merged([summary, Summary(columns[has_zero], zeros[has_zero], zero_weights[has_zero])])
        summary = summary._replace(columns=columns.searchsorted(summary.columns).astype(np.int32))
        counts, cuts, keeps_64_bits = choose_cuts(summary, len(columns), self._rules.bins)
        if self._rules.zero_as_missing:
            usual = counts + 1
        else:
            owners = np.repeat(np.arange(len(columns), dtype=np.int32), counts)
            usual = np.bincount(owners[cuts <= 0], minlength=len(columns)).astype(np.int32)
        return Cuts(counts, cuts, keeps_64_bits, usual, (entry_rows / self._rows).astype(np.float32)), columns.copy()


def order_by_column(columns: np.ndarray) -> np.ndarray:
    """Sorted uint64 keys `column << 32 | position`: a stable sort, several times as fast as argsort."""
    keys = columns.astype(np.uint64)
    keys <<= np.uint64(32)
    keys |= np.arange(len(columns), dtype=np.uint32)
    keys.sort()
    return keys


def _counted(columns: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct entries, by column and then by value, and how often each occurs. float32 needs only one sort."""

    def in_order(bits: np.ndarray) -> np.ndarray:
        """Makes a float's int32 bits sort as it does, and undoes that."""
        return bits ^ (bits >> 31 & 0x7FFFFFFF)

    keys = (columns.astype(np.int64) << 32) + in_order(values.view(np.int32)) + 2**31
    keys, counts = np.unique(keys, return_counts=True)
    values = in_order((keys - 2**31).astype(np.int32)).view(np.float32)
    return (keys >> 32).astype(np.int32), values.astype(np.float64), counts.astype(np.float64)


def _with_totals(totals: Summary, columns: np.ndarray, weights: np.ndarray) -> Summary:
    return merged([totals, summarise(columns.copy(), np.zeros(len(columns)), weights, UNLIMITED)])


def narrowed(values: np.ndarray, always: bool = False) -> np.ndarray:
    """float32 where nothing is lost: it sorts twice as fast, and how a column arrived then makes no difference."""
    narrow = to_float32(values)
    exact = narrow is values or always or ((narrow == values) | (values != values)).all()
    return narrow if exact else values
