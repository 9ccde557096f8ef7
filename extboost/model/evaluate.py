"""Metrics of a model on labelled data."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from extboost.binning.bins import Vocabulary
from extboost.binning.categories import TextCoder
from extboost.binning.texts import NULL, row_hashes
from extboost.errors import DataError, UsageError
from extboost.losses.metrics import Metric, metrics_for
from extboost.losses.targets import Targets
from extboost.model.scoring import Scorer, refuse_rows
from extboost.options.scoring import EvaluateOptions
from extboost.runtime.progress import log
from extboost.sources.batch import Batch, Field, Kind
from extboost.sources.convert import Place, shown

if TYPE_CHECKING:
    from extboost.model.model import Model


@dataclass(frozen=True)
class _Rows:
    """Scored rows that have a label."""

    label: np.ndarray
    weight: np.ndarray | None
    margins: np.ndarray
    query: np.ndarray  # the hashes of the ids; empty unless a metric ranks
    place: Place

    def sums(self, metrics: Sequence[Metric], query_starts: np.ndarray | None = None) -> list[np.ndarray]:
        targets = Targets(self.label, self.weight, None, query_starts)
        return [metric.partial(targets, self.margins) for metric in metrics]

    def part(self, start: int, stop: int) -> "_Rows":
        weight = None if self.weight is None else self.weight[start:stop]
        margins = np.ascontiguousarray(self.margins[:, start:stop])
        return _Rows(self.label[start:stop], weight, margins, self.query[start:stop], self.place)


def evaluate(model: "Model", data: Any, options: EvaluateOptions) -> dict[str, Any]:
    metrics = metrics_for(options.metric, model.task, has_queries=True)
    ranks = any(metric.needs_queries for metric in metrics)
    reader = _Labelled(model, Scorer(model, data, options), options, ranks)
    totals: list[Any] = [0.0] * len(metrics)
    rows = 0

    def scored(batch: Batch) -> tuple[int, _Rows, list[np.ndarray] | None]:
        labelled = reader.rows(batch)
        return batch.rows, labelled, None if ranks else labelled.sums(metrics)

    queries = _Queries(reader.group or "", metrics)
    read = 0
    with closing(reader.scorer.map(scored, "Evaluating", reader.fields)) as pieces:
        for count, labelled, sums in pieces:
            read, rows = read + count, rows + len(labelled.label)
            _add(totals, queries.add(labelled) if sums is None else [sums])
    _add(totals, queries.finish())
    if not rows:
        raise DataError(f"{reader.scorer.source.name} has no row with a label in {reader.label.name!r}. Check --label.")
    scores = {metric.name: metric.finish(total) for metric, total in zip(metrics, totals, strict=True)}
    for name in (name for name, score in scores.items() if score != score):
        log.warning("%s is undefined here: the rows are all of one class, or all have weight 0.", name)
    weighted = {"weight": reader.weight} if reader.weight else {}
    return {"rows": rows, "rows_left_out": read - rows, **weighted, "metrics": scores}


def _add(totals: list[Any], pieces: Iterable[list[np.ndarray]]) -> None:
    for sums in pieces:
        for index, piece in enumerate(sums):
            totals[index] += piece


class _Labelled:
    """Reads and checks the label, the weight and the query of each row."""

    def __init__(self, model: "Model", scorer: Scorer, options: EvaluateOptions, ranks: bool) -> None:
        self.scorer, self._task, source = scorer, model.task, scorer.source
        texts = tuple(label for label in model.task.classes or () if isinstance(label, str))
        self._coder = TextCoder(Vocabulary(texts, has_rare=True)) if texts else None
        name = options.label or source.default_label or model.task.label_name
        self.label = Field(name, Kind.CATEGORY if texts else Kind.NUMBER)
        self.weight = options.weight or source.default_weight or model.roles.get("weight")
        if self.weight and not options.weight and self.weight not in source.names:
            log.warning("%s lacks the weight column %r, so all rows count alike.", source.name, self.weight)
            self.weight = None
        self.group = (options.group or source.default_group or model.roles.get("group")) if ranks else None
        if ranks and not self.group:
            raise UsageError("A ranking metric needs the query of each row. Name its column with --group.")
        roles = ((self.weight, Kind.NUMBER), (self.group, Kind.CATEGORY))
        self.fields = [self.label, *(Field(name, kind) for name, kind in roles if name)]

    def rows(self, batch: Batch) -> _Rows:
        label = self._text_labels(batch, self._coder) if self._coder else self._number_labels(batch)
        has_label = ~np.isnan(label)
        kept = slice(None) if has_label.all() else has_label
        weight, query = None, np.empty(0, np.uint64)
        if self.weight:
            own = self.scorer.numbers(batch, self.weight)
            weight = own.columns[self.weight]
            refuse_rows(own, ~((weight >= 0) & (weight < np.inf)) & has_label, "weight", self.weight, "0 or more")
            weight = weight[kept]
        if self.group:
            query = row_hashes(self.scorer.column(batch, Field(self.group, Kind.CATEGORY)))
            if (wrong := (query == NULL) & has_label).any():
                raise DataError(
                    f"{batch.place(int(wrong.argmax()))}: the group {self.group!r} is missing. Give it one."
                )
            query = query[kept]
        margins = np.ascontiguousarray(self.scorer.margins(batch, self.scorer.offset(batch, has_label))[:, kept])
        place = batch.place
        return _Rows(label[kept], weight, margins, query, lambda row: place(int(np.flatnonzero(has_label)[row])))

    def _text_labels(self, batch: Batch, coder: TextCoder) -> np.ndarray:
        column = self.scorer.column(batch, self.label)
        codes = coder.codes(column)
        if (unknown := codes == coder.unknown).any():
            row = int(unknown.argmax())
            raise DataError(f"{batch.place(row)}: {self._task.unknown_class(shown(column[row].as_py()))}")
        return np.where(codes == coder.missing, np.nan, codes)

    def _number_labels(self, batch: Batch) -> np.ndarray:
        own = self.scorer.numbers(batch, self.label.name)
        label = own.columns[self.label.name]
        if self._task.classes is None:
            allowed = self._task.objective.label_range
            refuse_rows(own, allowed.excludes(label), "label", self.label.name, allowed.wording)
            return label
        missing = np.isnan(label)
        numbers = self._task.class_numbers(label)
        if (unknown := (numbers < 0) & ~missing).any():
            row = int(unknown.argmax())
            raise DataError(f"{batch.place(row)}: {self._task.unknown_class(f'{label[row]:.15g}')}")
        return np.where(missing, np.nan, numbers)


class _Queries:
    """Holds back the last query of each batch until it has ended, and refuses an id that comes back."""

    def __init__(self, column: str, metrics: Sequence[Metric]) -> None:
        self._column, self._metrics = column, metrics
        self._open: list[_Rows] = []
        self._seen: list[np.ndarray] = []  # sorted runs of hashes, each over twice as long as the next

    def add(self, rows: _Rows) -> Iterator[list[np.ndarray]]:
        count = len(rows.label)
        if not count:
            return
        continues = bool(self._open) and self._open[-1].query[-1] == rows.query[0]
        starts = np.flatnonzero(np.append(not continues, rows.query[1:] != rows.query[:-1]))
        if not len(starts):
            self._open.append(rows)
            return
        self._note(rows, starts)
        self._open.append(rows.part(0, starts[-1]))
        yield from self.finish()
        self._open = [rows.part(starts[-1], count)]

    def finish(self) -> Iterator[list[np.ndarray]]:
        """The sums of the rows held back."""
        if not any(len(rows.label) for rows in self._open):
            return
        label, weight, margins, query = (
            None
            if getattr(self._open[0], name) is None
            else np.concatenate([getattr(rows, name) for rows in self._open], -1)
            for name in ("label", "weight", "margins", "query")
        )
        assert label is not None and margins is not None and query is not None
        starts = np.flatnonzero(np.concatenate([[True], query[1:] != query[:-1], [True]]))
        yield _Rows(label, weight, margins, query, str).sums(self._metrics, starts)

    def _note(self, rows: _Rows, starts: np.ndarray) -> None:
        order = np.argsort(rows.query[starts], kind="stable")
        run = rows.query[starts[order]]
        repeated = np.append(False, run[1:] == run[:-1])
        for earlier in self._seen:
            repeated |= earlier[earlier[:-1].searchsorted(run)] == run
        if repeated.any():
            raise DataError(
                f"{rows.place(int(starts[order[repeated]].min()))}: this row's {self._column!r} came earlier, "
                "with other groups in between. Sort the data by that column."
            )
        while self._seen and len(self._seen[-1]) <= 2 * len(run):
            run = np.concatenate([self._seen.pop(), run])
            run.sort()
        self._seen.append(run)
