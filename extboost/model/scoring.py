"""Margins for the batches of any source, on several threads and within the budget."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from extboost.errors import DataError, UsageError
from extboost.ingestion.columns import column_number
from extboost.model.answers import Cells, Margins
from extboost.model.columns import FeatureFinder, moved_columns
from extboost.model.drift import LEAST_ROWS, Drift
from extboost.model.forest import ROW_PADDING, DenseCells, SparseCells
from extboost.options.resources import MIB
from extboost.options.scoring import ScoreOptions
from extboost.runtime.budget import Budget
from extboost.runtime.progress import stage
from extboost.runtime.threads import map_ahead, thread_count
from extboost.sources.batch import Batch, Field, Kind, SparseRows
from extboost.sources.convert import converted
from extboost.sources.open import Share, open_source, whole_of
from extboost.sources.part import BATCH_SHARE
from extboost.sources.rebatch import at_most
from extboost.store.store import Store
lazy from extboost.model.model import Model

_LEAST_MEMORY = 64 * MIB
_MOST_READER_MEMORY = 1024 * MIB
_THREAD_MEMORY = 16 * MIB
_VALUE_BYTES = 40  # for each value of an answer: itself, and the arrays that it is made from


def refuse_rows(batch: Batch, wrong: np.ndarray, role: str, name: str, expected: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        value = batch.columns[name][row]
        shown = "missing" if value != value else f"{value:g}"
        raise DataError(f"{batch.place(row)}: the {role} {name!r} is {shown}, but must be {expected}. Correct the row.")


class Scorer:
    """A model bound to one source. `answers` are what will be made of each batch, if more than its margins."""

    def __init__(self, model: Model, data: Any, options: ScoreOptions, answers: Sequence[Margins] = ()) -> None:
        if isinstance(data, Store):
            raise UsageError("A store holds bins, not values, and cannot be scored. Give the data it was made from.")
        self.source = open_source(data, options)
        self._moved = moved_columns(model, whole_of(data), self.source, options)
        self._is_share = isinstance(data, Share)  # whose drift is reported together with the others'
        is_few = not self._is_share and self.source.rows is not None and self.source.rows < LEAST_ROWS
        self.drift = Drift(model.expected) if model.expected and not is_few else None
        self.findings: list[dict[str, Any]] = []  # of the columns unlike training's, once all rows are scored
        self._model, self._forest, self._options = model, model.forest, options
        self._answers = answers or [model.answer(Margins)]
        self._dense: dict[int, Field] = {}
        self._unconverted: set[str] = set()
        numbered: dict[int, int] = {}
        named = set(self.source.names)
        for index, name in enumerate(self.own_name(feature.name, "feature") for feature in model.features):
            kind = model.features[index].kind
            number = column_number(name) if self.source.is_sparse and name not in named else None
            if number is not None and kind is Kind.NUMBER:
                numbered[number] = index
            else:
                self._dense[index] = Field(name, kind)
        self._finder = FeatureFinder(numbered, len(model.features)) if numbered else None
        self._offsets = {
            role: self.own_name(model.roles[role], role) for role in ("offset", "exposure") if role in model.roles
        }
        for role, name in self._offsets.items():
            if name not in named and not self.source.is_sparse:
                raise DataError(f"{self.source.name} has no column {name!r}, which the model needs as its {role}.")

    def own_name(self, name: str, role: str) -> str:
        """What this source calls a column of the training data."""
        own = self._moved.get(name, name)
        if own is None:
            raise DataError(
                f"{self.source.name} has too few columns to include the {role}, which was {name!r} in training. "
                "Lay it out as the training data was, or name its columns with --column-names."
            )
        return own

    def map[Result](
        self,
        function: Callable[[Batch], Result],
        title: str,
        extra: Sequence[Field] = (),
        reserved: int = 0,
        working_bytes: int = 0,
    ) -> Generator[Result]:
        """`function` of each batch, in order. Batches hold the `extra` fields too: see `column`.

        `reserved` bytes of the budget are left to the caller. `function` may spend `working_bytes` on each value.
        """
        fields: dict[str, Field] = {}
        for field in (*self._dense.values(), *(Field(name, Kind.NUMBER) for name in self._offsets.values()), *extra):
            if fields.setdefault(field.name, field) != field:  # needed as two kinds, so `column` converts it
                fields[field.name] = Field(field.name, Kind.VERBATIM)
        self._unconverted = {name for name, field in fields.items() if field.kind is Kind.VERBATIM}
        threads, reader_memory, piece_rows = self._plan(reserved, _VALUE_BYTES + working_bytes)
        batches = self.source.batches(list(fields.values()), memory=reader_memory, threads=threads)

        def work(batch: Batch) -> tuple[int, Result]:
            return batch.rows, function(batch)

        pieces = at_most(piece_rows, batches)
        results = map_ahead(work, pieces, threads) if threads > 1 else (work(piece) for piece in pieces)
        with closing(batches), closing(results), stage(title, self.source.rows, "rows") as advance:  # type: ignore[type-var]
            for rows, result in results:
                advance(rows)
                yield result
        if self.drift and not self._is_share:
            self.findings = self.drift.report(self.source.name)

    def _plan(self, reserved: int, value_bytes: int) -> tuple[int, int, int]:
        """Threads, the reader's bytes, and the rows to score at a time."""
        row_bytes = 4 * len(self._dense) + value_bytes * max(sum(answer.size for answer in self._answers), 1)
        rows, few_rows = self.source.rows, min(answer.few_rows for answer in self._answers)
        if rows is not None and rows <= few_rows and rows * row_bytes <= _THREAD_MEMORY:
            return 1, _LEAST_MEMORY, few_rows
        budget = Budget.of(self._options.memory)
        budget.require(max(_LEAST_MEMORY, row_bytes) + reserved, "Scoring with this model")
        free = budget.free() - reserved
        threads = min(thread_count(self._options.threads), free // max(2 * _THREAD_MEMORY, row_bytes))
        held = threads + 2  # batches on their way from the reader to the caller
        reader_memory = min(int(0.6 * free / (1 + held / BATCH_SHARE)), _MOST_READER_MEMORY)
        piece_rows = min(max(int(0.3 * free / held) // row_bytes, 1), *(answer.most_rows for answer in self._answers))
        return threads, reader_memory, min(piece_rows, -(-rows // threads)) if rows else piece_rows

    def column(self, batch: Batch, field: Field) -> Any:
        column = batch.columns[field.name]
        if field.name in self._unconverted:
            return converted(batch, column, field)
        return column

    def numbers(self, batch: Batch, name: str) -> Batch:
        """The batch with just this column, as float64."""
        return replace(batch, columns={name: self.column(batch, Field(name, Kind.NUMBER)).astype(np.float64)})

    def offset(self, batch: Batch, checked: np.ndarray | bool = True) -> np.ndarray | None:
        """What each row's margin starts from, beside the intercept. Only the `checked` rows must have one."""
        total = None
        for role, name in self._offsets.items():
            own = self.numbers(batch, name)
            with np.errstate(all="ignore"):
                values = np.log(own.columns[name]) if role == "exposure" else own.columns[name]
            refuse_rows(own, ~np.isfinite(values) & checked, role, name, "above 0" if role == "exposure" else "finite")
            total = values if total is None else total + values
        return total

    def margins(self, batch: Batch, offset: np.ndarray | None) -> np.ndarray:
        return self._model.answer(Margins).by_output(batch.rows, offset, self.cells(batch))

    def cells(self, batch: Batch) -> Cells:
        """The batch as the trees read it. To be asked once for each, as that also counts it towards `findings`."""
        cells = np.empty((len(self._dense), batch.rows + ROW_PADDING), np.float32)
        columns = {feature: self.column(batch, field) for feature, field in self._dense.items()}
        for row, (feature, column) in zip(cells[:, : batch.rows], columns.items(), strict=True):
            self._forest.put_cells(feature, column, row)
        sparse = self._sparse_cells(batch.sparse)
        if self.drift and batch.rows:
            entries = (sparse.starts, sparse.features, batch.sparse.values) if sparse and batch.sparse else None
            self.drift.add_columns(batch.rows, columns, cells, entries)
        places = np.array([list(self._dense), np.arange(len(cells)) * cells.shape[1]], np.int64).T.copy()
        return DenseCells(cells.ravel(), 1, places), sparse

    def _sparse_cells(self, sparse: SparseRows | None) -> SparseCells | None:
        if sparse is None or self._finder is None:
            return None
        features = self._finder.features(sparse.columns)
        return SparseCells(sparse.starts, features, self._forest.entry_cells(features, sparse.values))
