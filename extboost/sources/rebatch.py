"""Batches cut and joined to a steady size."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa

from extboost.sources.arrays import joined
from extboost.sources.batch import Batch, SparseRows
from extboost.sources.convert import Column
from extboost.sources.part import BATCH_ROWS, BATCH_SHARE

_OBJECT_BYTES = 400  # what a column of a batch costs before it holds a value


def sliced(batch: Batch, start: int, stop: int) -> Batch:
    stop = min(stop, batch.rows)
    if stop - start == batch.rows:
        return batch
    sparse, place = batch.sparse, batch.place
    if sparse is not None:
        first, last = sparse.starts[start], sparse.starts[stop]
        sparse = SparseRows(
            sparse.starts[start : stop + 1] - first, sparse.columns[first:last], sparse.values[first:last]
        )
    columns = {name: column[start:stop] for name, column in batch.columns.items()}
    return Batch(stop - start, columns, sparse, lambda row: place(start + row), batch.spelling)


def at_most(rows: int, batches: Iterable[Batch]) -> Iterator[Batch]:
    for batch in batches:
        for start in range(0, batch.rows, rows):
            yield sliced(batch, start, start + rows)


def coalesced(batches: Iterable[Batch], memory: int) -> Iterator[Batch]:
    """Join runs of small batches. A batch of a fair size passes through without a copy."""
    most_bytes = memory // BATCH_SHARE
    waiting: list[Batch] = []
    rows = held = 0
    for batch in at_most(BATCH_ROWS, batches):
        size = most_bytes if batch.rows >= BATCH_ROWS // 8 else _bytes_of(batch)  # measuring is slow
        fair = size >= most_bytes // 6
        full = rows + batch.rows > BATCH_ROWS or held + size > most_bytes
        if waiting and (fair or full or not _same_types(waiting[0], batch)):
            yield _drained(waiting)
            rows = held = 0
        if fair:
            yield batch
        else:
            waiting.append(batch)
            rows, held = rows + batch.rows, held + size
    if waiting:
        yield _drained(waiting)


def _bytes_of(batch: Batch) -> int:
    entries = 0 if batch.sparse is None else len(batch.sparse.values)
    return 12 * entries + _OBJECT_BYTES + sum(_OBJECT_BYTES + column.nbytes for column in batch.columns.values())


def _same_types(one: Batch, other: Batch) -> bool:
    """Whether the batches can be joined; NumPy's columns always can."""
    return one.spelling == other.spelling and all(
        getattr(column, "type", None) == getattr(other.columns[name], "type", None)
        for name, column in one.columns.items()
    )


def _drained(waiting: list[Batch]) -> Batch:
    """The batches as one; the list is emptied."""
    if len(waiting) == 1:
        return waiting.pop()
    firsts = list(accumulate((batch.rows for batch in waiting), initial=0))
    places = [batch.place for batch in waiting]

    def place(row: int) -> str:
        index = bisect_right(firsts, row) - 1
        return places[index](row - firsts[index])

    columns = {name: _joined_column([batch.columns[name] for batch in waiting]) for name in waiting[0].columns}
    sparse = [batch.sparse for batch in waiting if batch.sparse is not None]
    spelling = waiting[0].spelling
    waiting.clear()
    return Batch(firsts[-1], columns, _joined_rows(sparse) if sparse else None, place, spelling)


def _joined_column(pieces: Sequence[Column]) -> Column:
    return joined(pieces) if isinstance(pieces[0], pa.Array) else np.concatenate(pieces)


def _joined_rows(pieces: Sequence[SparseRows]) -> SparseRows:
    return SparseRows(
        np.cumsum(np.concatenate([[0], *(np.diff(piece.starts) for piece in pieces)])),
        np.concatenate([piece.columns for piece in pieces]),
        np.concatenate([piece.values for piece in pieces]),
    )
