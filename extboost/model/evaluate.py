"""Metrics of a model on labelled data."""

import math
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from extboost.errors import DataError
from extboost.filters.condition import Condition
from extboost.ingestion.chunks import query_starts
from extboost.ingestion.opening import mention_side_files
from extboost.ingestion.queries import QueryLog
from extboost.ingestion.workspace import Workspace
from extboost.losses.metrics import Metric, metrics_for
from extboost.model.breakdown import Breakdown
from extboost.model.labelled import Labelled
from extboost.model.rows import Rows
from extboost.model.scoring import Scorer
from extboost.model.totals import Totals
from extboost.options.scoring import EvaluateOptions
from extboost.runtime.budget import Budget
from extboost.runtime.progress import log
lazy from extboost.model.model import Model
lazy from extboost.model.remote import cluster_scored

Pieces = Generator[tuple[Rows, list[np.ndarray]]]  # rows, and the sums of each metric over them


@dataclass
class Scored:
    """The metrics' sums over some rows."""

    source_name: str
    label: str
    weight: str | None
    totals: list[Any]
    read: int
    passed: int
    labelled: int
    condition: Condition | None

    def report(self, metrics: Sequence[Metric]) -> dict[str, Any]:
        if self.condition and self.read and not self.passed:
            raise self.condition.refusal(self.source_name, self.read)
        if not self.labelled:
            raise DataError(f"{self.source_name} has no row with a label in {self.label!r}. Check --label.")
        scores = {metric.name: metric.finish(total) for metric, total in zip(metrics, self.totals, strict=True)}
        for name in (name for name, score in scores.items() if math.isnan(score)):
            log.warning("%s is undefined here: the rows are all of one class, or all have weight 0.", name)
        weighted = {"weight": self.weight} if self.weight else {}
        return {"rows": self.labelled, "rows_left_out": self.read - self.labelled, **weighted, "metrics": scores}


def evaluate(model: Model, data: Any, options: EvaluateOptions) -> dict[str, Any]:
    metrics = metrics_for(options.metric, model.task, has_queries=True)
    if not options.side_files:
        mention_side_files(data)
    if options.on_cluster:
        return cluster_scored(model, data, options).report(metrics)
    reader = reader_of(model, data, options, metrics)
    with ExitStack() as stack:
        breakdown = None
        if reader.segments is not None:
            workspace = stack.enter_context(Workspace(options, Budget.of(options.memory)))
            breakdown = Breakdown(reader.segments, metrics, Totals(model.task, weighted=bool(reader.weight)), workspace)
        report = scored(reader, metrics, query_log(reader, options, stack), breakdown).report(metrics)
        return report | breakdown.report() if breakdown else report


def reader_of(model: Model, data: Any, options: EvaluateOptions, metrics: Sequence[Metric]) -> Labelled:
    return Labelled(model, Scorer(model, data, options), options, any(metric.needs_queries for metric in metrics))


def query_log(reader: Labelled, options: EvaluateOptions, held: ExitStack) -> QueryLog | None:
    """Only if a metric ranks."""
    if not reader.group:
        return None
    return QueryLog(str(reader.group), held.enter_context(Workspace(options, Budget.of(options.memory))))


def scored(
    reader: Labelled, metrics: Sequence[Metric], queries: QueryLog | None, breakdown: Breakdown | None = None
) -> Scored:
    totals: list[Any] = [0.0] * len(metrics)
    with closing(_by_query(reader, metrics, queries) if queries else _by_batch(reader, metrics)) as pieces:
        for rows, sums in pieces:
            totals = [total + piece for total, piece in zip(totals, sums, strict=True)]
            if breakdown:
                breakdown.add(rows)
    name, counts = reader.scorer.source.name, (reader.read, reader.passed, reader.labelled)
    return Scored(name, reader.label.name, reader.weight, totals, *counts, reader.condition)


def _by_batch(reader: Labelled, metrics: Sequence[Metric]) -> Pieces:
    return reader.map(lambda rows, _: (rows, rows.sums(metrics)))


def _by_query(reader: Labelled, metrics: Sequence[Metric], queries: QueryLog) -> Pieces:
    """Hold back each batch's last query until it has ended, and check the queries as ingest does."""
    held = None
    with closing(reader.map(lambda *both: both)) as pieces:
        for rows, ids in pieces:
            if ids.rows:
                queries.add(ids)
                rows = Rows.joined([held, rows]) if held else rows
                last = query_starts(rows.query)[-1]
                held = rows.part(slice(last, None))
                if last:
                    ended = rows.part(slice(last))
                    yield ended, ended.sums(metrics)
        if held and (row := queries.first_repeat()) is not None:
            raise DataError(
                f"{reader.scorer.source.name}, labelled row {row + 1:,}: its {reader.group!r} came earlier, with other "
                "groups in between. Sort the data by that column."
            )
    if held:
        yield held, held.sums(metrics)
