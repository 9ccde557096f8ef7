"""Metrics of a model on labelled data."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from extboost.binning.bins import Vocabulary
from extboost.binning.categories import TextCoder
from extboost.binning.texts import row_hashes, take
from extboost.errors import DataError, UsageError, stripping_hint
from extboost.ingestion.chunks import query_starts
from extboost.ingestion.opening import mention_side_files, stripped_labels
from extboost.ingestion.queries import QueryLog
from extboost.ingestion.workspace import Workspace
from extboost.losses.metrics import Metric, metrics_for
from extboost.losses.targets import Targets
from extboost.model.scoring import Scorer, refuse_rows
from extboost.options.scoring import EvaluateOptions
from extboost.runtime.budget import Budget
from extboost.runtime.progress import log
from extboost.sources.batch import Batch, Field, Kind
from extboost.sources.convert import shown
lazy from extboost.model.model import Model


@dataclass(frozen=True)
class _Rows:
    """Scored rows that have a label."""

    label: np.ndarray
    weight: np.ndarray  # empty if there are none
    margins: np.ndarray
    query: np.ndarray  # the hashes of the ids; empty unless a metric ranks

    def sums(self, metrics: Sequence[Metric]) -> list[np.ndarray]:
        starts = np.append(query_starts(self.query), len(self.query)) if len(self.query) else None
        targets = Targets(self.label, self.weight if len(self.weight) else None, None, starts)
        return [metric.partial(targets, self.margins) for metric in metrics]

    def part(self, rows: slice) -> _Rows:
        return _Rows(*(np.ascontiguousarray(array[..., rows]) for array in vars(self).values()))

    def followed_by(self, later: _Rows) -> _Rows:
        return _Rows(
            *(np.concatenate(pair, -1) for pair in zip(vars(self).values(), vars(later).values(), strict=True))
        )


def evaluate(model: Model, data: Any, options: EvaluateOptions) -> dict[str, Any]:
    metrics = metrics_for(options.metric, model.task, has_queries=True)
    if not options.side_files:
        mention_side_files(data)
    reader = _Labelled(model, Scorer(model, data, options), options, any(metric.needs_queries for metric in metrics))
    totals: list[Any] = [0.0] * len(metrics)
    with closing(_by_query(reader, metrics, options) if reader.group else _by_batch(reader, metrics)) as pieces:
        for sums in pieces:
            totals = [total + piece for total, piece in zip(totals, sums, strict=True)]
    if not reader.labelled:
        raise DataError(f"{reader.scorer.source.name} has no row with a label in {reader.label.name!r}. Check --label.")
    scores = {metric.name: metric.finish(total) for metric, total in zip(metrics, totals, strict=True)}
    for name in (name for name, score in scores.items() if math.isnan(score)):
        log.warning("%s is undefined here: the rows are all of one class, or all have weight 0.", name)
    weighted = {"weight": reader.weight} if reader.weight else {}
    return {"rows": reader.labelled, "rows_left_out": reader.read - reader.labelled, **weighted, "metrics": scores}


def _by_batch(reader: _Labelled, metrics: Sequence[Metric]) -> Generator[list[np.ndarray]]:
    return reader.map(lambda rows, _: rows.sums(metrics))


def _by_query(reader: _Labelled, metrics: Sequence[Metric], options: EvaluateOptions) -> Generator[list[np.ndarray]]:
    """Hold back each batch's last query until it has ended, and check the queries as ingest does."""
    held = None
    with Workspace(options, Budget.of(options.memory)) as workspace, closing(reader.map(lambda *both: both)) as pieces:
        queries = QueryLog(str(reader.group), workspace)
        for rows, ids in pieces:
            if ids.rows:
                queries.add(ids)
                rows = held.followed_by(rows) if held else rows
                last = query_starts(rows.query)[-1]
                held = rows.part(slice(last, None))
                yield from [rows.part(slice(last)).sums(metrics)] if last else ()
        if held and (row := queries.first_repeat()) is not None:
            raise DataError(
                f"{reader.scorer.source.name}, labelled row {row + 1:,}: its {reader.group!r} came earlier, with other "
                "groups in between. Sort the data by that column."
            )
    if held:
        yield held.sums(metrics)


class _Labelled:
    """Reads and checks the label, the weight and the query of each row."""

    def __init__(self, model: Model, scorer: Scorer, options: EvaluateOptions, ranks: bool) -> None:
        self.scorer, self._task, source = scorer, model.task, scorer.source
        texts = tuple(label for label in model.task.classes or () if isinstance(label, str))
        self._coder = TextCoder(Vocabulary(texts, has_rare=True)) if texts else None
        self._options = options
        name = options.label or source.default_label or scorer.own_name(model.task.label_name, "label")
        self.label = Field(name, Kind.CATEGORY if texts else Kind.NUMBER)
        self.weight = options.weight or source.default_weight or self._as_in_training(model, "weight")
        if self.weight and not options.weight and self.weight not in source.names:
            log.warning("%s lacks the weight column %r, so all rows count alike.", source.name, self.weight)
            self.weight = None
        self.group = (options.group or source.default_group or self._as_in_training(model, "group")) if ranks else None
        if ranks and not self.group:
            raise UsageError("A ranking metric needs the query of each row. Name its column with --group.")
        roles = ((self.weight, Kind.NUMBER), (self.group, Kind.CATEGORY))
        self._fields = [self.label, *(Field(name, kind) for name, kind in roles if name)]
        self.read = self.labelled = 0

    def _as_in_training(self, model: Model, role: str) -> str | None:
        return self.scorer.own_name(model.roles[role], role) if role in model.roles else None

    def map[Result](self, function: Callable[[_Rows, Batch], Result]) -> Generator[Result]:
        """`function` of each batch's labelled rows, and of a batch of their query ids."""

        def work(batch: Batch) -> tuple[int, int, Result]:
            rows, ids = self._rows(batch)
            return batch.rows, ids.rows, function(rows, ids)

        with closing(self.scorer.map(work, "Evaluating", self._fields)) as results:
            for read, labelled, result in results:
                self.read, self.labelled = self.read + read, self.labelled + labelled
                yield result

    def _rows(self, batch: Batch) -> tuple[_Rows, Batch]:
        label = self._text_labels(batch, self._coder) if self._coder else self._number_labels(batch)
        has_label = ~np.isnan(label)
        kept = np.flatnonzero(has_label)
        weight, query, ids = np.empty(0), np.empty(0, np.uint64), {}
        if self.weight:
            own = self.scorer.numbers(batch, self.weight)
            weight = own.columns[self.weight]
            refuse_rows(own, ~((weight >= 0) & (weight < np.inf)) & has_label, "weight", self.weight, "0 or more")
            weight = weight[kept]
        if self.group:
            ids[self.group] = take(self.scorer.column(batch, Field(self.group, Kind.CATEGORY)), kept)
            query = row_hashes(ids[self.group])
        margins, place = self.scorer.margins(batch, self.scorer.offset(batch, has_label)), batch.place
        rows = _Rows(label[kept], weight, margins.take(kept, axis=1), query)
        return rows, Batch(len(kept), ids, None, lambda row: place(int(kept[row])))

    def _text_labels(self, batch: Batch, coder: TextCoder) -> np.ndarray:
        column = stripped_labels(self.scorer.column(batch, self.label), self._options)
        codes = coder.codes(column)
        if (unknown := codes == coder.unknown).any():
            row = int(unknown.argmax())
            text = column[row].as_py()
            hint = stripping_hint(text, self._task.classes or ())
            raise DataError(f"{batch.place(row)}: {self._task.unknown_class(shown(text))}{hint}")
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
