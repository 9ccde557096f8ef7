"""Rows that several workers have spooled, read by any of them as one sequence."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from extboost.binning.labels import LabelSummary
from extboost.cluster.desk import Desk
from extboost.ingestion.chunks import chunks
from extboost.ingestion.labels import joined_labels
from extboost.ingestion.rows import Rows
from extboost.runtime.threads import map_ahead
from extboost.sources.batch import Batch, Field
from extboost.sources.rebatch import sliced
from extboost.store.contents import Coding
from extboost.store.packing import block_entries

_FETCHED_AT_ONCE = 2


@dataclass(frozen=True)
class Holding:
    """What one worker found in its share of the source."""

    address: str
    batch_rows: list[int]
    left_out: int
    filtered: int
    entries: int
    sparse_width: int | None
    kept_text_bytes: int
    weighs_anything: bool
    label: LabelSummary

    @classmethod
    def of(cls, address: str, rows: Rows) -> Holding:
        counts = rows.left_out, rows.filtered, rows.entries, rows.sparse_width, rows.kept_text_bytes
        return cls(address, rows.batch_rows, *counts, rows.weighs_anything, rows.label)


class SpreadRows(Rows):
    def __init__(self, desk: Desk, key: str, holdings: Sequence[Holding]) -> None:
        """Every desk keeps the `Rows` of its own share under `key`. The `holdings` are in the order of the source."""
        vars(self).update(vars(desk.things[key]))
        self._desk, self._key = desk, key
        self._homes = [(each.address, number) for each in holdings for number in range(len(each.batch_rows))]
        self._starts = np.cumsum([0, *(*each.batch_rows for each in holdings)])
        self._first, self.count = 0, int(self._starts[-1])
        self.left_out, self.filtered = sum(each.left_out for each in holdings), sum(each.filtered for each in holdings)
        self.entries = sum(each.entries for each in holdings)
        if self.sparse_width is not None:
            self.sparse_width = max(each.sparse_width or 0 for each in holdings)
        self.kept_text_bytes = max(each.kept_text_bytes for each in holdings)
        self.weighs_anything = any(each.weighs_anything for each in holdings)
        if self.count:
            self.label = reduce(joined_labels, (each.label for each in holdings if each.batch_rows))

    def check(self) -> None:
        """Refuse what no one share could show to be wrong."""
        queries = self._query_log()
        for batch in self.batches([self.columns.roles["group"]]) if queries else ():
            assert queries is not None
            queries.add(batch)
        self._refuse_unusable(queries)

    def with_features(self, index: int, count: int) -> SpreadRows:
        """One in `count` of the named features."""
        twin = copy.copy(self)
        twin.columns = replace(self.columns, features=dict(list(self.columns.features.items())[index::count]))
        return twin

    def stretch(self, first: int, end: int) -> SpreadRows:
        twin = copy.copy(self)
        twin._first, twin.count = first, end - first
        return twin

    def block_edges(self, coding: Coding) -> list[int]:
        """The rows at which a block starts and no query is carried on, and then the end."""
        group, edges, row = self.columns.roles.get("group"), [], 0
        batches, entries = self.batches([group] if group else []), block_entries(coding.bins.features)
        for chunk in chunks(batches, coding.block_rows, entries, group.name if group else None):
            edges += [row] * (not chunk.continues_query)
            row += chunk.rows
        return [*edges, row]

    @property
    def readers(self) -> int:
        return 1

    def _unspooled(self, fields: list[Field]) -> Iterator[Batch]:
        first, end = self._first, self._first + self.count

        def fetch(number: int) -> Batch:
            (address, own), (start, stop) = self._homes[number], self._starts[number : number + 2].tolist()
            is_blank = not (fields or self.source.is_sparse)
            columns, sparse = ({}, None) if is_blank else self._desk.ask(address, _spooled, self._key, own, fields)
            batch = Batch(stop - start, columns, sparse, self._place_from(start))
            return sliced(batch, max(first - start, 0), end - start)

        numbers = range(self._starts.searchsorted(first, "right") - 1, self._starts.searchsorted(end))
        return map_ahead(fetch, numbers, _FETCHED_AT_ONCE)


def _spooled(desk: Desk, key: str, number: int, fields: list[Field]) -> Any:
    return desk.things[key].spooled(number, fields)
