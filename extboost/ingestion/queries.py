"""Checking that the rows of each query are together, in bounded memory."""

from collections.abc import Callable, Iterator
from itertools import count, takewhile
from typing import Any

import numpy as np

from extboost.binning.texts import NULL, row_hashes
from extboost.errors import DataError
from extboost.ingestion.chunks import query_starts
from extboost.ingestion.workspace import Spool, Workspace
from extboost.sources.batch import Batch
from extboost.store.store import Store

MOST_QUERY_ROWS = 2**20  # a query is held whole while it is ranked
_HELD_IDS = 2**20
_BYTES_PER_ID = 64  # while looking for repeats


class QueryLog:
    """The hash of each query's id, with its first row."""

    def __init__(self, name: str, workspace: Workspace) -> None:
        self._name = name
        self._workspace = workspace
        self._held: list[np.ndarray] = []  # each (2, queries) uint64: ids, and rows plus one (0 for a stored query)
        self._spool: Spool | None = None
        self._tickets: list[np.ndarray] = []
        self._queries = self._spooled = self._rows = self._last_start = 0
        self._last_id = NULL

    def add_stored(self, store: Store) -> None:
        """Note the queries of a store that is being appended to."""
        page = store.coding.training_pages
        with store.reader() as reader:
            for block, size in enumerate(store.contents.table.sizes[:, page]):
                ids = np.empty(size // 8, np.uint64)
                reader.read(block, [page], [ids.view(np.uint8)])
                self._note(ids, np.zeros_like(ids))

    def add(self, batch: Batch) -> None:
        ids = row_hashes(batch.columns[self._name])
        if not ids.all():
            raise DataError(
                f"{batch.place(int(ids.argmin()))}: the group {self._name!r} is missing. Correct or remove the row."
            )
        starts = query_starts(ids)[int(ids[0] == self._last_id) :]
        edges = np.concatenate([[self._last_start - self._rows], starts, [batch.rows]])
        if (too_long := np.flatnonzero(np.diff(edges) > MOST_QUERY_ROWS)).size:
            raise DataError(
                f"{batch.place(int(edges[too_long[0]]) + MOST_QUERY_ROWS)}: the query has over {MOST_QUERY_ROWS:,} "
                f"rows, which is the limit. Check that --group {self._name} is the query id, or divide the query."
            )
        self._note(ids[starts], (self._rows + starts + 1).astype(np.uint64))
        self._last_id, self._last_start = ids[-1], self._rows + int(edges[-2])
        self._rows += batch.rows

    def _note(self, ids: np.ndarray, rows: np.ndarray) -> None:
        self._held.append(np.stack([ids, rows]))
        self._queries += len(ids)
        if self._queries - self._spooled > _HELD_IDS:
            self._spool = self._spool or Spool(self._workspace)
            self._tickets.append(self._spool.put([np.hstack(self._held)]))
            self._held, self._spooled = [], self._queries

    def record(self, number: int) -> np.ndarray | None:
        """One piece of the log, or None past the last."""
        if number < len(self._tickets):
            assert self._spool
            return self._spool.get(self._tickets[number])[0].reshape(2, -1)
        return np.hstack(self._held) if number == len(self._tickets) and self._held else None

    def absorb(self, record: Callable[[int], np.ndarray | None]) -> None:
        """Take in another log, given its `record`."""
        for ids, rows in _all(record):
            self._note(ids, rows)

    def first_repeat(self) -> int | None:
        """The first row that starts a query whose id was seen before."""
        parts = np.uint64(1 + self._queries * _BYTES_PER_ID // max(self._workspace.memory, 1))
        repeats = []
        for part in range(parts):
            ids, rows = np.hstack([record[:, record[0] % parts == part] for record in _all(self.record)])
            order = np.argsort(ids, kind="stable")
            again = rows[order[1:][ids[order[1:]] == ids[order[:-1]]]]
            repeats += [int(again.min()) - 1] if len(again) else []
        return min(repeats, default=None)


def _all(record: Callable[[int], Any]) -> Iterator[np.ndarray]:
    return takewhile(lambda each: each is not None, map(record, count()))
