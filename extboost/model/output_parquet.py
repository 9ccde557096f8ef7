"""Predictions as a Parquet file.

Its writer holds a row group and, until the file ends, an entry for each column of each row group.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
lazy import pyarrow.parquet as pq

from extboost.errors import BudgetError, DataError
from extboost.model.output_tables import Tables
from extboost.options.resources import MIB
from extboost.runtime.budget import Budget
from extboost.sources.arrays import is_text

_SHARE = 0.3  # of the free budget: half for a row group, half for the entries
_ENTRY_BYTES = 1280  # 930 were measured with names of 26 characters
_ARRAY_BYTES = 512  # what a column of a batch costs before it holds a value
_FAIR_CHUNK_BYTES = 256 * 1024


class _RowGroups:
    """Gathers batches into row groups, which grow as the file does so that there are few."""

    def __init__(self, budget: Budget, columns: int) -> None:
        self._budget, self._columns = budget, columns
        self.memory = max(int(_SHARE * budget.free()), 16 * MIB)

    def of(self, batches: Iterable[pa.RecordBatch], total_rows: int | None) -> Iterator[pa.Table]:
        held: list[pa.RecordBatch] = []
        rows = size = written = entries = 0
        for batch in batches:
            held.append(batch)
            rows += batch.num_rows
            size += batch.get_total_buffer_size() + _ARRAY_BYTES * self._columns
            if size >= min(max(_FAIR_CHUNK_BYTES * self._columns, 16 * entries), self.memory // 2):
                written, entries = written + size, entries + _ENTRY_BYTES * self._columns
                self._require(written * (total_rows or rows) / rows, total_rows or rows)
                yield pa.Table.from_batches(held)
                held, size = [], 0
        if held:
            yield pa.Table.from_batches(held)

    def _require(self, size: float, rows: int) -> None:
        # Groups of g bytes have size / g entries for each column, and the two are to take the same memory.
        needed = 2 * math.sqrt(size * self._columns * _ENTRY_BYTES)
        if needed > self.memory:
            try:
                purpose = f"A Parquet file of {self._columns:,} columns and {rows:,} rows"
                self._budget.require(int(needed / _SHARE), purpose)
            except BudgetError as error:
                raise BudgetError(f"{error} Or write CSV, which has no such limit.") from None


def write_parquet(tables: Tables, file: BinaryIO, budget: Budget) -> int:
    rows, groups = 0, _RowGroups(budget, len(tables.names))
    pieces = tables.map(lambda columns, place: (columns, place), groups.memory)
    with closing(pieces):
        piece = next(pieces, None) or (tables.no_rows(), "")
        schema = pa.schema(
            (name, _stored_type(tables, name, each)) for name, each in zip(tables.names, piece[0], strict=True)
        )
        leaves = [field.name for field in list(schema)[len(tables.kept) :] if field.type == pa.int32()]
        repeating = [field.name for field in schema if is_text(field.type)] + leaves
        # Scores neither repeat nor compress, and statistics for thousands of them would pile up in the footer.
        settings = {"use_dictionary": repeating, "write_statistics": [field.name for field in tables.kept]}
        batches = (
            pa.RecordBatch.from_arrays(list(_cast(columns, schema, place)), schema=schema)
            for columns, place in chain([piece], pieces)
        )
        with pq.ParquetWriter(file, schema, **settings) as writer:
            for group in groups.of(batches, tables.rows):
                writer.write_table(group, max(group.num_rows, 1))
                rows += group.num_rows
                del group  # before the next is gathered
    return rows


def _stored_type(tables: Tables, name: str, first: pa.Array) -> pa.DataType:
    if first.type != pa.null():
        return first.type
    with suppress(ValueError):  # the type in a later file, if it has a simple name
        return pa.type_for_alias(tables.type_name(name).replace("null", "string"))
    return pa.string()


def _cast(columns: Iterable[pa.Array], schema: pa.Schema, place: str) -> Iterator[pa.Array]:
    for column, field in zip(columns, schema, strict=True):
        try:
            yield column if column.type == field.type else column.cast(field.type)
        except pa.ArrowException as error:
            raise DataError(
                f"{place}: column {field.name!r} changes from {field.type} to {column.type}, and a Parquet file "
                "has one type for it. Write CSV instead, or score the files one at a time."
            ) from error
