"""Finding the leaves of rows that took no part in growing a tree, by trying all of its splits on every row.

That is thirty times the comparisons of following each row's path, but they go 32 rows to an instruction and wait for
nothing. The tree is padded to a full one and cut into *twigs* of three levels. A row's *place* is its number among the
nodes of a level. Each twig gives the next place to the rows that are at its root.
"""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type, assignment, return-value"

from dataclasses import dataclass

import numpy as np
from numba import int8, uint8, uint16, uint32, uint64

from extboost.runtime.jit import helper, kernel, loop
from extboost.trees.forest import Forest
from extboost.trees.records import NONE

_MOST_LEVELS = 8  # a place fits a byte
_LEAST_ROWS = 30_000  # with fewer, setting up costs more than it saves
_TILE = 512
_NEVER = 127
SCRATCH_SHAPE = (2**_MOST_LEVELS + 2, _TILE + 64)  # a plane for each split at most, and two of places

# One feature's codes for a tile, as signed bytes in the order in which its splits divide them.
PLANE = np.dtype([(name, np.int32) for name in ("word", "shift", "divisor", "codes", "missing_first", "is_shared")])


@dataclass(frozen=True)
class Sieve:
    planes: np.ndarray  # PLANE
    tests: np.ndarray  # (twigs, 7, 2) int16: a plane, and the greatest of its values that goes left
    leaves: np.ndarray  # (256,) uint32: the node at each last place

    @classmethod
    def of(cls, forest: Forest, output: int, rows: int) -> "Sieve | None":
        """None unless the tree is shallow and splits only on numbers in byte lanes."""
        if rows < _LEAST_ROWS:
            return None
        left, levels = forest.nodes["left"], [np.array([output])]
        while (splits := left[levels[-1]] != NONE).any() or len(levels) % 3 != 1:
            if len(levels) > _MOST_LEVELS:
                if splits.any():
                    return None
                levels.insert(0, np.array([NONE]))  # the first twig has only two levels to offer
                break
            first = np.where(splits, left[levels[-1]], levels[-1])
            levels.append(np.column_stack([first, first + splits]).ravel())
        numbers = np.concatenate(
            [_twigs(levels[top : top + 3]) for top in range(0, len(levels) - 1, 3)] or [[NONE] * 7]
        )
        nodes = forest.nodes[numbers]
        splits = (numbers != NONE) & (nodes["left"] != NONE)
        nodes = nodes[splits]
        features, bounds = forest.bin_map.features[nodes["feature"]], nodes["first_right"] + nodes["missing_left"] - 1
        if not len(nodes) or (features["is_category"] | (features["lane_bits"] != 8) | (bounds < 0)).any():
            return None
        keys = 2 * nodes["feature"] + nodes["missing_left"]
        _, firsts, plane_of = np.unique(keys, return_index=True, return_inverse=True)
        planes, features = np.zeros(len(firsts), PLANE), features[firsts]
        for name in ("word", "shift", "divisor", "codes"):
            planes[name] = features[name]
        planes["missing_first"], planes["is_shared"] = keys[firsts] & 1, features["bins"] > features["codes"]
        tests = np.tile(np.array([0, _NEVER], np.int16), (len(numbers), 1))
        tests[splits] = np.column_stack([plane_of, bounds - 128])
        return cls(planes, tests.reshape(-1, 7, 2), np.resize(levels[-1], 256).astype(np.uint32))


def _twigs(levels: list[np.ndarray]) -> np.ndarray:
    """The seven nodes of each twig whose root is in the first of three levels."""
    roots = len(levels[0])
    return np.hstack([np.resize(level, (roots, 1 << depth)) for depth, level in enumerate(levels)]).ravel()


@kernel
def sift(
    words: np.ndarray, planes: np.ndarray, tests: np.ndarray, leaves: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the leaf of each row of a block's (words, stride) columns. `scratch` is int8."""
    for tile in range(0, len(out), _TILE):
        own = out[tile : tile + _TILE]
        for number in range(len(planes)):
            _fill_plane(words[planes[number].word, tile : tile + len(own)], planes[number], scratch[number])
        places, following = scratch[-1], scratch[-2]
        for row in range(uint64(_TILE)):
            places[row] = 0
        first, count = 0, 1
        while first < len(tests):
            for place in range(count):
                _sift_twig(scratch, tests[first + place], int8(place), places, following)
            places, following, first = following, places, first + count
            count = 8 * count if first + 8 * count == len(tests) else 4  # a two-level first twig has four ends
        for row in range(uint64(len(own))):
            own[row] = leaves[uint8(places[row])]


@helper
def _fill_plane(column: np.ndarray, plane: np.record, out: np.ndarray) -> None:
    shift, missing, step = uint32(plane.shift), uint8(plane.codes - 1), uint8(128 + plane.missing_first)
    for row in range(uint64(len(column))):
        out[row] = uint32(column[row] >> (shift & uint32(31)))
    if plane.is_shared:
        # Dividing a byte is multiplying by a 16-bit inverse, which vectorises.
        divisor, codes = plane.divisor, uint16(plane.codes)
        inverse, next_inverse = uint32(65535 // divisor), uint32(65535 // (divisor * plane.codes))
        for row in range(uint64(len(column))):
            value = uint32(uint16(uint8(out[row]) + uint8(1)))
            digits, higher = (
                uint16(uint32(value * inverse) >> uint32(16)),
                uint16(uint32(value * next_inverse) >> uint32(16)),
            )
            out[row] = uint16(digits - uint16(higher * codes))
    wrapped = int8(-128) if plane.missing_first else int8(missing + step)
    for row in range(uint64(_TILE)):
        out[row] = wrapped if uint8(out[row]) == missing else int8(out[row] + step)


@loop
def _sift_twig(planes: np.ndarray, tests: np.ndarray, place: int, places: np.ndarray, following: np.ndarray) -> None:
    first = int8(place << 3)
    a, b, c, d = planes[tests[0, 0]], planes[tests[1, 0]], planes[tests[2, 0]], planes[tests[3, 0]]
    e, f, g = planes[tests[4, 0]], planes[tests[5, 0]], planes[tests[6, 0]]
    bounds = (int8(tests[0, 1]), int8(tests[1, 1]), int8(tests[2, 1]), int8(tests[3, 1]))
    last_bounds = (int8(tests[4, 1]), int8(tests[5, 1]), int8(tests[6, 1]))
    for row in range(uint64(_TILE)):
        left = _either(b[row] > bounds[1], _last(d[row], bounds[3], 0), _last(e[row], last_bounds[0], 2))
        right = _either(c[row] > bounds[2], _last(f[row], last_bounds[1], 4), _last(g[row], last_bounds[2], 6))
        reached = int8(first | _either(a[row] > bounds[0], left, right))
        following[row] = _either(places[row] == place, following[row], reached)


@helper
def _last(value: int, bound: int, left: int) -> int:
    return _either(value > bound, int8(left), int8(left + 1))


@helper
def _either(goes_right: bool, left: int, right: int) -> int:
    return right if goes_right else left
