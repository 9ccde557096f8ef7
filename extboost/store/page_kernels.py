"""The loops of `page_checks`. They trust nothing in a page."""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="assignment, return-value"

import numpy as np
from numba import uint32, uint64

from extboost.runtime.jit import kernel


@kernel
def lanes_are_within(words: np.ndarray, bits: int, limits: np.ndarray) -> bool:
    """Whether every value of each lane is below its entry in (4,) `limits`."""
    for lane in range(32 // bits):
        if limits[lane] < 1 << bits:
            mask, highest = uint32(((1 << bits) - 1) << lane * bits), uint32(0)
            for row in range(uint64(len(words))):
                highest = max(highest, uint32(words[row] & mask))
            if highest >> lane * bits >= limits[lane]:
                return False
    return True


@kernel
def entries_are_within(page: np.ndarray, rows: int, limits: np.ndarray) -> bool:
    """Whether a sparse page is well formed, with each feature's codes below its entry in `limits`."""
    listed = np.int64(page[0])
    start = first = 1 + 2 * listed
    if first > len(page):
        return False
    for number in range(1, listed + 1):
        feature, end = np.int64(page[number]), first + np.int64(page[listed + number])
        if feature >= len(limits) or (number > 1 and feature <= page[number - 1]) or not start < end <= len(page):
            return False
        previous = -1
        for index in range(start, end):
            row = np.int64(page[index] & 0xFFFF)
            if not previous < row < rows or page[index] >> 16 >= limits[feature]:
                return False
            previous = row
        start = end
    return listed > 0 and start == len(page)
