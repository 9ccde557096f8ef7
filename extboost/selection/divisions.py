"""Ways to divide rows into numbered parts. None looks at a label, and each keeps a query whole."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from extboost.binning.texts import NULL, row_hashes
from extboost.errors import DataError
from extboost.filters.condition import Condition
from extboost.ingestion.chunks import query_starts
from extboost.selection.exact import ExactRows
from extboost.trees.draws import Purpose, draw_for, key_of

_SAMPLED_TIMES = 2**20


class Division(ABC):
    count: int
    names: Sequence[str] = ()  # the columns that it reads
    wording: str
    _open_query = -1, np.uint64(0)  # the last one seen, and its key

    def fit(self, rows: Iterable[ExactRows], most: int) -> None:  # noqa: B027
        """Look at all the rows, of which there are at `most` so many, before any is divided."""

    def parts(self, rows: ExactRows, has_queries: bool) -> np.ndarray:
        """A uint8 for each row. Blocks must come in order. A query goes where its first row does."""
        keys = self._keys(rows)
        if has_queries:
            starts = query_starts(rows.units)
            firsts = keys[starts]
            firsts[0] = self._open_query[1] if rows.units[0] == self._open_query[0] else firsts[0]
            self._open_query = rows.units[-1], firsts[-1]
            own, keys = keys, np.repeat(firsts, np.diff(starts, append=len(keys)))
            self._check_queries(rows, own != keys)
        return self._parts_of(keys).astype(np.uint8)

    def _check_queries(self, rows: ExactRows, differs: np.ndarray) -> None:  # noqa: B027
        """`differs` marks the rows whose key is not that of their query's first."""

    @abstractmethod
    def _keys(self, rows: ExactRows) -> np.ndarray: ...

    def _parts_of(self, keys: np.ndarray) -> np.ndarray:
        return keys


class ByHash(Division):
    """At random, by row or by the value of a column. `edges` divide the span from 0 to 1."""

    def __init__(self, edges: Sequence[float] | np.ndarray, column: str | None, seed: int, option: str) -> None:
        self.count, self.names = len(edges) + 1, [column] if column else []
        self.wording = f"--split-by {column!r}" if column else option
        self._edges, self._key = np.array(edges), key_of(Purpose.SPLIT, seed)

    def _keys(self, rows: ExactRows) -> np.ndarray:
        units = rows.units.view(np.uint64)
        if not self.names:
            return units.copy()
        values = rows.batch.columns[self.names[0]]
        if isinstance(values, np.ndarray):
            return np.where(values == values, (values + 0.0).view(np.uint64).byteswap(), ~units)
        hashes = row_hashes(values)
        return np.where(hashes == NULL, ~units, hashes)  # a row without an entity is on its own

    def _check_queries(self, rows: ExactRows, differs: np.ndarray) -> None:
        if differs.any():
            raise DataError(
                f"{rows.batch.place(int(differs.argmax()))}: {self.names[0]!r} changes within a query, so both cannot "
                "stay whole. Give --split-by a column that has one value for each query, or leave it out."
            )

    def _parts_of(self, keys: np.ndarray) -> np.ndarray:
        draws = np.empty(len(keys))
        draw_for(self._key, keys, draws)
        return sum((draws >= edge for edge in self._edges), np.zeros(len(keys), np.uint8))


class ByCondition(Division):
    """Part 1 meets it."""

    count = 2

    def __init__(self, condition: Condition) -> None:
        self._condition, self.wording = condition, condition.wording
        self.names = [field.name for field in condition.fields]

    def _keys(self, rows: ExactRows) -> np.ndarray:
        return self._condition.holds(rows.batch.columns)


class ByPeriod(Division):
    """Periods of about equally many rows, in order. Rows of one time are in one period."""

    def __init__(self, column: str, count: int) -> None:
        self.count, self.names, self.wording = count, [column], f"--forward {column!r}"
        self._edges = np.empty(0)

    def fit(self, rows: Iterable[ExactRows], most: int) -> None:
        step = 1 + most // _SAMPLED_TIMES
        times = np.concatenate([self._keys(some)[some.units % step == 0] for some in rows] or [np.empty(0)])
        if len(times):
            self._edges = np.quantile(times, np.arange(1, self.count) / self.count, method="inverted_cdf")

    def _keys(self, rows: ExactRows) -> np.ndarray:
        times = rows.batch.columns[self.names[0]]
        if np.isnan(times).any():
            raise DataError(
                f"{rows.batch.place(int(np.isnan(times).argmax()))}: {self.names[0]!r} is missing, so the row is in no "
                f'period. Leave such rows out with --where "`{self.names[0]}` is not null".'
            )
        return times

    def _parts_of(self, keys: np.ndarray) -> np.ndarray:
        return self._edges.searchsorted(keys)
