"""What scoring can give for each row: its prediction, its margin, its leaves or its features' contributions."""

from functools import cached_property

import numpy as np

from extboost.ingestion.columns import column_number
from extboost.model.forest import DenseCells, SparseCells
from extboost.sources.part import BATCH_ROWS
lazy from extboost.model.model import Model
lazy from extboost.model.shap import Explainer

BIAS = "bias"
Cells = tuple[DenseCells, SparseCells | None]


class Margins:
    """The base of all answers. Read-only once built, so threads share it."""

    dtype: type = np.float64
    few_rows = 1024  # answered sooner than threads would start
    most_rows = BATCH_ROWS  # at a time

    def __init__(self, model: Model) -> None:
        self._forest, self._intercept, self._objective = model.forest, model.intercept[:, None], model.task.objective
        self.size = self._objective.outputs  # the values of a row
        self.shape: tuple[int, ...] = (self.size,) if self.size > 1 else ()

    def blank(self, rows: int) -> np.ndarray:
        return np.empty((rows, *self.shape), self.dtype)

    def by_output(self, rows: int, offset: np.ndarray | None, cells: Cells) -> np.ndarray:
        """(outputs, rows) margins."""
        margins = self._start(rows, offset)
        self._forest.add_to(margins, *cells)
        return margins

    def _start(self, rows: int, offset: np.ndarray | None) -> np.ndarray:
        margins = self._intercept.repeat(rows, axis=1)
        if offset is not None:
            margins += offset
        return margins

    def of(self, rows: int, offset: np.ndarray | None, cells: Cells) -> np.ndarray:
        """(rows, *shape)."""
        return np.ascontiguousarray(self.by_output(rows, offset, cells).T).reshape(rows, *self.shape)


class Predictions(Margins):
    def of(self, rows: int, offset: np.ndarray | None, cells: Cells) -> np.ndarray:
        return self._objective.transform(self.by_output(rows, offset, cells))


class Leaves(Margins):
    dtype = np.int32

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.size = len(model.trees)
        self.shape = (self.size,)

    def of(self, rows: int, offset: np.ndarray | None, cells: Cells) -> np.ndarray:
        return self._forest.leaves(rows, *cells).T.astype(self.dtype, order="C")


class TrainingColumns:
    """All features of the training data, used or not: a sparse source's by number, then those with names."""

    def __init__(self, model: Model) -> None:
        self._numbered = model.sparse_width or 0
        used = [feature.name for feature in model.features]
        named = [name for name in dict.fromkeys([*model.input_names, *used]) if self._number(name) is None]
        self._named = {name: self._numbered + index for index, name in enumerate(named)}
        self.count = self._numbered + len(named)
        self.of_features = np.array([self._named.get(name, self._number(name)) for name in used], np.intp)

    def _number(self, name: str) -> int | None:
        number = column_number(name)
        return number if number is not None and number < self._numbered else None

    @cached_property
    def listed(self) -> dict[str, int]:
        """Their places by name, leaving out the sparse ones that no tree uses, of which there may be millions."""
        return {
            f"f{place}": place for place in sorted(self.of_features.tolist()) if place < self._numbered
        } | self._named

    def names(self) -> list[str]:
        return [*(f"f{place}" for place in range(self._numbered)), *self._named]


class Contributions(Margins):
    """A column for each training feature, then the bias, which takes in the intercept and the offset."""

    few_rows = 64
    most_rows = 2048  # a row takes a hundred times as long as its margin, and Ctrl-C waits for the piece

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._outputs, self._columns = self.size, TrainingColumns(model)
        self._explainer = Explainer(model.trees, model.features, self._outputs, model.zero_as_missing)
        self._places, width = self._layout()
        self.size, self.shape = self._outputs * width, (*self.shape, width)

    def _layout(self) -> tuple[np.ndarray, int]:
        """The column of each of the model's features, and the number of columns."""
        return self._columns.of_features, self._columns.count + 1

    def of(self, rows: int, offset: np.ndarray | None, cells: Cells) -> np.ndarray:
        own = self._explainer.contributions(rows, *cells)
        spread = np.zeros((rows, self._outputs, self.shape[-1]))
        spread[:, :, self._places] = own[:, :, :-1]
        spread[:, :, -1] = own[:, :, -1] + self._start(rows, offset).T
        return spread.reshape(rows, *self.shape)


class ListedContributions(Contributions):
    """Those of `TrainingColumns.listed`, for a file."""

    def _layout(self) -> tuple[np.ndarray, int]:
        places = list(self._columns.listed.values())
        return np.searchsorted(places, self._columns.of_features), len(places) + 1
