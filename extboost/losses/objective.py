"""What every objective offers the trainer and the model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from extboost.errors import DataError
from extboost.losses.targets import Targets
from extboost.options.losses import LossOptions

# Each streams over all blocks and returns the sum of the function's results.
LabelTotal = Callable[[Callable[[Targets], np.ndarray]], np.ndarray]
MarginTotal = Callable[[Callable[[Targets, np.ndarray], np.ndarray]], np.ndarray]


@dataclass(frozen=True)
class LabelRange:
    lowest: float = -math.inf
    highest: float = math.inf
    wording: str = "finite"

    def excludes(self, label: Any) -> Any:
        """Whether a label, or each in an array, is out of range."""
        return (label < self.lowest) | (label > self.highest) | np.isinf(label)


NOT_NEGATIVE = LabelRange(0, wording="0 or more")
POSITIVE = LabelRange(math.ulp(0), wording="above 0")
PROBABILITY = LabelRange(0, 1, "from 0 to 1")


def weighted_sums(values: np.ndarray, targets: Targets) -> np.ndarray:
    """The weighted sum of (rows,) `values`, or of each row of (n, rows) values, followed by the sum of weights."""
    if targets.weight is None:
        return np.append(values.sum(axis=-1), values.shape[-1])
    return np.append((values * targets.weight).sum(axis=-1), targets.weight.sum())


def means(sums: np.ndarray) -> np.ndarray:
    """Weighted means from a total of `weighted_sums`."""
    if not sums[-1] > 0:
        raise DataError("No row has a weight above 0. Check the weight column.")
    return sums[:-1] / sums[-1]


def offsets(targets: Targets) -> np.ndarray:
    return np.zeros(len(targets.label)) if targets.offset is None else targets.offset


class Objective(ABC):
    """A loss. Margins, gradients and hessians are C-contiguous float64 arrays of shape (outputs, rows)."""

    name: ClassVar[str]
    default_metric: str
    needs_preparing = False
    label_range = LabelRange()
    own_options: tuple[str, ...] = ()  # the fields of LossOptions that it reads, saved with the model

    def __init__(self, options: LossOptions, outputs: int = 1) -> None:
        self.options = options
        self.outputs = outputs
        # Scores crowd around the intercept when eta is small, so that is where AUC's bins are finest.
        self.centre = 0.0

    def intercept(self, total: LabelTotal) -> np.ndarray:
        """The (outputs,) margin that boosting starts from, on top of any offset."""
        intercept = np.asarray(self._fit_intercept(total), np.float64)
        if not np.isfinite(intercept).all():
            raise DataError(f"The labels, weights or offsets are too large for {self.name}. Scale them down.")
        self.centre = float(intercept[0])
        return intercept

    def _fit_intercept(self, total: LabelTotal) -> np.ndarray:
        return np.zeros(self.outputs)

    def prepare(self, total: MarginTotal) -> None:  # noqa: B027
        """With `needs_preparing`: take a statistic of all rows, before each round's gradients."""

    @abstractmethod
    def gradients(self, targets: Targets, margins: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        """Fill `gradient` and `hessian`, without row weights. Safe to call from several threads."""

    def rows_unused(self, targets: Targets, output: int) -> np.ndarray | None:
        """Which rows have no part in this output's tree, if any."""
        return None

    def transform(self, margins: np.ndarray) -> np.ndarray:
        """Predictions as users get them: (rows,) for one output, otherwise (rows, outputs)."""
        predictions = self.inverse_link(margins)
        return predictions[0] if self.outputs == 1 else np.ascontiguousarray(predictions.T)

    def inverse_link(self, margins: np.ndarray) -> np.ndarray:
        """Predictions in the shape of `margins`, and perhaps the same array."""
        return margins
