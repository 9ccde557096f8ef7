"""Whole histograms at a time: clearing them, and adding the threads' private copies to them."""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type"

import numpy as np
from numba import uint64

from extboost.runtime.jit import kernel


@kernel
def clear(histograms: np.ndarray, slots: np.ndarray) -> None:
    for slot in slots:
        sums = histograms[slot]
        for place in range(uint64(len(sums))):
            sums[place] = 0


@kernel
def merge(histograms: np.ndarray, slots: np.ndarray, copies: np.ndarray) -> None:
    """Add histograms `copies[:, i]` to `slots[i]`."""
    for index in range(len(slots)):
        total = histograms[slots[index]]
        for copy in range(len(copies)):
            part = histograms[copies[copy, index]]
            for place in range(uint64(len(total))):
                total[place] += part[place]


@kernel
def drain(histograms: np.ndarray, slots: np.ndarray, packed: np.ndarray, copies: np.ndarray) -> None:
    """Add `packed[copies[:, i]]` to the wide `histograms[slots[i]]`, and leave them zero."""
    for index in range(len(slots)):
        total = histograms[slots[index]]
        for copy in range(len(copies)):
            part = packed[copies[copy, index]]
            for place in range(uint64(len(part))):
                hessian = np.int64(np.int32(part[place]))
                total[place + place] += (part[place] - hessian) >> 32
                total[place + place + uint64(1)] += hessian
                part[place] = 0
