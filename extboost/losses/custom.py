"""An objective written by the user as a Python function."""

from typing import Any

import numpy as np

from extboost.errors import UsageError
from extboost.losses.objective import Objective
from extboost.losses.targets import Targets
from extboost.options.losses import LossOptions


def read_only(array: np.ndarray) -> np.ndarray:
    """A view for a user's function, which must not change the trainer's state."""
    view = array.view()
    view.flags.writeable = False
    return view


class Custom(Objective):
    """`function(label, margin) -> (gradient, hessian)`, called for each block. Predictions are the margins."""

    name = "custom"
    default_metric = "rmse"
    own_options = ("num_class",)

    def __init__(self, options: LossOptions, outputs: int = 1) -> None:
        super().__init__(options, options.num_class or 1)
        if self.outputs > 1:
            self.default_metric = "mlogloss"

    def gradients(self, targets: Targets, margins: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> None:
        margin = self.transform(margins)
        result = self.options.objective(read_only(targets.label), read_only(margin))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise UsageError("The custom objective must return two arrays: the gradient and the hessian.")
        gradient[:] = _checked(result[0], margin.shape, "gradient").T
        hessian[:] = _checked(result[1], margin.shape, "hessian").T
        if hessian.min(initial=0) < 0:
            raise UsageError("The custom objective returned a negative hessian. Clip it, as with np.maximum(h, 1e-6).")


def _checked(returned: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
    values = np.asarray(returned, np.float64)
    if values.shape != shape:
        raise UsageError(f"The custom objective returned a {what} of shape {values.shape}; it must be {shape}.")
    if not np.isfinite(values).all():
        raise UsageError(f"The custom objective returned a {what} that is NaN or infinite.")
    return values
