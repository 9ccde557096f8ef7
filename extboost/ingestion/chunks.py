"""Cutting a stream of batches at boundaries that depend only on the rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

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
    continues_query: bool = False  # all of it belongs to the query that the chunk before ended in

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
    """Chunks as long as the limits allow. A query that exceeds them is divided, and has its chunks to itself."""
    held: list[Batch] = []
    rows = entries = 0
    continues = False
    for batch in chain(batches, [None]):
        if batch:
            held.append(batch)
            rows, entries = rows + batch.rows, entries + _entries(batch)
        # With queries, the row after a chunk must be known.
        while rows >= most_rows + bool(group) or entries > most_entries or (rows and not batch):
            end = min(most_rows, rows)
            if entries > most_entries:
                end = min(end, max(int(Chunk(held).entry_starts().searchsorted(most_entries, "right")) - 1, 1))
            if group and batch and end == rows:
                break
            end, is_divided = _query_end(held, end, group, continues) if group else (end, False)
            head, held = _split(held, end)
            rows, entries = rows - end, entries - sum(map(_entries, head))
            yield Chunk(head, continues)
            continues = is_divided


def _entries(batch: Batch) -> int:
    return len(batch.sparse.values) if batch.sparse else 0


def _query_end(held: list[Batch], limit: int, group: str, continues: bool) -> tuple[int, bool]:
    """The rows of the next chunk, up to `limit`, and whether it ends within a query."""
    ids = Chunk(_split(held, limit + 1)[0]).hashes(group)
    ends = query_starts(ids)[1:].tolist() + [limit] * (len(ids) == limit)
    return (ends[0 if continues else -1], False) if ends else (limit, True)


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
    return Batch(len(rows), columns, sparse, lambda row: place(int(rows[row])), batch.spelling)
