"""Finding the leaves of rows that took no part in growing a tree, by trying all of its splits on every row.

That is thirty times the comparisons of following each row's path, but they go 32 rows to an instruction and wait for
nothing. The tree is padded to a full one and cut into *twigs* of three levels. A row's *place* is its number among the
nodes of a level. Each twig gives the next place to the rows that are at its root.
"""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type, assignment, call-arg"

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint8, uint64
from numba.core import cgutils
from numba.extending import intrinsic

from extboost.runtime.jit import kernel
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
    def of(cls, forest: Forest, output: int, rows: int) -> Sieve | None:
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
            [_twigs(levels[top : top + 3]) for top in range(0, len(levels) - 1, 3)] or [np.full(7, NONE)]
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
    """Fill `out` with the leaf of each row of a block's (words, stride) columns. `scratch` is int8.

    The stride is a multiple of 16 rows. What lies between the last row and its end is read, and has no effect.
    """
    for tile in range(0, len(out), _TILE):
        own = out[tile : tile + _TILE]
        for number in range(len(planes)):
            plane = planes[number]
            column, missing = words[plane.word, tile:], plane.codes - 1
            coding = (
                np.int64(plane.shift),
                missing,
                128 + plane.missing_first,
                -128 if plane.missing_first else missing + 128,
            )
            if plane.is_shared:
                digit = (65535 // plane.divisor, 65535 // (plane.divisor * plane.codes), missing + 1)
                _fill_plane(column, len(own), coding, digit, scratch[number])
            else:
                _fill_plane(column, len(own), coding, (), scratch[number])
        places, following = scratch[-1], scratch[-2]
        for row in range(uint64(_TILE)):
            places[row] = 0
        first, count = 0, 1
        while first < len(tests):
            for place in range(count):
                _sift_twig(scratch, tests[first + place], place, places, following)
            places, following, first = following, places, first + count
            count = 8 * count if first + 8 * count == len(tests) else 4  # a two-level first twig has four ends
        for row in range(uint64(len(own))):
            own[row] = leaves[uint8(places[row])]


class _Vectors:
    """Writes instructions on `width` rows at once. Left to itself, LLVM makes these loops three times as slow."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, width: int) -> None:
        self._builder, self._width = builder, width
        self.arguments = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def of(self, bits: int) -> Any:
        return ir.VectorType(ir.IntType(bits), self._width)

    def filled(self, value: Any, bits: int) -> Any:
        first, vector = ir.IntType(32)(0), self.of(bits)
        one = self._builder.insert_element(vector(None), self._builder.trunc(value, vector.element), first)
        return self._builder.shuffle_vector(one, one, self.of(32)(None))

    def at(self, data: Any, step: Any) -> Any:
        vectors = self._builder.bitcast(data, self.of(data.type.pointee.width).as_pointer())
        return self._builder.gep(vectors, [step])

    def load(self, data: Any, step: Any) -> Any:
        return self._builder.load(self.at(data, step), align=1)


@intrinsic
def _fill_plane(typing: Any, column: Any, rows: Any, coding: Any, digit: Any, out: Any) -> Any:
    """`coding` is the lane's shift, the missing code, what to add to the others, and the value for missing.

    In a shared lane, `digit` holds the 16-bit inverses of this digit's unit and the next one's, and its base.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _Vectors(context, builder, signature, arguments, 16)
        words, count, coded, digits, plane = vectors.arguments
        shift, missing, step, wrapped = map(
            vectors.filled, cgutils.unpack_tuple(builder, coded), (32, 8, 8, 8), strict=True
        )
        inverses = [vectors.filled(each, 16) for each in cgutils.unpack_tuple(builder, digits, len(digit))]

        def divided(value: Any, inverse: Any) -> Any:
            product = builder.mul(builder.zext(value, vectors.of(32)), builder.zext(inverse, vectors.of(32)))
            return builder.trunc(builder.lshr(product, vectors.of(32)(16)), vectors.of(16))

        with cgutils.for_range(builder, builder.lshr(builder.add(count, count.type(15)), count.type(4))) as each:
            code = builder.trunc(builder.lshr(vectors.load(words, each.index), shift), vectors.of(8))
            if inverses:
                value = builder.add(builder.zext(code, vectors.of(16)), vectors.of(16)(1))
                higher = builder.mul(divided(value, inverses[1]), inverses[2])
                code = builder.trunc(builder.sub(divided(value, inverses[0]), higher), vectors.of(8))
            code = builder.select(builder.icmp_signed("==", code, missing), wrapped, builder.add(code, step))
            builder.store(code, vectors.at(plane, each.index), align=1)
        return context.get_dummy_value()

    return types.none(column, rows, coding, digit, out), generate


@intrinsic
def _sift_twig(typing: Any, planes: Any, tests: Any, place: Any, places: Any, following: Any) -> Any:
    """Give their `following` place to the rows of a tile whose entry in `places` is `place`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors, long = _Vectors(context, builder, signature, arguments, 32), ir.IntType(64)
        scratch, numbers, root, present, out = vectors.arguments
        numbers = [builder.sext(builder.load(builder.gep(numbers, [long(at)])), long) for at in range(14)]
        starts = [builder.gep(scratch, [builder.mul(plane, long(SCRATCH_SHAPE[1]))]) for plane in numbers[::2]]
        bounds = [vectors.filled(bound, 8) for bound in numbers[1::2]]
        root, first = vectors.filled(root, 8), vectors.filled(builder.shl(root, long(3)), 8)
        with cgutils.for_range(builder, long(_TILE // 32)) as each:
            values = [vectors.load(start, each.index) for start in starts]
            right = [builder.icmp_signed(">", *pair) for pair in zip(values, bounds, strict=True)]
            ends = [builder.sub(vectors.of(8)(2 * n), builder.sext(right[3 + n], vectors.of(8))) for n in range(4)]
            halves = builder.select(right[1], ends[1], ends[0]), builder.select(right[2], ends[3], ends[2])
            reached = builder.or_(first, builder.select(right[0], halves[1], halves[0]))
            is_here = builder.icmp_signed("==", vectors.load(present, each.index), root)
            reached = builder.select(is_here, reached, vectors.load(out, each.index))
            builder.store(reached, vectors.at(out, each.index), align=1)
        return context.get_dummy_value()

    return types.none(planes, tests, place, places, following), generate
