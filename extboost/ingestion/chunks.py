"""Cutting a stream of batches at boundaries that depend only on the rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from extboost.binning.texts import row_hashes, take
from extboost.sources.batch import Batch, SparseRows
from extboost.sources.rebatch import sliced

# Sketches see the rows in these ranges, so changing either figure changes the cuts.
RANGE_ROWS = 2**16
RANGE_ENTRIES = 2**19


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows, still in the pieces that they arrived in."""

    batches: list[Batch]

    @property
    def rows(self) -> int:
        return sum(batch.rows for batch in self.batches)

    def pieces(self, name: str) -> list:
        return [batch.columns[name] for batch in self.batches]

    def numbers(self, name: str) -> np.ndarray:
        return np.concatenate(self.pieces(name), dtype=np.float64)

    def hashes(self, name: str) -> np.ndarray:
        return np.concatenate([row_hashes(piece) for piece in self.pieces(name)])

    def entry_starts(self) -> np.ndarray:
        lengths = [np.diff(batch.sparse.starts) for batch in self.batches if batch.sparse]
        return np.concatenate([np.zeros(1, np.int64), *lengths]).cumsum()

    def sparse(self) -> SparseRows:
        parts = [batch.sparse for batch in self.batches if batch.sparse]
        columns = np.concatenate([part.columns for part in parts])
        return SparseRows(self.entry_starts(), columns, np.concatenate([part.values for part in parts]))


def query_starts(ids: np.ndarray) -> np.ndarray:
    """Where each run of equal ids starts."""
    return np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1]]))


def chunks(
    batches: Iterable[Batch], most_rows: int, most_entries: int = 2**62, group: str | None = None
) -> Iterator[Chunk]:
    """Chunks as long as the limits allow. One row, or with `group` one query, is never divided and may exceed them."""
    held: list[Batch] = []
    rows = entries = 0
    for batch in batches:
        held.append(batch)
        rows, entries = rows + batch.rows, entries + _entries(batch)
        while rows >= most_rows or entries > most_entries:
            end = _end(Chunk(held), most_rows, most_entries if entries > most_entries else None, group)
            if not end:
                break
            head, held = _split(held, end)
            rows, entries = rows - end, entries - sum(map(_entries, head))
            yield Chunk(head)
    while held:
        end = _end(Chunk(held), most_rows, most_entries if entries else None, group, is_last=True)
        head, held = _split(held, end)
        yield Chunk(head)


def _entries(batch: Batch) -> int:
    return len(batch.sparse.values) if batch.sparse else 0


def _end(held: Chunk, most_rows: int, most_entries: int | None, group: str | None, is_last: bool = False) -> int:
    """The rows of the next chunk, or 0 if that depends on rows to come."""
    rows = held.rows
    limit = min(most_rows, rows)
    if most_entries is not None:
        limit = min(limit, max(int(held.entry_starts().searchsorted(most_entries, "right")) - 1, 1))
    if group is None:
        return limit
    ends = query_starts(Chunk(_split(held.batches, limit + 1)[0]).hashes(group))[1:]
    if is_last and limit == rows:
        return rows
    if limit == rows:
        return 0
    if len(ends):
        return int(ends[-1])
    ends = query_starts(held.hashes(group))[1:]
    return int(ends[0]) if len(ends) else rows * is_last


def _split(batches: list[Batch], rows: int) -> tuple[list[Batch], list[Batch]]:
    for at, batch in enumerate(batches):
        if rows < batch.rows:
            head = [sliced(batch, 0, rows)] if rows else []
            return [*batches[:at], *head], [sliced(batch, rows, batch.rows), *batches[at + 1 :]]
        rows -= batch.rows
    return batches, []


def filtered(batch: Batch, keep: np.ndarray) -> Batch:
    """The rows where `keep` is true."""
    if keep.all():
        return batch
    rows = np.flatnonzero(keep)
    sparse, place = batch.sparse, batch.place
    if sparse:
        lengths = np.diff(sparse.starts)
        entries = np.repeat(keep, lengths)
        sparse = SparseRows(np.append(0, lengths[rows].cumsum()), sparse.columns[entries], sparse.values[entries])
    columns = {
        name: column[rows] if isinstance(column, np.ndarray) else take(column, rows)
        for name, column in batch.columns.items()
    }
    return Batch(len(rows), columns, sparse, lambda row: place(int(rows[row])))
