"""Adding rows to histograms. `histograms` is (slots, 2 * bins) int64: a gradient and a hessian sum for each bin.

The rows of the nodes being built are first *staged*: copied node by node, with their gradients as integers. Each word
column is then swept once, so the four lanes of one node (16 KiB) stay in L1 while its rows go by.

Indices are unchecked: the block's checksum has vouched for them.
"""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type, assignment, return-value, call-arg"

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from extboost.runtime.jit import helper, kernel

GROUP = 4  # rows whose words are loaded before any is added; a node's staged rows are padded to a multiple
LOOKAHEAD = 24  # staged rows between asking for a word and using it; the row buffer is this much longer
_LINE_WORDS = 16


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, target: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), target.as_pointer())


@intrinsic
def _add_pair(typing: Any, sums: Any, places: Any, pairs: Any, at: Any) -> Any:
    """`sums[p : p + 2] += pairs[at : at + 2]` for each p in `places`, as one 128-bit addition each."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(64), 2)
        pair = builder.load(_address(context, builder, pairs, arguments[2], arguments[3], vector), align=8)
        for lane in range(len(places)):
            target = _address(context, builder, sums, arguments[0], builder.extract_value(arguments[1], lane), vector)
            builder.store(builder.add(builder.load(target, align=8), pair), target, align=8)
        return context.get_dummy_value()

    return types.none(sums, places, pairs, at), generate


def _prefetcher(locality: int) -> Any:
    @intrinsic
    def prefetch(typing: Any, array: Any, index: Any) -> Any:
        """A hint only: an index out of bounds is harmless."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address, number = _address(context, builder, array, *arguments, ir.IntType(8)), ir.IntType(32)
            kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
            function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
            builder.call(function, [address, number(0), number(locality), number(1)])
            return context.get_dummy_value()

        return types.none(array, index), generate

    return prefetch


_fetch_now, _fetch_soon = _prefetcher(3), _prefetcher(2)


@kernel
def stage(
    order: np.ndarray,
    segments: np.ndarray,
    gradients: np.ndarray,
    slot_of_node: np.ndarray,
    block_at: int,
    entries_at: int,
    staged: np.ndarray,
    count: int,
    rows: np.ndarray,
    pairs: np.ndarray,
    totals: np.ndarray,
) -> int:
    """Append one block's sampled rows of the nodes that have a slot; return the new length of `staged`.

    gradients  (2 * block rows,) float32 holding whole numbers: each row's gradient and hessian
    staged     STAGED records, of which `count` are in use; they index `rows` and `pairs`
    totals     (nodes, 2) gains the sums of the staged rows
    """
    filled = uint64(staged[count - 1].end if count else 0)
    if segments[0, 0] > 4:
        # Many nodes pick rows all over the block, so read it in order first. A burst of prefetches would be dropped.
        seen = np.float32(0)
        for place in range(uint64(0), uint64(len(gradients)), uint64(_LINE_WORDS)):
            seen += gradients[place]
        pairs[-1] = seen > 0  # keeps the loop from being optimised away; the buffer has room to spare
    start = uint64(0)
    for segment in range(1, segments[0, 0] + 1):
        node, end = segments[segment, 0], uint64(segments[segment, 1])
        if slot_of_node[node] >= 0 and start < end <= uint64(segments[0, 1]):
            entry = staged[count]
            entry.block_at, entry.entries_at = block_at, entries_at
            entry.slot, entry.start = slot_of_node[node], filled
            gradient_sum = hessian_sum = 0
            for index in range(start, end):
                row = uint64(order[index])
                gradient, hessian = np.int64(gradients[row + row]), np.int64(gradients[row + row + uint64(1)])
                rows[filled], pairs[filled + filled], pairs[filled + filled + uint64(1)] = row, gradient, hessian
                gradient_sum, hessian_sum, filled = gradient_sum + gradient, hessian_sum + hessian, filled + uint64(1)
            while filled % uint64(GROUP):
                rows[filled], pairs[filled + filled], pairs[filled + filled + uint64(1)] = row, 0, 0
                filled += uint64(1)
            totals[node, 0] += gradient_sum
            totals[node, 1] += hessian_sum
            entry.end, count = filled, count + 1
        start = end
    return count


