"""Columns that are slow to decode, kept from the first pass for the second.

Parquet text and integers decode at 10 to 60 ns a value, against about 3 to write and read them here. Floats gain
nothing.
"""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle

import numpy as np

from extboost.binning.texts import HashedTexts
from extboost.ingestion.chunks import RANGE_ROWS, chunks
from extboost.ingestion.workspace import Spool, Workspace
from extboost.sources.batch import Batch, Field, Kind
from extboost.sources.source import Source

_LEAST_ROWS = 4 * RANGE_ROWS
_MOST_DISK_SHARE = 0.25
_MOST_FILES = 8


class ColumnCache:
    """Holds `fields` range by range: numbers as they are, and text as hashes."""

    def __init__(self, fields: Iterable[Field], workspace: Workspace) -> None:
        self._tickets: dict[Field, list[np.ndarray]] = {field: [] for field in fields}
        # Writes to one file wait for each other, so neighbouring fields have different ones.
        spools = [Spool(workspace) for _ in range(min(workspace.threads, _MOST_FILES))]
        self._spools = dict(zip(self._tickets, cycle(spools)))

    @classmethod
    def if_worthwhile(
        cls, source: Source, fields: Iterable[Field], rows: int, workspace: Workspace
    ) -> ColumnCache | None:
        if rows < _LEAST_ROWS or source.is_sparse:
            return None
        slow = [f for f in fields if f.kind != Kind.NUMBER or source.type_name(f.name) not in ("float", "double")]
        fits = slow and 8 * rows * len(slow) < _MOST_DISK_SHARE * shutil.disk_usage(workspace.folders()[0]).free
        return cls(slow, workspace) if fits else None

    def wants(self, field: Field) -> bool:
        return field in self._tickets

    def holds(self, field: Field) -> bool:
        return bool(self._tickets.get(field))

    def add(self, field: Field, column: np.ndarray | HashedTexts) -> None:
        """Add the field's next range of rows. Threads may add different fields at once."""
        if isinstance(column, HashedTexts):
            assert column.indices is not None
            arrays = [column.hashes, column.indices.astype(np.min_scalar_type(len(column.hashes)))]
        else:
            arrays = [column]
        self._tickets[field].append(self._spools[field].put(arrays))

    def joined(self, batches: Iterable[Batch], fields: Sequence[Field]) -> Iterator[Batch]:
        """The batches with these fields added."""
        for number, chunk in enumerate(chunks(batches, RANGE_ROWS)):
            columns = {field.name: self._column(field, number) for field in fields}
            start = 0
            for batch in chunk.batches:
                cached = {name: column[start : start + batch.rows] for name, column in columns.items()}
                yield Batch(batch.rows, {**batch.columns, **cached}, None, batch.place)
                start += batch.rows

    def _column(self, field: Field, number: int) -> np.ndarray | HashedTexts:
        arrays = self._spools[field].get(self._tickets[field][number])
        return HashedTexts(None, *arrays) if field.kind == Kind.CATEGORY else arrays[0]
