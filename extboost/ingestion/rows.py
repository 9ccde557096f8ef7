"""The rows to be stored: checked once, then read as often as needed, any columns at a time."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from extboost.errors import DataError
from extboost.ingestion.cache import ColumnCache
from extboost.ingestion.chunks import filtered
from extboost.ingestion.columns import Columns
from extboost.ingestion.kept_text import KeptText
from extboost.ingestion.labels import LabelTally, check_roles, is_present
from extboost.ingestion.queries import QueryLog
from extboost.ingestion.workspace import Spool, Workspace
from extboost.runtime.progress import log, stage
from extboost.sources.batch import Batch, Field, SparseRows
from extboost.sources.source import Source
from extboost.store.contents import Reference
from extboost.store.store import Store

# Shares of the workspace's memory. They overlap, since the batches that a panel holds are counted by the reader too.
_READER_SHARE = 0.65
_PANEL_SHARE = 0.5
# A Parquet reader needs this much for each column, or it goes through a scratch file.
_READER_COLUMN_BYTES = 4_400_000


class Rows:
    """The rows that pass the filter and have a label. A source that is costly or impossible to reread is spooled."""

    def __init__(
        self,
        source: Source,
        columns: Columns,
        workspace: Workspace,
        reference: Reference | None,
        appended_to: Store | None = None,
        *,
        is_share: bool = False,
    ) -> None:
        """A share of the rows is always spooled, and is left to be judged together with the others."""
        self.source = source
        self.columns = columns
        self._workspace = workspace
        self.count = self.left_out = self.filtered = self.entries = 0
        self.sparse_width = (source.sparse_width or 0) if source.is_sparse else None
        self._spool = None if source.cheap and source.rereadable and not is_share else Spool(workspace)
        self._cache: ColumnCache | None = None
        self._tickets: list[tuple[int, np.ndarray]] = []
        self._spooled, self.kept_text_bytes = columns.fields, 0  # the most in a range of rows
        self.weighs_anything = "weight" not in columns.roles

        labels = LabelTally(columns.roles["label"], reference.label if reference else None)
        queries = None if is_share else self._query_log()
        if queries and appended_to:
            queries.add_stored(appended_to)
        self._inspect(labels, queries)
        if not is_share:
            self._refuse_unusable(queries)
        self.label = labels.summary(columns.label_type)

    def _query_log(self) -> QueryLog | None:
        group = self.columns.roles.get("group")
        return QueryLog(group.name, self._workspace) if group else None

    def _inspect(self, labels: LabelTally, queries: QueryLog | None) -> None:
        roles, kept_text = self.columns.roles, KeptText(self.columns.kept)
        checked = self._spooled if self._spool else [*roles.values(), *kept_text.fields]
        fields = _distinct([*checked, *self.columns.deciding])
        with stage("Reading", self.source.rows, "rows") as advance, closing(self._read(fields)) as batches:
            for whole in batches:
                batch, passed = self._wanted(whole)
                self.filtered += whole.rows - passed
                self.left_out += passed - batch.rows
                if batch.rows:
                    check_roles(batch, roles)
                    labels.add(batch)
                    kept_text.add(batch)
                    if queries:
                        queries.add(batch)
                    self.weighs_anything = self.weighs_anything or bool(batch.columns[roles["weight"].name].any())
                    self._keep(batch)
                advance(whole.rows)
        self.kept_text_bytes = kept_text.range_bytes

    def _refuse_unusable(self, queries: QueryLog | None) -> None:
        roles = self.columns.roles
        if self.columns.condition and self.filtered and not (self.count or self.left_out):
            raise self.columns.condition.refusal(self.source.name, self.filtered)
        if not self.count:
            cause = f"no row with a label in {roles['label'].name!r}" if self.left_out else "no rows"
            raise DataError(f"{self.source.name} has {cause}. Check that it is the right data.")
        if not self.weighs_anything:
            raise DataError(f"{self.source.name}: every weight in {roles['weight'].name!r} is 0. Check --weight.")
        if queries and (row := queries.first_repeat()) is not None:
            self._refuse_repeat(row)

    def _keep(self, batch: Batch) -> None:
        self.count += batch.rows
        arrays = [batch.columns[field.name] for field in self._spooled] if self._spool else []
        if batch.sparse:
            self.entries += len(batch.sparse.values)
            self.sparse_width = max(self.sparse_width or 0, int(batch.sparse.columns.max(initial=-1)) + 1)
            arrays += [batch.sparse.starts, batch.sparse.columns, batch.sparse.values]
        if self._spool:
            self._tickets.append((batch.rows, self._spool.put(arrays)))

    def _refuse_repeat(self, row: int) -> None:
        group = self.columns.roles["group"]
        for batch in self.batches([group]):
            if row < batch.rows:
                raise DataError(
                    f"{batch.place(row)}: the query {batch.columns[group.name][row].as_py()!r} appears again after "
                    f"other queries. Sort the rows by {group.name!r}, so that each query's rows are together."
                )
            row -= batch.rows

    def log_left_out(self) -> None:
        log_left_out(self.source.name, self.filtered, self.left_out)

    def start_cache(self) -> ColumnCache | None:
        """A cache for the caller to fill, if one would pay. Later passes then draw on it."""
        if not self._spool:
            exact = {*self.columns.roles.values(), *(column.field for column in self.columns.kept)}
            fields = [field for field in self.columns.features.values() if field not in exact]
            self._cache = ColumnCache.if_worthwhile(self.source, fields, self.count, self._workspace)
        return self._cache

    def batches(self, fields: Sequence[Field], readers: int = 1) -> Generator[Batch]:
        """The same rows each time, in batches that are not empty. Several `readers` share the memory and threads."""
        cached = [field for field in fields if self._is_cached(field)]
        others = _distinct(field for field in fields if not self._is_cached(field))
        with closing(self._counted(others, readers)) as batches:
            yield from self._cache.joined(batches, cached) if self._cache and cached else batches

    def _is_cached(self, field: Field) -> bool:
        return self._cache is not None and self._cache.holds(field)

    def _counted(self, fields: list[Field], readers: int) -> Generator[Batch]:
        seen = 0
        for batch in self._unspooled(fields) if self._spool else self._reread(fields, readers):
            seen += batch.rows
            if seen > self.count:
                break
            if batch.rows:
                yield batch
        if seen != self.count:
            raise DataError(f"{self.source.name} changed while it was being read. Ingest it again when it is still.")

    @property
    def readers(self) -> int:
        """How many panels are best read at once."""
        return min(self._workspace.threads, len(self.columns.features)) if self.source.is_columnar else 1

    def panel_count(self, column_bytes: int, most: int | None = None, readers: int = 1) -> int:
        """Into how many panels to divide the named features, for `readers` to fit at `column_bytes` a column."""
        features = self.columns.features.values()
        memory = self._workspace.memory / readers
        decoded = 0 if self._spool else sum(not self._is_cached(field) for field in features)
        needs = (
            (len(features) + len(self.columns.kept)) * column_bytes / (memory * _PANEL_SHARE),
            decoded * min(_READER_COLUMN_BYTES, 32 * self.count) / (memory * _READER_SHARE),
            len(features) / (most or math.inf),
        )
        return max(min(math.ceil(max(needs) / readers) * readers, len(features)), 1)

    def panels(self, column_bytes: int) -> list[dict[int, Field]]:
        """The named features in even runs."""
        features, count = list(self.columns.features.items()), self.panel_count(column_bytes)
        edges = [len(features) * panel // count for panel in range(count + 1)]
        return [dict(features[start:stop]) for start, stop in pairwise(edges)]

    def _read(self, fields: Sequence[Field], readers: int = 1) -> Generator[Batch]:
        memory = int(self._workspace.memory * _READER_SHARE / readers)
        return self.source.batches(fields, memory=memory, threads=self._workspace.threads // readers)

    def _wanted(self, batch: Batch) -> tuple[Batch, int]:
        """The rows to store, and how many passed the filter."""
        condition = self.columns.condition
        passes = condition.holds(batch.columns) if condition and batch.rows else np.ones(batch.rows, bool)
        has_label = is_present(batch.columns[self.columns.roles["label"].name])
        return filtered(batch, passes & has_label), int(np.count_nonzero(passes))

    def _reread(self, fields: list[Field], readers: int) -> Iterator[Batch]:
        is_partial = bool(self.left_out or self.filtered)
        if is_partial:
            fields = _distinct([*fields, *self.columns.deciding])
        with closing(self._read(fields or [self.columns.roles["label"]], readers)) as batches:
            yield from (self._wanted(batch)[0] for batch in batches) if is_partial else batches

    @property
    def batch_rows(self) -> list[int]:
        """Of each spooled batch."""
        return [rows for rows, _ in self._tickets]

    def spooled(self, number: int, fields: list[Field]) -> tuple[dict[str, Any], SparseRows | None]:
        """Threads may call it at once."""
        assert self._spool is not None
        ticket, position = self._tickets[number][1], self._positions
        columns = self._spool.get(ticket[[position[field] for field in fields]])
        sparse = self._spool.get(ticket[len(position) :])
        return {field.name: column for field, column in zip(fields, columns, strict=True)}, SparseRows(
            *sparse
        ) if sparse else None

    @cached_property
    def _positions(self) -> dict[Field, int]:
        return {field: at for at, field in enumerate(self._spooled)}

    def _unspooled(self, fields: list[Field]) -> Iterator[Batch]:
        first = 0
        for number, rows in enumerate(self.batch_rows):
            yield Batch(rows, *self.spooled(number, fields), self._place_from(first))
            first += rows

    def _place_from(self, first: int) -> Callable[[int], str]:
        name = f"{self.source.name}, {'stored ' if self.left_out or self.filtered else ''}row"
        return lambda row: f"{name} {first + row + 1:,}"


def log_left_out(source_name: str, filtered: int, unlabelled: int) -> None:
    for count, cause in ((filtered, "do not meet --where"), (unlabelled, "have no label")):
        if count:
            log.info("Left out %s rows of %s that %s.", f"{count:,}", source_name, cause)


def _distinct(fields: Iterable[Field]) -> list[Field]:
    return list(dict.fromkeys(fields))
