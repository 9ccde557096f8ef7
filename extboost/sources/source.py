"""A run of files or tables, read as one table."""

import copy
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa

from extboost.errors import DataError, suggestion
from extboost.runtime.progress import log
from extboost.sources.batch import Batch, Field, Kind, SparseRows, Typed
from extboost.sources.convert import convert, shown
from extboost.sources.inference import Finding, survey
from extboost.sources.memory import TablePart
from extboost.sources.part import Batches, Part, rows_per_batch
from extboost.sources.rebatch import at_most, coalesced

_NUMBERED = re.compile(r"f(0|[1-9][0-9]{0,9})")
_SURVEYED_TOGETHER = 8  # columns; with many more, a whole row group is decoded for the sake of its first rows


class Parts(Protocol):
    """Where a source's parts come from."""

    rereadable: bool
    listed: bool  # going through the parts reads none of their rows

    def peek(self) -> Iterator[Part]:
        """The leading parts, or all of them, without using any up."""

    def take(self) -> Iterator[Part]:
        """All the parts."""


class Listed:
    """Files and tables known in advance. Each is opened when its turn comes, so their number costs no memory."""

    listed = True

    def __init__(self, openers: Sequence[Callable[[], Part]], rereadable: bool = True) -> None:
        self.rereadable = rereadable
        self._openers = openers

    @cached_property
    def _first(self) -> Part:
        return self._openers[0]()

    def share(self, index: int, count: int) -> Listed:
        """One of `count` runs of them, in order."""
        total = len(self._openers)
        return type(self)(self._openers[-(-index * total // count) : -(-(index + 1) * total // count)])

    def take(self) -> Iterator[Part]:
        if self._openers:
            yield self._first
        for opener in self._openers[1:]:
            yield opener()

    peek = take


class Computed(Listed):
    """Parts that must be computed to be opened."""

    listed = False


class Source:
    """Rows in a fixed order, with the columns of the first part that has any. Later parts are matched by name."""

    def __init__(self, name: str, parts: Parts) -> None:
        first = next((part for part in parts.peek() if part.names or part.is_sparse), None)
        if first is None:
            raise DataError(f"{name} holds no rows. Check that it is the right input, and that it was written whole.")
        self.name = name
        self.names = first.names
        self.is_sparse = first.is_sparse
        self.sparse_width = first.sparse_width
        self.default_label = first.roles.get("label")
        self.default_weight = first.roles.get("weight")
        self.default_group = first.roles.get("group")
        self.rereadable = parts.rereadable
        self.cheap = parts.rereadable and parts.listed and first.cheap
        self.is_columnar = self.cheap and first.is_columnar
        self._parts = parts
        self._first = first.outline()
        self.in_memory = isinstance(first, TablePart)
        self._findings: dict[str, Finding] = {}

    def share(self, index: int, count: int) -> Source:
        """The same columns, and the rows of one of `count` runs of its parts."""
        assert isinstance(self._parts, Listed)
        twin = copy.copy(self)
        twin._parts = self._parts.share(index, count)
        vars(twin).pop("rows", None)
        return twin

    @cached_property
    def rows(self) -> int | None:
        """The number of rows, if it can be known without reading them."""
        if not self._parts.listed:
            return None
        total = 0
        for part in self._parts.peek():
            if part.rows is None:
                return None
            total += part.rows
        return total

    def infer(self, names: Sequence[str], categorical: Collection[str] = ()) -> tuple[Field, ...]:
        """The kinds of these columns; those in `categorical` are categories whatever they hold."""
        self._require(self._first, names)
        categorical = set(categorical)
        judged = [name for name in names if name not in categorical]
        self._find(judged if self.rereadable else names)  # `type_name` may be asked once the rows are gone
        for name in judged:
            if self._findings[name].doubt:
                log.warning("Column %r %s", name, self._findings[name].doubt)
        return tuple(Field(name, Kind.CATEGORY if name in categorical else self._findings[name].kind) for name in names)

    def typed(self, names: Sequence[str], categorical: Collection[str], known: Iterable[Field]) -> list[Typed]:
        """As `infer`, with types. A column that is in `known` keeps its kind."""
        kinds = {field.name: field.kind for field in known}
        kinds |= {field.name: field.kind for field in self.infer([n for n in names if n not in kinds], categorical)}
        return [Typed(name, kinds[name], self.type_name(name)) for name in names]

    def type_name(self, name: str) -> str:
        """The column's Arrow type; for text files, the type that its leading values suggest."""
        self._require(self._first, [name])
        self._find([name])
        return self._findings[name].type_name

    def batches(self, fields: Sequence[Field], *, memory: int, threads: int) -> Batches:
        """Every row in order, holding about `memory` bytes at most. Closing it releases threads and files."""
        self._require(self._first, [field.name for field in fields])
        numbered = [field for field in fields if field.name not in self._first.positions]
        named = [field for field in fields if field.name in self._first.positions]
        spelled = any(field.kind is Kind.VERBATIM for field in fields)
        with closing(self._read(named, memory, threads, spelled)) as pieces:
            if not numbered:
                yield from coalesced(pieces, memory)
                return
            for batch in at_most(rows_per_batch(memory, 8 * len(numbered)), coalesced(pieces, memory)):
                yield self._with_dense(batch, numbered)

    def _read(self, fields: Sequence[Field], memory: int, threads: int, spelled: bool) -> Batches:
        for part in self._parts.take():
            if part.rows == 0:
                continue
            if part.is_sparse != self.is_sparse:
                raise DataError(
                    f"{part.name} and {self._first.name} cannot be read together: one is sparse and the other dense. "
                    "Give them in one format."
                )
            self._require(part, [field.name for field in fields])
            with closing(part.read(fields, memory, threads)) as batches:
                for batch in batches:
                    yield replace(batch, spelling=part.spelling) if spelled else batch

    def _find(self, names: Sequence[str]) -> None:
        unknown = [name for name in names if name not in self._findings]
        if named := [name for name in unknown if name in self._first.positions]:
            step = _SURVEYED_TOGETHER if self.is_columnar else len(named)
            for start in range(0, len(named), step):
                self._findings |= survey(self._parts.peek(), named[start : start + step])
            if not self.in_memory:
                pa.default_memory_pool().release_unused()  # or what the survey freed would count against the budget
        for name in unknown:  # the numbered columns of a sparse source
            self._findings.setdefault(name, Finding(Kind.NUMBER, "double"))

    @staticmethod
    def _require(part: Part, names: Iterable[str]) -> None:
        for name in names:
            if name not in part.positions and not (part.is_sparse and _NUMBERED.fullmatch(name)):
                listing = ", ".join(map(shown, part.names[:8])) + (", ..." if len(part.names) > 8 else "")
                nearest = suggestion(name, part.names)
                columns = f" Its columns are {listing}." if listing else ""
                raise DataError(f"{part.name} has no column {name!r}.{nearest}{columns}{part.absence_hint}")

    def _with_dense(self, batch: Batch, fields: Sequence[Field]) -> Batch:
        assert batch.sparse is not None
        dense = _dense_columns(batch.sparse, np.array([int(field.name[1:]) for field in fields]))
        spelling = self._first.spelling
        columns = {f.name: convert(values, f, spelling, batch.place) for f, values in zip(fields, dense, strict=True)}
        return replace(batch, columns={**batch.columns, **columns})


def _dense_columns(sparse: SparseRows, wanted: np.ndarray) -> list[np.ndarray]:
    ordered, position = np.unique(wanted, return_inverse=True)
    rows = len(sparse.starts) - 1
    slot = np.minimum(np.searchsorted(ordered, sparse.columns), len(ordered) - 1)
    hit = ordered[slot] == sparse.columns
    dense = np.zeros((len(ordered), rows), sparse.values.dtype)
    dense[slot[hit], np.repeat(np.arange(rows), np.diff(sparse.starts))[hit]] = sparse.values[hit]
    return [dense[index] for index in position]
