"""The models of several folds as the outputs of one objective, so that they share every pass."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from extboost.errors import DataError
from extboost.losses.objective import LabelTotal, MarginTotal, Objective
from extboost.losses.targets import Targets
from extboost.losses.task import Task


@dataclass(frozen=True)
class Fold:
    scored: int  # the part that it is scored on
    is_forward: bool  # it learns from the parts before that, rather than from all the others

    def __str__(self) -> str:
        return f"fold {self.scored + (not self.is_forward)}"

    def unused(self, targets: Targets) -> np.ndarray:
        assert targets.part is not None
        return targets.part >= self.scored if self.is_forward else targets.part == self.scored


class Folded(Objective):
    name = "folded"

    def __init__(self, task: Task, folds: Sequence[Fold]) -> None:
        single = task.objective
        super().__init__(single.options, single.outputs * len(folds))
        self.needs_preparing = single.needs_preparing
        self.folds, self._each = folds, single.outputs
        self.tasks = [dataclasses.replace(task, objective=copy.copy(single)) for _ in folds]

    def _outputs(self, number: int) -> slice:
        return slice(number * self._each, (number + 1) * self._each)

    def measure(
        self, number: int, function: Callable[..., np.ndarray], targets: Targets, *margins: np.ndarray, scored: bool
    ) -> np.ndarray:
        """`function` of the rows that a fold is scored on, or learns from, and of its own margins."""
        fold = self.folds[number]
        rows = np.flatnonzero(targets.part == fold.scored if scored else ~fold.unused(targets))
        if not len(rows):
            return np.zeros(())
        return function(targets.only(rows), *(each[self._outputs(number)].take(rows, axis=1) for each in margins))

    def _of_training(
        self, number: int, total: Callable[..., np.ndarray], function: Callable[..., np.ndarray]
    ) -> np.ndarray:
        return total(partial(self.measure, number, function, scored=False))

    def _fit_intercept(self, total: LabelTotal) -> np.ndarray:
        intercepts = []
        for number, (fold, task) in enumerate(zip(self.folds, self.tasks, strict=True)):
            try:
                intercepts.append(task.objective.intercept(partial(self._of_training, number, total)))
            except DataError as error:
                raise DataError(f"In the rows that {fold} learns from: {error}") from error
        return np.concatenate(intercepts)

    def prepare(self, total: MarginTotal) -> None:
        for number, task in enumerate(self.tasks):
            task.objective.prepare(partial(self._of_training, number, total))

    def gradients(self, targets: Targets, margins: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        for number, (fold, task) in enumerate(zip(self.folds, self.tasks, strict=True)):
            own, is_used = self._outputs(number), ~fold.unused(targets)
            task.objective.gradients(targets, margins[own], gradient[own], hessian[own])
            gradient[own] *= is_used
            hessian[own] *= is_used

    def rows_unused(self, targets: Targets, output: int) -> np.ndarray:
        return self.folds[output // self._each].unused(targets)
