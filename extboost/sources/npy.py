"""NumPy's .npy files: a matrix of numbers, or records with named fields. They are read, not mapped, to bound memory."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.batch import Field
from extboost.sources.locations import File
from extboost.sources.memory import numbered_names, rows_of, transposed
from extboost.sources.part import Batches, Part, reading_errors, row_place, rows_per_batch
from extboost.sources.spelling import Spelling


class NpyPart(Part):
    rows: int

    def __init__(self, file: File, reading: Reading) -> None:
        self.name, self.spelling, self._file = file.name, Spelling.of(reading), file
        with reading_errors(self.name, "npy"), file.open() as opened:
            old = np.lib.format.read_magic(opened) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
            shape, self._by_column, self._dtype = read_header(opened)
            self._start = opened.tell()
        records = self._dtype.names and len(shape) == 1 and not self._dtype.hasobject
        if not (records or (self._dtype.kind in "biuf" and len(shape) in (1, 2))):
            raise DataError(
                f"{self.name} holds an array of shape {shape} and type {self._dtype}. "
                "Save a 2-D array of numbers, or records without Python objects."
            )
        self.rows, self._width = shape[0], shape[1] if len(shape) == 2 else 1
        self.set_names(self._dtype.names or numbered_names(self.name, self._width, reading))

    def type_of(self, name: str) -> pa.DataType:
        dtype = self._dtype[name] if self._dtype.names else self._dtype
        with reading_errors(self.name, "npy"):
            flat = pa.from_numpy_dtype(dtype.base.newbyteorder("="))
        return pa.list_(flat) if dtype.shape else flat

    def read(self, fields: Sequence[Field], memory: int, threads: int) -> Batches:
        step = rows_per_batch(memory, max(8 * len(fields), self._width * self._dtype.itemsize))
        with reading_errors(self.name, "npy"), self._file.open() as file:
            for start in range(0, self.rows, step):
                rows = min(step, self.rows - start)
                columns = [rows_of(column, 0, rows) for column in self._columns(file, fields, start, rows)]
                yield self.converted(rows, fields, columns, row_place(self.name, start))

    def _columns(self, file: pa.NativeFile, fields: Sequence[Field], start: int, rows: int) -> Sequence[np.ndarray]:
        wanted = [self.positions[field.name] for field in fields]
        if self._by_column or not fields:
            return [self._values(file, column * self.rows + start, rows) for column in wanted]
        values = self._values(file, start * self._width, rows * self._width)
        if self._dtype.names:
            return [values[field.name] for field in fields]
        return list(transposed(values.reshape(rows, self._width), wanted))

    def _values(self, file: pa.NativeFile, first: int, count: int) -> np.ndarray:
        data = file.read_at(count * self._dtype.itemsize, self._start + first * self._dtype.itemsize)
        if len(data) < count * self._dtype.itemsize:
            raise EOFError("it ends early")
        return np.frombuffer(data, self._dtype)
