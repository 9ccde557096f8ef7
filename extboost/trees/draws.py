"""Random draws as a hash of what they are for, so that none depends on the order of the work."""

from enum import IntEnum

import numpy as np
import xxhash
from numba import uint64

from extboost.runtime.jit import helper, kernel


class Purpose(IntEnum):
    ROWS = 0
    TREE = 1
    LEVEL = 2
    NODE = 3
    ROUNDING = 4
    SPLIT = 5


def key_of(purpose: Purpose, *numbers: int) -> np.uint64:
    return np.uint64(xxhash.xxh3_64_intdigest(",".join(str(int(part)) for part in (purpose, *numbers)).encode()))


@helper
def _uniform(key: np.uint64, number: np.uint64) -> float:
    """In [0, 1). The mixer is SplitMix64's."""
    bits = key + number * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
    return np.int32(bits >> uint64(33)) * 2.0**-31


@kernel
def draw(key: np.uint64, first: int, out: np.ndarray) -> None:
    """Fill float64 `out` with the draws numbered from `first`."""
    for index in range(uint64(len(out))):
        out[index] = _uniform(key, uint64(first) + index)


@kernel
def draw_for(key: np.uint64, numbers: np.ndarray, out: np.ndarray) -> None:
    """Fill it with the draws that have these uint64 `numbers`."""
    for index in range(uint64(len(out))):
        out[index] = _uniform(key, numbers[index])
