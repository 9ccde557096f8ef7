"""Columns that lie outside a file: the keys in its folders' names, and LightGBM's side files."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pyarrow as pa

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.arrays import repeated
from extboost.sources.batch import Field, Kind
from extboost.sources.convert import convert
from extboost.sources.locations import File
from extboost.sources.part import Batches, Part
lazy from extboost.sources.csv import CsvPart

_SIDE_FILES = {".weight": ("weight", "weight"), ".query": ("qid", "group")}  # the column and its role
_SIDE_MEMORY = 4 * 2**20
_QUERIES_PER_FILE = 2**40


def side_files(file: File) -> dict[str, File]:
    """The side files that exist, by suffix. Those of train.gz are train.weight and train.query."""
    found = {}
    for suffix in _SIDE_FILES:
        name, path = (re.sub(r"\.(gz|zst|bz2|lz4)$", "", text) + suffix for text in (file.name, file.path))
        side = File(name, path, file.filesystem)
        if side.exists():
            found[suffix] = side
    return found


class _SideColumn:
    """The numbers of a side file, one for each row, handed out a batch at a time."""

    def __init__(self, file: File, first_query: int | None) -> None:
        self._name = file.name
        part = CsvPart(file, Reading(column_names=["value"], delimiter=","))
        self._batches = part.read([Field("value", Kind.NUMBER)], _SIDE_MEMORY, 1)
        self._next_query = first_query
        self._values = np.empty(0, np.float64 if first_query is None else np.int64)
        self._counts = np.empty(0, np.int64)  # the rows that each value has yet to cover

    def close(self) -> None:
        self._batches.close()

    def _load(self) -> bool:
        batch = next(self._batches, None)
        if batch is None:
            return False
        values = np.asarray(batch.columns["value"], np.float64)
        counts = np.ones(batch.rows, np.int64)
        if self._next_query is not None:
            bad = ~((values >= 0) & (values < _QUERIES_PER_FILE) & (values == np.floor(values)))
            if bad.any():
                raise DataError(f"{batch.place(int(bad.argmax()))}: a query's size must be a whole number, 0 or more.")
            counts = values.astype(np.int64)
            values = np.arange(self._next_query, self._next_query + batch.rows).astype(np.int64)
            self._next_query += batch.rows
        self._values, self._counts = np.append(self._values, values), np.append(self._counts, counts)
        return True

    def take(self, rows: int) -> np.ndarray:
        while self._counts.sum() < rows:
            if not self._load():
                raise DataError(f"{self._name} covers fewer rows than its data file holds. Check that they match.")
        used = np.diff(np.minimum(np.cumsum(self._counts), rows), prepend=0)
        taken = np.repeat(self._values, used)
        left = self._counts > used
        self._values, self._counts = self._values[left], (self._counts - used)[left]
        return taken

    def finish(self) -> None:
        while not self._counts.any():
            if not self._load():
                return
        raise DataError(f"{self._name} covers more rows than its data file holds. Check that they match.")


class Extended(Part):
    """A file's own columns, followed by those from outside it."""

    def __init__(self, part: Part, file: File, sides: Mapping[str, File], position: int) -> None:
        """`position` is the file's place in its source, which keeps its queries apart from those of the others."""
        self._part, self._first_query = part, position * _QUERIES_PER_FILE
        self._keys = {key: value for key, value in file.partition.items() if key not in part.positions}
        self._sides = {_SIDE_FILES[suffix][0]: side for suffix, side in sides.items()}
        self.name, self.spelling, self.rows, self.cheap = part.name, part.spelling, part.rows, part.cheap
        self.is_sparse, self.is_columnar, self.absence_hint = part.is_sparse, part.is_columnar, part.absence_hint
        self.roles = {**part.roles, **{role: name for name, role in map(_SIDE_FILES.__getitem__, sides)}}
        self.set_names([*part.names, *self._keys, *self._sides], "One is from a side file; leave out --side-files.")

    def type_of(self, name: str) -> pa.DataType:
        if name in self._sides:
            return pa.int64() if name == "qid" else pa.float64()
        return pa.string() if name in self._keys else self._part.type_of(name)

    def has_values(self, name: str) -> bool:
        return name not in self._part.positions or self._part.has_values(name)

    def is_untyped(self, name: str) -> bool:
        return name not in self._part.positions or self._part.is_untyped(name)

    def read(self, fields: Sequence[Field], memory: int, threads: int) -> Batches:
        own = [field for field in fields if field.name in self._part.positions]
        outside = [field for field in fields if field.name not in self._part.positions]
        with ExitStack() as stack:
            sides = {
                name: stack.enter_context(closing(_SideColumn(file, self._first_query if name == "qid" else None)))
                for name, file in self._sides.items()
                if any(field.name == name for field in outside)
            }
            for batch in stack.enter_context(closing(self._part.read(own, memory, threads))):
                columns = dict(batch.columns)
                for field in outside:
                    name = field.name
                    raw = sides[name].take(batch.rows) if name in sides else repeated(self._keys[name], batch.rows)
                    if field.kind is Kind.VERBATIM and name in self._keys:
                        raw = raw.cast(pa.string())  # type: ignore[union-attr]
                    columns[name] = convert(raw, field, self.spelling, batch.place)
                yield replace(batch, columns={field.name: columns[field.name] for field in fields})
            for side in sides.values():
                side.finish()
