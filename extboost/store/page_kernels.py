"""The loops of `page_checks`. They trust nothing in a page."""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="assignment, call-overload, return-value"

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
def entries_are_within(heading: np.ndarray, first: int, entries: np.ndarray, rows: int, limits: np.ndarray) -> bool:
    """Whether a run's entries, which start at `first` in the list of a sound `heading`, are below their `limits`."""
    listed, start = np.int64(heading[0]), -first
    for number in range(1, listed + 1):
        end, previous = np.int64(heading[listed + number]) - first, -1
        for index in range(max(start, 0), min(end, len(entries))):
            row = np.int64(entries[index] & 0xFFFF)
            if not previous < row < rows or entries[index] >> 16 >= limits[heading[number]]:
                return False
            previous = row
        start = end
    return True


@kernel
def heading_is_sound(heading: np.ndarray, features: int) -> bool:
    """Whether its features and the ends of their entries ascend."""
    listed = np.int64(heading[0])
    if not listed or len(heading) != 1 + 2 * listed or heading[listed] >= features or not heading[listed + 1]:
        return False
    for number in range(2, listed + 1):
        if heading[number] <= heading[number - 1] or heading[listed + number] <= heading[listed + number - 1]:
            return False
    return True
