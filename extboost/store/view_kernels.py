"""The loops that copy chosen rows and columns out of a store's pages."""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type, assignment"

import numpy as np
from numba import uint32, uint64

from extboost.runtime.jit import kernel


@kernel
def take(words: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for index in range(uint64(len(rows))):
        out[index] = words[rows[index]]


@kernel
def add_lane(
    words: np.ndarray, rows: np.ndarray, shift: int, mask: int, unit: int, table: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` what `table` has for the lane's values or, without a table, their multiple of `unit`."""
    for index in range(uint64(len(rows))):
        value = uint32(words[rows[index]] >> uint32(shift) & uint32(mask))
        out[index] += table[value] if len(table) else uint32(value * uint32(unit))


@kernel
def pick_entries(
    heading: np.ndarray,
    first: int,
    entries: np.ndarray,
    numbers: np.ndarray,
    places: np.ndarray,
    found: np.ndarray,
    out: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Append a run's entries to `out`, for the features that have `numbers` and the rows that have `places`.

    found   (2, listed): the features with any, and the ends of their entries
    counts  how many features and entries there are so far
    """
    listed, start, count = np.int64(heading[0]), -first, counts[1]
    for number in range(1, listed + 1):
        end, before = np.int64(heading[listed + number]) - first, count
        feature = np.int64(numbers[heading[number]] if len(numbers) else heading[number])
        for index in range(max(start, 0), min(end, len(entries)) if feature >= 0 else 0):
            place = places[entries[index] & 0xFFFF]
            out[count] = entries[index] & 0xFFFF0000 | place & 0xFFFF
            count += place >= 0
        if count > before:
            found[0, counts[0]], found[1, counts[0]] = feature, count
            counts[0] += 1
        start = end
    counts[1] = count
