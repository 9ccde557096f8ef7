"""The columns of a file of predictions."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from extboost.errors import UsageError
from extboost.losses.robust import Quantile
from extboost.losses.task import Task
from extboost.model.answers import BIAS, Leaves, ListedContributions, Margins, TrainingColumns
from extboost.model.scoring import Scorer
from extboost.options.scoring import WriteOptions
from extboost.sources.arrays import from_numbers, from_strings
from extboost.sources.batch import Batch, Field, Kind
lazy from extboost.model.model import Model


def _class_names(task: Task) -> list[Any]:
    return [str(label).lower() if isinstance(label, bool) else label for label in task.classes or ()]


def _by_output(stem: str, task: Task) -> list[str]:
    objective = task.objective
    if objective.outputs == 1:
        return [stem]
    suffixes = objective.levels if isinstance(objective, Quantile) else _class_names(task) or range(objective.outputs)
    return [f"{stem}_{suffix}" for suffix in suffixes]


def _own_names(model: Model, options: WriteOptions) -> list[str]:
    task = model.task
    names = _by_output("prediction", task)
    if task.classes:
        names = ["prediction", *(f"probability_{label}" for label in _class_names(task))]
    if options.margin:
        names += _by_output("margin", task)
    if options.leaves:
        names += [f"leaf_{tree}" for tree in range(len(model.trees))]
    if options.contributions:
        features = TrainingColumns(model).listed
        for stem, bias in zip(_by_output("contribution", task), _by_output(BIAS, task), strict=True):
            names += [*(f"{stem}_{feature}" for feature in features), bias]
    return names


def _label_array(classes: Sequence[Any]) -> pa.Array:
    return from_strings(classes) if isinstance(classes[0], str) else from_numbers(np.array(classes))


class Tables:
    """The columns of the output, a batch at a time: those kept, the predictions, then whatever else was asked for."""

    def __init__(self, model: Model, data: Any, options: WriteOptions) -> None:
        self._task, self._with_margins = model.task, options.margin
        self._labels = _label_array(model.task.classes) if model.task.classes else None
        self.names = [*options.keep, *_own_names(model, options)]
        for name in (name for name, count in Counter(self.names).items() if count > 1):
            if name in options.keep:
                raise UsageError(f"--keep {name} clashes with a column of the predictions. Rename it in the data.")
            raise UsageError(f"Two columns would be named {name!r}. Take arrays from model.predict_batches instead.")
        self.kept = [Field(name, Kind.VERBATIM) for name in options.keep]
        self._margins = model.answer(Margins)
        asked = {Leaves: options.leaves, ListedContributions: options.contributions}
        self._others = [model.answer(kind) for kind, wanted in asked.items() if wanted]
        self.scorer = Scorer(model, data, options, [self._margins] * (2 if options.margin else 1) + self._others)

    def map[Result](
        self, function: Callable[[list[pa.Array], str], Result], reserved: int = 0, working_bytes: int = 0
    ) -> Generator[Result]:
        """`function` of each batch's columns and of where it came from. The bytes are as for `Scorer.map`."""

        def work(batch: Batch) -> Result:
            return function(self._columns(batch), batch.place(0))

        return self.scorer.map(work, "Predicting", self.kept, reserved, working_bytes)

    @property
    def rows(self) -> int | None:
        return self.scorer.source.rows

    @property
    def findings(self) -> list[dict[str, Any]]:
        return self.scorer.findings

    def type_name(self, kept: str) -> str:
        return self.scorer.source.type_name(kept)

    def _columns(self, batch: Batch) -> list[pa.Array]:
        kept: list[pa.Array] = [batch.columns[field.name] for field in self.kept]
        kept = [column.dictionary_decode() if pa.types.is_dictionary(column.type) else column for column in kept]
        piece = batch.rows, self.scorer.offset(batch), self.scorer.cells(batch)
        return kept + self._own(self._margins.by_output(*piece), [answer.of(*piece) for answer in self._others])

    def no_rows(self) -> list[pa.Array]:
        own = self._own(np.empty((self._margins.size, 0)), [answer.blank(0) for answer in self._others])
        return [from_strings([])] * len(self.kept) + own

    def _own(self, margins: np.ndarray, others: Sequence[np.ndarray]) -> list[pa.Array]:
        numbers = list(margins) if self._with_margins else []
        for answer, values in zip(self._others, others, strict=True):
            numbers.extend(np.ascontiguousarray(values.reshape(len(values), answer.size).T))
        return [*self._predictions(margins), *map(from_numbers, numbers)]

    def _predictions(self, margins: np.ndarray) -> list[pa.Array]:
        values = self._task.objective.inverse_link(margins)
        if self._labels is None:
            return list(map(from_numbers, values))
        if len(margins) == 1:
            chosen, values = (margins[0] > 0).astype(np.int64), np.concatenate([1 - values, values])
        else:
            chosen = margins.argmax(axis=0)
        return [self._labels.take(from_numbers(chosen)), *map(from_numbers, values)]
