"""Using each row's leaf, in the order of the rows."""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type"

import numpy as np
from numba import uint64

from extboost.runtime.jit import kernel


@kernel
def add_values(margins: np.ndarray, leaves: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """`out = margins + values[leaves]`."""
    for row in range(uint64(len(leaves))):
        out[row] = margins[row] + values[leaves[row]]


@kernel
def sum_by_leaf(leaves: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums`, a complex number for each node: one addition serves its gradient and its hessian."""
    for row in range(uint64(len(leaves))):
        sums[leaves[row]] += complex(gradient[row], hessian[row])
