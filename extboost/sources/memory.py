"""Tables, frames and arrays in memory. Their libraries are recognised by what the objects offer, never imported."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from extboost.errors import DataError, UsageError
from extboost.options.reading import Reading
from extboost.sources.arrays import from_strings
from extboost.sources.batch import Field, SparseRows
from extboost.sources.categories import float_text
from extboost.sources.convert import Column
from extboost.sources.part import BATCH_ROWS, BATCH_SHARE, Batches, Part, row_place, rows_per_batch
from extboost.sources.spelling import Spelling

_ARROW_COLUMNS = (pa.Array, pa.ChunkedArray)
_ROLES = ("label", "weight")  # of what follows the features in a tuple
_TILE_BYTES = 2**18


def _comes_from(data: Any, library: str) -> bool:
    return library in _libraries_of(type(data))  # type: ignore[arg-type]


@lru_cache(maxsize=64)
def _libraries_of(kind: type) -> set[str]:
    return {base.__module__.partition(".")[0] for base in kind.__mro__}


def is_frame(data: Any, library: str) -> bool:
    return hasattr(type(data), "shape") and hasattr(type(data), "columns") and _comes_from(data, library)


def _is_sparse(data: Any) -> bool:
    return hasattr(type(data), "tocsr")


def _is_rows(data: Any) -> bool:
    """Whether this is a list of rows, such as [[1.5, 2.0]]."""
    if not (isinstance(data, list) and data and isinstance(data[0], list | tuple) and data[0]):
        return False
    return any(cell is None or isinstance(cell, int | float | np.number) for cell in data[0])


def _is_features(data: Any) -> bool:
    return (
        isinstance(data, np.ndarray | pa.Table | pa.RecordBatch | Mapping)
        or _is_sparse(data)
        or _is_rows(data)
        or _is_records(data)
        or is_frame(data, "pandas")
        or is_frame(data, "polars")
    )


def _is_target(data: Any) -> bool:
    """Any plain array counts, so that a 2-D y is refused and not taken for a second batch of rows."""
    if isinstance(data, (list, range, np.ndarray, *_ARROW_COLUMNS)):
        return True
    shape = getattr(data, "shape", ())
    return len(shape) == 1 or (shape[1:] == (1,) and not isinstance(data, pa.Table | pa.RecordBatch))


def _is_records(data: Any) -> bool:
    """Whether this is a list of rows by name, such as [{"x": 1.5}]."""
    if not (isinstance(data, list) and data and isinstance(data[0], Mapping) and data[0]):
        return False
    return all(isinstance(cell, str) or not hasattr(cell, "__len__") for cell in data[0].values())


def is_table(data: Any) -> bool:
    """Whether `data` is one table, or a tuple of features, labels and perhaps weights."""
    if isinstance(data, tuple):
        return len(data) in (2, 3) and _is_features(data[0]) and all(map(_is_target, data[1:]))
    return _is_features(data)


def numbered_names(name: str, width: int, reading: Reading) -> Sequence[str]:
    if reading.column_names and len(reading.column_names) != width:
        raise UsageError(f"--column-names gives {len(reading.column_names)} names, but {name} has {width} columns.")
    return reading.column_names or [f"f{index}" for index in range(width)]


def _column_of(values: Any) -> Any:
    """An Arrow array, a NumPy array or a pandas series."""
    if isinstance(values, _ARROW_COLUMNS):
        return values
    if isinstance(values, list | tuple):
        return np.fromiter(values, object, len(values))
    if _comes_from(values, "polars"):
        return (values.to_series() if is_frame(values, "polars") and values.width == 1 else values).to_arrow()
    if _comes_from(values, "pandas"):
        if isinstance(getattr(values, "dtype", np.dtype(object)), np.dtype):
            return np.asarray(getattr(values, "values", values))  # several times as fast as from the series itself
        bands = hasattr(getattr(values.dtype, "categories", None), "closed")  # from pandas.cut; nested, to Arrow
        return getattr(values, "cat", values).rename_categories(str) if bands else values
    return values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)


def rows_of(column: Any, start: int, stop: int) -> Column:
    """Part of a column, in a form that `convert` takes."""
    if isinstance(column, _ARROW_COLUMNS):
        return column[start:stop]
    piece = getattr(column, "iloc", column)[start:stop]
    if type(piece) is np.ndarray and piece.dtype.kind in "biuf":
        return piece.astype(f"{piece.dtype.kind}{min(piece.dtype.itemsize, 8)}", copy=False)
    if isinstance(piece, np.ndarray) and piece.dtype.kind in "UT":
        return from_strings(piece.tolist())
    if hasattr(piece, "sparse"):
        return rows_of(piece.to_numpy(), 0, len(piece))
    try:
        return pa.array(piece, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:  # Python objects of several types
        return from_strings([_object_text(value) for value in piece])


def _object_text(value: Any) -> str | None:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    return float_text(value) if isinstance(value, float | np.floating) else str(value)


def transposed(matrix: np.ndarray, wanted: Sequence[int]) -> np.ndarray:
    """The wanted columns as contiguous rows, copied in tiles that stay in the cache."""
    result = np.empty((len(wanted), len(matrix)), matrix.dtype)
    chosen = slice(None) if list(wanted) == list(range(matrix.shape[1])) else np.array(wanted, np.intp)
    step = max(_TILE_BYTES // max(len(wanted) * matrix.itemsize, 1), 16)
    for start in range(0, len(matrix), step):
        result[:, start : start + step] = matrix[start : start + step, chosen].T
    return result


class TablePart(Part):
    """Named columns, beside at most one dense or sparse matrix."""

    rows: int

    def __init__(self, data: Any, name: str, reading: Reading, *, borrowed: bool = False) -> None:
        """`borrowed` data may be overwritten once the next part is asked for, so batches of it are copies."""
        self.name, self.spelling, self._borrowed = name, Spelling.of(reading), borrowed
        self._matrix: Any = None
        self._columns: dict[str, Any] = {}
        features, *targets = data if isinstance(data, tuple) else (data,)
        names = self._take_features(features, reading)
        self.roles = {
            role: self._take_role(role, values, features) for role, values in zip(_ROLES, targets, strict=False)
        }
        self.set_names([*names, *(name for name in self.roles.values() if name not in names)])
        self._count_rows()

    def _take_role(self, role: str, values: Any, features: Any) -> str:
        """The name of its column. A series that was taken from the frame is that column, which is then no feature."""
        name = getattr(values, "name", None)
        is_series = isinstance(name, str) and name in self._columns and hasattr(values, "equals")
        if is_series and type(features[name]) is type(values) and values.equals(features[name]):
            return str(name)
        if role == "label" and role in self._columns:
            raise DataError(
                f"{self.name} has a column named 'label', and labels beside it. If that column is the labels, pass the "
                'table alone with label="label". If it is a feature, rename it.'
            )
        name, column = role, _column_of(values)
        while name in self._columns:
            name += "_"
        self._columns[name] = np.asarray(column)[:, 0] if getattr(column, "shape", ())[1:] == (1,) else column
        return name

    def _take_features(self, data: Any, reading: Reading) -> Sequence[str]:
        if _is_rows(data):
            data = np.array(data, object)
        elif _is_records(data):
            keys = dict.fromkeys(key for row in data for key in row)
            data = {key: [row.get(key) for row in data] for key in keys}
        if _is_sparse(data) and data.ndim == 2:
            self._matrix, self.is_sparse, self.sparse_width = data.tocsr(), True, data.shape[1]
            return ()
        if isinstance(data, np.ndarray) and data.dtype.names:
            data = {name: data[name] for name in data.dtype.names}
        if isinstance(data, np.ndarray) or _is_sparse(data):
            if data.ndim != 2:
                raise DataError(
                    f"{self.name} has shape {data.shape}, but rows by columns are needed. "
                    "Use reshape(1, -1) for one row, or reshape(-1, 1) for one column."
                )
            names = numbered_names(self.name, data.shape[1], reading)
            if data.dtype.kind in "biuf" and not isinstance(data, np.ma.MaskedArray):
                self._matrix = np.asarray(data)
                return names
            data = dict(zip(names, data.T, strict=True))
        if is_frame(data, "polars"):
            data = data.to_arrow()
        arrow = isinstance(data, pa.Table | pa.RecordBatch)
        pairs = list(zip(data.schema.names, data.columns, strict=True) if arrow else data.items())
        numbered = all(not isinstance(key, str) and key == index for index, (key, _) in enumerate(pairs))
        names = [f"f{key}" if numbered else str(key) for key, _ in pairs]
        self._columns = {name: _column_of(values) for name, (_, values) in zip(names, pairs, strict=True)}
        return names

    def _count_rows(self) -> None:
        for name, column in self._columns.items():
            if getattr(column, "ndim", 1) != 1:
                raise DataError(f"{self.name}: {name!r} is not a column. Give a list or 1-D array, one value a row.")
        lengths = {name: len(column) for name, column in self._columns.items()}
        self.rows = next(iter(lengths.values()), 0) if self._matrix is None else self._matrix.shape[0]
        for name, length in lengths.items():
            if length != self.rows:
                raise DataError(f"{self.name} has {self.rows:,} rows, but {length:,} values of {name!r}.")

    @property
    def nbytes(self) -> int:
        matrix = 0 if self._matrix is None else 12 * self._matrix.nnz if self.is_sparse else self._matrix.nbytes
        return matrix + sum(column.nbytes for column in self._columns.values())

    def detach(self) -> None:
        """Copy the data, so that its owner may overwrite it."""
        self._matrix = None if self._matrix is None else self._matrix.copy()
        self._columns = {name: _owned(column) for name, column in self._columns.items()}
        self._borrowed = False

    def _pieces(self, name: str) -> Iterator[Column]:
        column = self._columns[name] if name in self._columns else self._matrix[:, self.positions[name]]
        return (rows_of(column, start, start + 4096) for start in range(0, self.rows, 4096))

    def type_of(self, name: str) -> pa.DataType:
        types = (
            pa.from_numpy_dtype(piece.dtype) if isinstance(piece, np.ndarray) else piece.type
            for piece in self._pieces(name)
        )
        return next((found for found in types if found != pa.null()), pa.null())

    def has_values(self, name: str) -> bool:
        return any(
            (piece == piece).any() if isinstance(piece, np.ndarray) else piece.null_count < len(piece)
            for piece in self._pieces(name)
        )

    def read(self, fields: Sequence[Field], memory: int, threads: int) -> Batches:
        own = [self._columns[field.name] for field in fields if field.name in self._columns]
        in_matrix = [self.positions[field.name] for field in fields if field.name not in self._columns]
        row_bytes = 8 * len(fields)
        if self.rows > 1024:
            row_bytes += sum(getattr(column, "nbytes", 0) for column in own) // self.rows
        start = 0
        while start < self.rows:
            stop = min(start + rows_per_batch(memory, row_bytes), self.rows)
            sparse = None
            if self.is_sparse:
                stop = min(stop, self._sparse_stop(start, memory))
                sparse = _sparse_rows(self._matrix[start:stop])
                for number in self.spelling.na_numbers:
                    sparse.values[sparse.values == number] = np.nan
            dense = iter(transposed(self._matrix[start:stop], in_matrix) if in_matrix else ())
            columns = [
                self._own_rows(field.name, start, stop) if field.name in self._columns else _native(next(dense))
                for field in fields
            ]
            yield self.converted(stop - start, fields, columns, row_place(self.name, start), sparse)
            start = stop

    def _own_rows(self, name: str, start: int, stop: int) -> Column:
        piece = rows_of(self._columns[name], start, stop)
        return _owned(piece) if self._borrowed else piece

    def _sparse_stop(self, start: int, memory: int) -> int:
        starts = self._matrix.indptr[start : start + BATCH_ROWS + 1].astype(np.int64)
        return start + max(int(np.searchsorted(starts, starts[0] + memory // BATCH_SHARE // 16, "right")) - 1, 1)


def _native(values: np.ndarray) -> Column:
    return values if values.dtype.isnative and values.itemsize <= 8 else rows_of(values, 0, len(values))


def _owned(column: Any) -> Any:
    """A copy. An Arrow array can be a view of a NumPy buffer that is about to be refilled."""
    if isinstance(column, pa.ChunkedArray):
        return pa.chunked_array([_owned(chunk) for chunk in column.chunks], column.type)
    return pa.concat_arrays([column]) if isinstance(column, pa.Array) else copy.copy(column)


def _sparse_rows(rows: Any) -> SparseRows:
    if rows.shape[1] > np.iinfo(np.int32).max:
        raise DataError(f"The sparse matrix has {rows.shape[1]:,} columns, and the limit is 2,147,483,647.")
    rows = rows.astype(np.float32 if rows.dtype == np.float32 else np.float64, copy=True)
    rows.sum_duplicates()  # which also sorts each row
    return SparseRows(rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False), rows.data)
