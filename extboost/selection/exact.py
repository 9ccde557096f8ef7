"""The columns that a store holds exactly: its label, and those that were kept."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from extboost.errors import UsageError, suggestion
from extboost.filters.condition import Condition
from extboost.runtime.budget import Budget
from extboost.sources.arrays import from_strings
from extboost.sources.batch import Batch, Kind, Typed
from extboost.store.sides import decode_numbers, decode_side, decode_texts, with_words
from extboost.store.store import Store
from extboost.store.stream import pages_in_order, queued_bytes

_BYTES_A_VALUE = 32  # decoded, filtered, and handed to Arrow


@dataclass(frozen=True)
class ExactRows:
    block: int
    batch: Batch
    units: np.ndarray  # (rows,) int64: each row's number in the store, or that of its query's first row


class ExactColumns:
    def __init__(self, store: Store) -> None:
        self.store, label = store, store.label
        own = Typed(label.name, Kind.CATEGORY if label.is_text else Kind.NUMBER, label.arrow_type)
        self._columns = {column.name: column for column in (own, *store.coding.kept)}
        self._pages = {label.name: store.coding.side_pages["label"], **store.coding.kept_pages}
        self._classes = from_strings(list(map(str, label.values))) if label.is_text else None

    def typed(self, option: str, names: Sequence[str]) -> list[Typed]:
        for name in set(names) - self._columns.keys():
            features = [field.name for field in self.store.bins.fields]
            if name in features:
                cause = f"the store has only the bins of {name!r}, not its values."
            elif name in self.store.coding.dropped:
                cause = f"{name!r} was left out of the store."
            else:
                cause = f"the store has no column {name!r}.{suggestion(name, [*features, *self._columns])}"
                cause += f" If it is text, write it in quotes: {name!r}." * option.endswith("where")
            raise UsageError(
                f"{option}: {cause} It has the values of {', '.join(map(repr, self._columns))}. "
                "To add another, ingest again with --keep."
            )
        return [self._columns[name] for name in names]

    def condition(self, texts: Sequence[str], option: str) -> Condition:
        return Condition(texts, lambda names: [column.field for column in self.typed(option, names)], option)

    def blocks(self, names: Sequence[str], budget: Budget, blocks: Sequence[int] | None) -> Generator[ExactRows]:
        store, queries = self.store, self.store.coding.side_pages.get("query_starts")
        pages = sorted({self._pages[name] for name in names} | ({queries} if queries else set()))
        needed = queued_bytes(store, pages) + _BYTES_A_VALUE * store.coding.block_rows * len(pages)
        budget.require(needed, f"Choosing rows by {len(pages):,} columns")
        units = np.zeros(1, np.int64)
        with closing(pages_in_order(store, pages, blocks)) as loaded:
            for block, read in loaded:
                first, end = store.block_starts[block : block + 2].tolist()
                if queries is None:
                    units = np.arange(first, end)
                elif len(starts := decode_side("query_starts", read[queries], end - first)) > 1:
                    units = np.repeat(first + starts[:-1], np.diff(starts))
                else:
                    units = np.full(end - first, units[-1])

                def place(row: int, first: int = first) -> str:
                    return f"Row {first + row + 1:,} of {store.name}"

                columns = {name: self._decoded(name, read[self._pages[name]], end - first) for name in names}
                yield ExactRows(block, Batch(end - first, columns, None, place), units)

    def _decoded(self, name: str, page: np.ndarray, rows: int) -> np.ndarray | pa.Array:
        if self._columns[name].kind is not Kind.CATEGORY:
            return decode_numbers(page, rows)
        if name == self.store.label.name:
            return with_words(decode_numbers(page, rows).astype(np.int32), self._classes)
        return decode_texts(page, rows)
