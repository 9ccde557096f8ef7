"""Sums for each segment, in bounded memory however large a metric's sums are.

AUC's take 1 MiB. Segments are then summed a group at a time, and the rows of later groups wait in a scratch file.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from extboost.ingestion.chunks import query_starts
from extboost.ingestion.workspace import Spool, Workspace
from extboost.model.rows import Rows
from extboost.options.resources import MIB

Sums = list[np.ndarray]

_GROUP_BYTES = 16 * MIB  # of sums
_HELD_BYTES = 12 * MIB  # of rows, gathered so that each segment is visited seldom
MEMORY = _GROUP_BYTES + 4 * _HELD_BYTES  # rows are joined, then sorted


def _runs(rows: Rows, width: int = 1) -> Iterator[tuple[int, Rows]]:
    """The rows of each `width` segments, in their order, and so with queries whole."""
    keys = rows.segment // width
    order = np.argsort(keys, kind="stable")
    for start, stop in pairwise([*query_starts(keys[order]).tolist(), len(order)]):
        yield int(keys[order[start]]), rows.part(order[start:stop])


class _Gathering:
    def __init__(self) -> None:
        self._pieces: list[Rows] = []
        self._bytes = 0

    def add(self, rows: Rows) -> Iterator[Rows]:
        """All that is held, once it is enough."""
        self._pieces.append(rows)
        self._bytes += rows.nbytes + 1024
        if self._bytes >= _HELD_BYTES:
            yield from self.rest()

    def rest(self) -> Iterator[Rows]:
        if self._pieces:
            rows, self._pieces, self._bytes = Rows.joined(self._pieces), [], 0
            yield rows


class SegmentSums:
    def __init__(self, sums_of: Callable[[Rows], Sums], workspace: Workspace) -> None:
        self._sums_of, self._workspace = sums_of, workspace
        self._gathering, self._group_size = _Gathering(), 0
        self._totals: dict[int, Sums] = {}  # of one group
        self._spool: Spool | None = None
        self._last_tickets: dict[int, np.ndarray] = {}  # by group; each record holds the ticket of the one before

    def add(self, rows: Rows) -> None:
        if not len(rows.label):
            return
        if not self._group_size:
            size = sum(sums.nbytes + 256 for sums in self._sums_of(rows.part(slice(1))))
            self._group_size = min(max(_GROUP_BYTES // size, 1), 2**15)
        for gathered in self._gathering.add(rows):
            for group, own in _runs(gathered, self._group_size):
                if group:
                    self._park(group, own)
                else:
                    self._sum([own])

    def results(self) -> Iterator[tuple[int, Sums]]:
        """Each segment's number and sums, in no order."""
        held = {group: own for rows in self._gathering.rest() for group, own in _runs(rows, self._group_size)}
        for group in sorted({0, *held, *self._last_tickets}):
            for rows in self._parked(group):
                self._sum(self._gathering.add(rows))
            if group in held:
                self._sum(self._gathering.add(held.pop(group)))
            self._sum(self._gathering.rest())
            while self._totals:
                yield self._totals.popitem()

    def _sum(self, pieces: Iterable[Rows]) -> None:
        for segment, rows in (run for piece in pieces for run in _runs(piece)):
            sums = self._sums_of(rows)
            if segment in self._totals:
                sums = [total + more for total, more in zip(self._totals[segment], sums, strict=True)]
            self._totals[segment] = sums

    def _park(self, group: int, rows: Rows) -> None:
        self._spool = self._spool or Spool(self._workspace)
        self._last_tickets[group] = self._spool.put([self._last_tickets.get(group, np.empty(0)), *rows.arrays])

    def _parked(self, group: int) -> Iterator[Rows]:
        ticket = self._last_tickets.get(group, np.empty(0))
        while self._spool and ticket.size:
            ticket, label, margins, *others = self._spool.get(ticket.reshape(-1, 4))
            yield Rows(label, margins.reshape(-1, len(label)), *others)
