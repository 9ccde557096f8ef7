"""Reading and checking what evaluation needs of each row."""

from collections.abc import Callable, Generator
from contextlib import closing

import numpy as np

from extboost.binning.bins import Vocabulary
from extboost.binning.categories import TextCoder
from extboost.binning.texts import row_hashes, take
from extboost.errors import DataError, UsageError, stripping_hint
from extboost.filters.condition import Condition
from extboost.ingestion.chunks import filtered
from extboost.ingestion.columns import column_number
from extboost.ingestion.opening import stripped_labels
from extboost.model import breakdown
from extboost.model.rows import Rows
from extboost.model.scoring import Scorer, refuse_rows
from extboost.model.segments import Segments
from extboost.options.scoring import EvaluateOptions
from extboost.runtime.progress import log
from extboost.sources.batch import Batch, Field, Kind
from extboost.sources.convert import shown
lazy from extboost.model.model import Model

_METRIC_BYTES = 56  # for each margin, while a metric is computed


class Labelled:
    """Reads and checks the label, the weight, the query and the segment of each row."""

    def __init__(self, model: Model, scorer: Scorer, options: EvaluateOptions, ranks: bool) -> None:
        self.scorer, self._task, source = scorer, model.task, scorer.source
        texts = tuple(label for label in model.task.classes or () if isinstance(label, str))
        self._coder = TextCoder(Vocabulary(texts, has_rare=True)) if texts else None
        self._options = options
        # Of sparse data, a numbered column may have been given a role. The source's own default is then not it.
        is_sparse = source.is_sparse and model.sparse_width is not None
        numbered = {role: name for role, name in model.roles.items() if is_sparse and column_number(name) is not None}
        name = (
            options.label
            or numbered.get("label")
            or source.default_label
            or scorer.own_name(model.task.label_name, "label")
        )
        self.label = Field(name, Kind.CATEGORY if texts else Kind.NUMBER)
        self.weight = (
            options.weight or numbered.get("weight") or source.default_weight or self._as_in_training(model, "weight")
        )
        if self.weight and not (options.weight or "weight" in numbered) and self.weight not in source.names:
            log.warning("%s lacks the weight column %r, so all rows count alike.", source.name, self.weight)
            self.weight = None
        self.group = (options.group or source.default_group or self._as_in_training(model, "group")) if ranks else None
        if ranks and not self.group:
            raise UsageError("A ranking metric needs the query of each row. Name its column with --group.")
        roles = ((self.weight, Kind.NUMBER), (self.group, Kind.CATEGORY))
        self._fields = [self.label, *(Field(name, kind) for name, kind in roles if name)]
        self.segments = None if options.by is None else Segments(scorer, options.by)
        self._exposure = None
        if self.segments is not None:
            self._fields.append(self.segments.field)
            self._exposure = self._as_in_training(model, "exposure")
        known = [self.label, *(Field(feature.name, feature.kind) for feature in model.features)]
        self.condition = Condition.on_source(options.conditions, source, (), known)
        self._fields += self.condition.fields if self.condition else []
        self.read = self.passed = self.labelled = 0

    def _as_in_training(self, model: Model, role: str) -> str | None:
        return self.scorer.own_name(model.roles[role], role) if role in model.roles else None

    def map[Result](self, function: Callable[[Rows, Batch], Result]) -> Generator[Result]:
        """`function` of each batch's labelled rows, and of a batch of their query ids."""

        def work(batch: Batch) -> tuple[int, int, int, Result]:
            passing = batch
            if self.condition:
                columns = {field.name: self.scorer.column(batch, field) for field in self.condition.fields}
                if self._coder and self.label.name in columns:
                    columns[self.label.name] = stripped_labels(columns[self.label.name], self._options)
                passing = filtered(batch, self.condition.holds(columns))
            rows, ids = self._rows(passing)
            return batch.rows, passing.rows, ids.rows, function(rows, ids)

        reserved = 0 if self.segments is None else breakdown.MEMORY
        with closing(self.scorer.map(work, "Evaluating", self._fields, reserved, _METRIC_BYTES)) as results:
            for read, passed, labelled, result in results:
                self.read, self.passed, self.labelled = self.read + read, self.passed + passed, self.labelled + labelled
                yield result

    def _rows(self, batch: Batch) -> tuple[Rows, Batch]:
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
        segment = np.empty(0, np.uint16) if self.segments is None else self.segments.numbers(batch, kept)
        exposure = np.empty(0)
        if self._exposure:
            exposure = self.scorer.numbers(batch, self._exposure).columns[self._exposure][kept]
        margins, place = self.scorer.margins(batch, self.scorer.offset(batch, has_label)), batch.place
        rows = Rows(label[kept], margins.take(kept, axis=1), weight, query, segment, exposure)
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
