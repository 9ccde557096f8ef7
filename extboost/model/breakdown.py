"""The report of `evaluate --by`: the metrics and totals of each segment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from extboost.errors import DataError
from extboost.ingestion.workspace import Workspace
from extboost.losses.metrics import Metric
from extboost.model import segment_sums
from extboost.model.rows import Rows
from extboost.model.segments import Segments
from extboost.model.totals import Totals
from extboost.options.resources import MIB

MEMORY = segment_sums.MEMORY + 8 * MIB  # with the names of the segments
_RECORD_BYTES = 1500  # as a dictionary, its copy for JSON, and text


class Breakdown:
    def __init__(self, segments: Segments, metrics: Sequence[Metric], totals: Totals, workspace: Workspace) -> None:
        self._segments, self._metrics, self._totals, self._workspace = segments, metrics, totals, workspace
        self._sums = segment_sums.SegmentSums(lambda rows: [totals.sums(rows), *rows.sums(metrics)], workspace)

    def add(self, rows: Rows) -> None:
        """Queries are whole."""
        name, count = self._segments.field.name, len(self._segments)
        if len(rows.query) and ((rows.query[1:] == rows.query[:-1]) & (rows.segment[1:] != rows.segment[:-1])).any():
            raise DataError(
                f"Column {name!r} changes within a query, but a ranking metric scores whole queries. "
                "Give --by a column that has one value for each query."
            )
        needed = count * (1 + len(self._totals.classes)) * _RECORD_BYTES
        if needed > self._workspace.memory // 2:
            self._workspace.budget.require(2 * needed, f"A report on {count:,} or more values of {name!r}")
        self._sums.add(rows)

    def report(self) -> dict[str, Any]:
        totals, scores, sums = self._totals, {}, {}
        for number, (own, *of_metrics) in self._sums.results():
            sums[number] = own
            scores[number] = {
                each.name: each.finish(part) for each, part in zip(self._metrics, of_metrics, strict=True)
            }
        order = self._segments.in_order()
        report = {
            "by": self._segments.field.name,
            **totals.comparison(np.sum([sums[number] for _, number in order], axis=0)),
            "segments": [
                {"segment": name, **totals.sizes(sums[number]), **scores[number], **totals.comparison(sums[number])}
                for name, number in order
            ],
        }
        if totals.classes:
            report["classes"] = [
                {"segment": name, **record} for name, number in order for record in totals.by_class(sums[number])
            ]
        return report