@kernel
def add_words(
    histograms: np.ndarray,
    staged: np.ndarray,
    rows: np.ndarray,
    pairs: np.ndarray,
    arena: np.ndarray,
    stride: int,
    words: np.ndarray,
    lane_starts: np.ndarray,
    lane_bits: np.ndarray,
    blocks_at: np.ndarray,
    later: int,
) -> None:
    """Add the staged rows' `words`. Word `w` of a block is at `arena[block_at + w * stride]`.

    A sweep picks rows all over a column, which the processor cannot foresee; from main memory that doubles its cost.
    So meanwhile the next column of each block in `blocks_at` is pulled into the cache, in order, and so is what
    lies `later` words further on: the block that will be routed next.
    """
    staged_rows = 0
    for entry in staged:
        staged_rows += entry.end - entry.start
    pace = min(len(blocks_at) * stride * GROUP // staged_rows + 1, 2 * _LINE_WORDS)  # words pulled for each group
    scattered, width = len(staged) > 4 * len(blocks_at), histograms.shape[1]
    for word in words:
        pulled = following = warmed = 0
        lanes = lane_starts[word]
        for number in range(len(staged)):
            entry = staged[number]
            while following < len(staged) - 1 and staged[following].slot == entry.slot:
                following, warmed = following + 1, 0
            groups = (uint64(entry.start // GROUP), uint64(entry.end // GROUP))
            ahead = blocks_at[min(pulled // stride, len(blocks_at) - 1)] + (word + 1) * stride + pulled % stride
            sweep = (arena, uint64(entry.block_at + word * stride), rows, pairs, groups, ahead, pace, later)
            at, next_at = uint64(entry.slot * width + 2 * lanes[0]), staged[following].slot * width + 2 * lanes[0]
            bits = uint64(lane_bits[word])
            if lanes[3] >= 0 and scattered:
                _add_four_lanes(histograms, at, sweep, True, next_at, warmed)
            elif lanes[3] >= 0:
                _add_four_lanes(histograms, at, sweep, False, 0, 0)
            elif lanes[0] >= 0 and lanes[1] >= 0:
                _add_two_lanes(histograms, at, uint64(2 * (lanes[1] - lanes[0])), bits, sweep, next_at, warmed)
            elif lanes[0] >= 0 or lanes[1] >= 0:
                lane = uint64(lanes[0] < 0)
                _add_lane(histograms, uint64(entry.slot * width + 2 * lanes[lane]), lane * bits, bits, sweep)
            pulled += (entry.end - entry.start) // GROUP * pace
            warmed += (entry.end - entry.start) // GROUP * 16


@helper
def _add_four_lanes(sums: np.ndarray, at: int, sweep: tuple, scattered: bool, next_at: int, warmed: int) -> None:
    """With many nodes in a block (`scattered`, a constant), also fetch the next one's bins, from `next_at`."""
    arena, column, rows, pairs, groups, ahead, pace, later = sweep
    for group in range(groups[0], groups[1]):
        if scattered:
            _fetch_soon(sums, next_at + (warmed & 2047))
            _fetch_soon(sums, next_at + (warmed & 2047) + 8)
        index = group * uint64(GROUP)
        first, second, third, fourth = _load_group(arena, column, rows, index, ahead, later, scattered)
        _add_word(sums, at, first, pairs, index)
        _add_word(sums, at, second, pairs, index + uint64(1))
        _add_word(sums, at, third, pairs, index + uint64(2))
        _add_word(sums, at, fourth, pairs, index + uint64(3))
        ahead, warmed = ahead + pace, warmed + 16


@helper
def _add_two_lanes(sums: np.ndarray, at: int, apart: int, bits: int, sweep: tuple, next_at: int, warmed: int) -> None:
    arena, column, rows, pairs, groups, ahead, pace, later = sweep
    mask = (uint64(1) << bits) - uint64(1)
    for group in range(groups[0], groups[1]):
        if uint64(warmed) < apart + apart:
            _fetch_soon(sums, next_at + warmed)
            _fetch_soon(sums, next_at + warmed + 8)
        index = group * uint64(GROUP)
        for word in _load_group(arena, column, rows, index, ahead, later, True):
            places = (at + uint64(2) * (word & mask), at + apart + uint64(2) * (word >> bits & mask))
            _add_pair(sums, places, pairs, index + index)
            index += uint64(1)
        ahead, warmed = ahead + pace, warmed + 16


@helper
def _add_lane(sums: np.ndarray, at: int, shift: int, bits: int, sweep: tuple) -> None:
    mask = (uint64(1) << bits) - uint64(1)
    arena, column, rows, pairs, groups, ahead, pace, later = sweep
    for group in range(groups[0], groups[1]):
        index = group * uint64(GROUP)
        for word in _load_group(arena, column, rows, index, ahead, later, True):
            _add_pair(sums, (at + uint64(2) * (word >> shift & mask),), pairs, index + index)
            index += uint64(1)
        ahead += pace


@helper
def _load_group(
    arena: np.ndarray, column: int, rows: np.ndarray, index: int, ahead: int, later: int, scattered: bool
) -> tuple:
    """Loading four words before adding any makes the sweep a fifth quicker."""
    _fetch_soon(arena, ahead)
    _fetch_soon(arena, ahead + _LINE_WORDS)
    _fetch_soon(arena, ahead + later)
    if scattered:
        for distance in range(LOOKAHEAD, LOOKAHEAD + GROUP):
            _fetch_now(arena, column + uint64(rows[index + uint64(distance)]))
    return (
        uint64(arena[column + uint64(rows[index])]),
        uint64(arena[column + uint64(rows[index + uint64(1)])]),
        uint64(arena[column + uint64(rows[index + uint64(2)])]),
        uint64(arena[column + uint64(rows[index + uint64(3)])]),
    )


@helper
def _add_word(sums: np.ndarray, at: int, word: int, pairs: np.ndarray, index: int) -> None:
    mask = uint64(0x1FE)  # a lane's code, doubled
    places = (
        at + (word << uint64(1) & mask),
        at + uint64(512) + (word >> uint64(7) & mask),
        at + uint64(1024) + (word >> uint64(15) & mask),
        at + uint64(1536) + (word >> uint64(23) & mask),
    )
    _add_pair(sums, places, pairs, index + index)


@kernel
def index_by_row(page: np.ndarray, features: np.ndarray, rows: int, entries: np.ndarray) -> None:
    """Turn a sparse page around, so that a node's histogram costs only the entries of its own rows.

    entries  uint32: `rows + 1` places in itself, where each row's entries start; then each entry's bin, doubled
    """
    listed = np.int64(page[0])
    first = 1 + 2 * listed
    for row in range(rows + 1):
        entries[row] = 0
    for index in range(first, len(page)):
        entries[1 + (page[index] & 0xFFFF)] += 1
    entries[0] = start = rows + 1
    for row in range(1, rows + 1):  # each row's start sits one place on, where filling it in will leave its end
        entries[row], start = start, start + entries[row]
    start = first
    for number in range(1, listed + 1):
        first_bin, end = features[page[number]].first_bin, first + page[listed + number]
        for index in range(start, end):
            cursor = 1 + (page[index] & 0xFFFF)
            entries[entries[cursor]] = 2 * (first_bin + (page[index] >> 16))
            entries[cursor] += 1
        start = end


@kernel
def add_entries(
    histograms: np.ndarray, staged: np.ndarray, rows: np.ndarray, pairs: np.ndarray, arena: np.ndarray
) -> None:
    """Add the staged rows' sparse entries, from `index_by_row`. The bin of a feature's usual code stays empty."""
    for entry in staged:
        if entry.entries_at < 0:
            continue
        base, at = uint64(entry.entries_at), uint64(entry.slot * histograms.shape[1])
        for index in range(uint64(entry.start), uint64(entry.end)):
            if index + uint64(8) < uint64(entry.end):
                _fetch_now(arena, base + uint64(rows[index + uint64(LOOKAHEAD)]))
                soon = base + uint64(arena[base + uint64(rows[index + uint64(8)])])
                _fetch_now(arena, soon)
                _fetch_now(arena, soon + uint64(_LINE_WORDS))
            if pairs[index + index] | pairs[index + index + uint64(1)]:  # not padding
                row = base + uint64(rows[index])
                for place in range(base + uint64(arena[row]), base + uint64(arena[row + uint64(1)])):
                    _add_pair(histograms, (at + uint64(arena[place]),), pairs, index + index)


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
def clear(histograms: np.ndarray, slots: np.ndarray) -> None:
    for slot in slots:
        sums = histograms[slot]
        for place in range(uint64(len(sums))):
            sums[place] = 0
