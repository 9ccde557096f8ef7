"""Squared error, and the losses with a log link: Poisson, Tweedie and gamma."""

import numpy as np

from extboost.errors import DataError
from extboost.losses import pointwise
from extboost.losses.objective import NOT_NEGATIVE, POSITIVE, LabelTotal, Objective, means, offsets, weighted_sums
from extboost.losses.targets import Targets


class SquaredError(Objective):
    name = "reg:squarederror"
    default_metric = "rmse"

    def _fit_intercept(self, total: LabelTotal) -> np.ndarray:
        return means(total(lambda targets: weighted_sums(targets.label - offsets(targets), targets)))

    def gradients(self, targets: Targets, margins: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        np.subtract(margins, targets.label, out=gradient)
        hessian.fill(1.0)


class Tweedie(Objective):
    name = "reg:tweedie"
    default_metric = "tweedie-deviance"
    label_range = NOT_NEGATIVE
    own_options: tuple[str, ...] = ("tweedie_variance_power",)

    @property
    def power(self) -> float:
        return float(self.options.tweedie_variance_power)

    def _fit_intercept(self, total: LabelTotal) -> np.ndarray:
        """Where the gradients sum to 0. For Poisson that is total label over total exposure."""

        def sums(targets: Targets) -> np.ndarray:
            terms = pointwise.exp(np.outer([1 - self.power, 2 - self.power], offsets(targets)))
            terms[0] *= targets.label
            return weighted_sums(terms, targets)

        observed, expected = means(total(sums))
        if not observed > 0:
            raise DataError(f"{self.name} needs a label above 0, but all are 0. Check --label.")
        return np.log([observed / expected])

    def gradients(self, targets: Targets, margins: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        pointwise.tweedie_gradients(targets.label, margins[0], self.power, gradient[0], hessian[0])

    def inverse_link(self, margins: np.ndarray) -> np.ndarray:
        return pointwise.exp(margins)


class Gamma(Tweedie):
    name = "reg:gamma"
    default_metric = "gamma-deviance"
    label_range = POSITIVE
    own_options = ()
    power = 2.0


class Poisson(Tweedie):
    name = "count:poisson"
    default_metric = "poisson-deviance"
    own_options = ("max_delta_step",)
    power = 1.0
