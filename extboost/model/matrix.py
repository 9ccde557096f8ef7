"""Numbers in memory, laid out as in training, which the kernel can take without the readers."""

from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from extboost.ingestion.columns import column_number
from extboost.model.answers import Cells, Margins
from extboost.model.columns import FeatureFinder
from extboost.model.drift import Drift, sampled_rows
from extboost.model.forest import ROW_PADDING, DenseCells, SparseCells, as_cells
from extboost.runtime.threads import map_ahead, thread_count
from extboost.sources.batch import Kind
from extboost.sources.memory import is_frame
lazy from extboost.model.model import Model

# The cells of the rows from a start to a stop.
Cutter = Callable[[int, int], Cells]

_PIECE_VALUES = 2**20  # cells and margins that a thread holds at a time
_LEAST_CHECKED_ROWS, _CHECKED_ROWS = 50_000, 512  # with fewer rows, looking for drift would show in the time
_FLOATS = (np.float32, np.float64)
_NO_CELLS = DenseCells(np.empty(0, np.float32), 0, np.empty((0, 2), np.int64))


class MatrixScorer:
    """Scores NumPy arrays, CSR matrices and small pandas frames of plain numbers. Threads may share it."""

    def __init__(self, model: Model, width: int, columns: list[Any]) -> None:
        self._forest, self._expected = model.forest, model.expected
        self._width, self._names = width, list(model.input_names)
        self._places = np.array(list(enumerate(columns)), np.int64).reshape(-1, 2)  # each feature and its column

    @classmethod
    def of(cls, model: Model) -> MatrixScorer | None:
        """None if some input needs more than a numeric conversion."""
        if model.roles.keys() & {"offset", "exposure"} or any(each.kind is not Kind.NUMBER for each in model.features):
            return None
        if model.sparse_width is not None and model.input_names:
            return None
        position = {name: index for index, name in enumerate(model.input_names)}
        find = position.get if model.sparse_width is None else column_number
        columns, width = [find(feature.name) for feature in model.features], model.sparse_width or len(position)
        return cls(model, width, columns) if all(column is not None and column < width for column in columns) else None

    def predict(self, data: Any, answer: Margins, threads: int | None) -> np.ndarray | None:
        """None if `data` needs the readers."""
        if (cut := self._cutter(data)) is None:
            return None
        rows = data.shape[0]
        result = answer.blank(rows)
        threads = 1 if rows <= answer.few_rows else thread_count(threads)
        row_values = data.size // max(rows, 1) + answer.size  # a sparse matrix's size is that of its entries
        step = max(min(_PIECE_VALUES // (row_values or 1), -(-rows // threads), answer.most_rows), 1)

        def score(start: int) -> None:
            stop = min(start + step, rows)
            result[start:stop] = answer.of(stop - start, None, cut(start, stop))

        starts = range(0, rows, step)
        deque(map_ahead(score, starts, threads) if threads > 1 else map(score, starts), maxlen=0)
        if rows >= _LEAST_CHECKED_ROWS:
            self._report_drift(data)
        return result

    def _report_drift(self, data: Any) -> None:
        if self._expected is None:
            return
        drift, is_sparse = Drift(self._expected), hasattr(type(data), "tocsr")
        chosen = sampled_rows(data.shape[0], data.size // data.shape[0], _CHECKED_ROWS)
        features, columns = self._places.T
        if is_sparse:
            sample = data[chosen]
            entries = (sample.indptr, self._finder.features(sample.indices), sample.data)
            drift.add(len(chosen), np.arange(len(chosen)), features[:0], np.empty((0, len(chosen))), entries)
        else:
            sample = data.take(chosen).to_numpy(np.float64) if is_frame(data, "pandas") else data[chosen]
            drift.add(len(chosen), chosen, features, sample[:, columns].T)
        drift.report("The table")

    def _cutter(self, data: Any) -> Cutter | None:
        if type(data) in (np.ndarray, np.memmap):
            if data.shape[1:] == (self._width,) and data.dtype in _FLOATS:
                return lambda start, stop: (self._dense(data[start:stop]), None)
        elif is_frame(data, "pandas"):
            # The readers are quicker with a large frame, as pandas is slow to cut one of many columns into pieces.
            if 0 < data.size <= _PIECE_VALUES and data.columns.tolist() == self._names and (dtype := _float_of(data)):
                return lambda start, stop: (self._dense(data.iloc[start:stop].to_numpy(dtype)), None)
        elif _is_plain_csr(data) and data.shape[1:] == (self._width,) and len(self._places):
            return lambda start, stop: (_NO_CELLS, self._sparse(data, start, stop))
        return None

    def _dense(self, rows: np.ndarray) -> DenseCells:
        if not self._forest.only_rounds:
            rows = self._forest.matrix_cells(rows, self._places)
        if len(rows) == 1 or rows.strides[0] >= rows.strides[1]:
            return DenseCells(as_cells(rows).ravel(), self._width, self._places)
        by_column = np.empty((self._width, len(rows) + ROW_PADDING), np.float32)  # as they lie, to spare transposing
        with np.errstate(over="ignore"):
            by_column[:, : len(rows)] = rows.T
        return DenseCells(by_column.ravel(), 1, self._places * (1, by_column.shape[1]))

    def _sparse(self, matrix: Any, start: int, stop: int) -> SparseCells:
        starts = matrix.indptr[start : stop + 1]
        entries = slice(starts[0], starts[-1])
        features = self._finder.features(matrix.indices[entries])
        values = matrix.data[entries]
        values = values if values.dtype in _FLOATS else values.astype(np.float64)
        return SparseCells(starts - starts[0], features, self._forest.entry_cells(features, values))

    @cached_property
    def _finder(self) -> FeatureFinder:
        return FeatureFinder({column: feature for feature, column in self._places.tolist()}, len(self._places))


def _is_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8


def _float_of(frame: Any) -> np.dtype | None:
    dtypes = set(frame.dtypes.tolist())
    return np.result_type(np.float32, *dtypes) if all(map(_is_number, dtypes)) else None


def _is_plain_csr(data: Any) -> bool:
    """Entries that are repeated have to be summed, which the readers do."""
    return (
        hasattr(type(data), "tocsr") and data.format == "csr" and _is_number(data.dtype) and data.has_canonical_format
    )
