"""Adding rows to histograms. A *wide* bin is two int64, a gradient and a hessian sum. A *packed* bin is one int64 with
32 bits for each, which holds `PACKED_ROWS` rows of 16-bit gradients and is a quarter quicker to add to.

The rows of the nodes being built are first *staged*: copied node by node, with their gradients as `pairs` in the form
of a bin: (rows, 2) if wide and (rows,) if packed. So `pairs.ndim`, a constant in each compiled kernel, is the width of
a bin. Each word column is then swept once, so the four lanes of one node stay in L1 while its rows go by.

Indices are unchecked: the block's checksum has vouched for them.
"""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type, assignment, return-value, call-arg"

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from extboost.runtime.jit import check_span, helper, kernel, loop

GROUP = 4  # rows whose words are loaded before any is added; a node's staged rows are padded to a multiple
LOOKAHEAD = 24  # staged rows between asking for a word and using it; the row buffer is this much longer
PACKED_ROWS = 2**16
FULL = -1
_LINE_WORDS = 16


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, target: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), target.as_pointer())


@intrinsic
def _add_pair(typing: Any, sums: Any, places: Any, pairs: Any, at: Any) -> Any:
    """Add staged row `at` to the bin that starts at each of `places`, with one addition each."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(64), 2) if pairs.ndim == 2 else ir.IntType(64)
        place = builder.mul(arguments[3], arguments[3].type(pairs.ndim))
        pair = builder.load(_address(context, builder, pairs, arguments[2], place, vector), align=8)
        for lane in range(len(places)):
            index = builder.extract_value(arguments[1], lane)
            check_span(context, builder, sums, arguments[0], index, pairs.ndim)
            target = _address(context, builder, sums, arguments[0], index, vector)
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
    loads: np.ndarray,
) -> int:
    """Append one block's sampled rows of the nodes that have a slot; return the new length of `staged`.

    gradients  (2 * block rows,) whole numbers, int16 or float32: each row's gradient and hessian
    staged     STAGED records, of which `count` are in use; they index `rows` and `pairs`
    loads      (nodes,) LOAD, which gain the staged rows

    If packed bins could overflow, nothing is staged: their nodes are marked, and the result is FULL.
    """
    if pairs.ndim == 1 and _mark_full(segments, slot_of_node, loads):
        return FULL
    filled, out = uint64(staged[count - 1].end if count else 0), pairs.flat
    if segments[0, 0] > 4:
        # Many nodes pick rows all over the block, so read it in order first. A burst of prefetches would be dropped.
        seen = 0
        for place in range(uint64(0), uint64(len(gradients)), uint64(64 // gradients.itemsize)):
            seen += gradients[place] > 0
        out[pairs.size - 1] = seen  # keeps the loop from being optimised away; the buffer has room to spare
    start = uint64(0)
    for segment in range(1, segments[0, 0] + 1):
        node, end = segments[segment, 0], uint64(segments[segment, 1])
        if slot_of_node[node] >= 0 and start < end <= uint64(segments[0, 1]):
            entry, load = staged[count], loads[node]
            entry.block_at, entry.entries_at = block_at, entries_at
            entry.slot, entry.start = slot_of_node[node], filled
            gradient_sum = hessian_sum = 0
            for index in range(start, end):
                row = uint64(order[index])
                gradient, hessian = np.int64(gradients[row + row]), np.int64(gradients[row + row + uint64(1)])
                _put(rows, pairs, filled, row, gradient, hessian)
                gradient_sum, hessian_sum, filled = gradient_sum + gradient, hessian_sum + hessian, filled + uint64(1)
            while filled % uint64(GROUP):
                _put(rows, pairs, filled, row, gradient - gradient, gradient - gradient)
                filled += uint64(1)
            load.gradient += gradient_sum
            load.hessian += hessian_sum
            load.rows += np.int64(end - start)
            entry.end, count = filled, count + 1
        start = end
    return count


@helper
def _put(rows: np.ndarray, pairs: np.ndarray, at: int, row: int, gradient: int, hessian: int) -> None:
    rows[at] = row
    if pairs.ndim == 1:
        pairs[at] = (gradient << 32) + hessian
    else:
        pairs[at, 0], pairs[at, 1] = gradient, hessian


@helper
def _mark_full(segments: np.ndarray, slot_of_node: np.ndarray, loads: np.ndarray) -> bool:
    start, any_full = 0, False
    for segment in range(1, segments[0, 0] + 1):
        node, end = segments[segment, 0], np.int64(segments[segment, 1])
        if slot_of_node[node] >= 0 and end <= segments[0, 1] and loads[node].rows + end - start > PACKED_ROWS:
            loads[node].is_full = any_full = True
        start = end
    return any_full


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
    pace = min(len(blocks_at) * stride * GROUP // staged_rows + 1, _LINE_WORDS)  # words pulled for each group
    scattered, length, width = len(staged) > 4 * len(blocks_at), histograms.shape[1], pairs.ndim
    for word in words:
        pulled = following = warmed = 0
        lanes, bits = lane_starts[word], uint64(lane_bits[word])
        lane = np.int64(lanes[0] < 0)
        if lanes[lane] < 0:
            continue
        for number in range(len(staged)):
            entry = staged[number]
            while following < len(staged) - 1 and staged[following].slot == entry.slot:
                following, warmed = following + 1, 0
            column, count = entry.block_at + word * stride, entry.end - entry.start
            ahead = blocks_at[min(pulled // stride, len(blocks_at) - 1)] + (word + 1) * stride + pulled % stride
            own = histograms[entry.slot, width * lanes[lane] :]
            sweep = (arena[column:], rows[entry.start :], pairs[entry.start : entry.end], ahead - column, pace, later)
            next_bins = (staged[following].slot - entry.slot) * length + warmed
            if lanes[3] >= 0 and scattered:
                _add_scattered_words(own, sweep, next_bins if warmed < 1024 * width else 0)
            elif lanes[3] >= 0:
                _add_words(own, sweep)
            elif lanes[0] >= 0 and lanes[1] >= 0:
                _add_two_lanes(own, own[width * (lanes[1] - lanes[0]) :], bits, sweep, next_bins)
            else:
                _add_lane(own, uint64(lane) * bits, bits, sweep)
            pulled, warmed = pulled + count // GROUP * pace, warmed + count // GROUP * 8 * width


@loop
def _add_words(sums: np.ndarray, sweep: tuple) -> None:
    _add_four_lanes(sums, sweep, False, 0)


@loop
def _add_scattered_words(sums: np.ndarray, sweep: tuple, next_bins: int) -> None:
    _add_four_lanes(sums, sweep, True, next_bins)


@helper
def _add_four_lanes(sums: np.ndarray, sweep: tuple, scattered: bool, next_bins: int) -> None:
    """With many nodes in a block (`scattered`, a constant), also fetch the next one's bins.

    Each word is loaded four rows before it is added, so that no addition waits to learn whether an earlier one hit
    the same bin. Where one value is common, that is a fifth quicker.
    """
    column, rows, pairs, ahead, pace, later = sweep
    first, second, third, fourth = column[rows[0]], column[rows[1]], column[rows[2]], column[rows[3]]
    for group in range(uint64(len(pairs) // GROUP)):
        index = group * uint64(GROUP)
        _fetch_for_group(column, rows, index, ahead, later, scattered)
        if scattered:
            for line in range(pairs.ndim):
                _fetch_soon(sums, next_bins + 8 * line + np.int64(index) * 2 * pairs.ndim)
        _add_word(sums, uint64(first), pairs, index)
        first = column[rows[index + uint64(4)]]
        _add_word(sums, uint64(second), pairs, index + uint64(1))
        second = column[rows[index + uint64(5)]]
        _add_word(sums, uint64(third), pairs, index + uint64(2))
        third = column[rows[index + uint64(6)]]
        _add_word(sums, uint64(fourth), pairs, index + uint64(3))
        fourth, ahead = column[rows[index + uint64(7)]], ahead + pace


@loop
def _add_two_lanes(sums: np.ndarray, second_sums: np.ndarray, bits: int, sweep: tuple, next_bins: int) -> None:
    column, rows, pairs, ahead, pace, later = sweep
    mask, width = (uint64(1) << bits) - uint64(1), uint64(pairs.ndim)
    for group in range(uint64(len(pairs) // GROUP)):
        index = group * uint64(GROUP)
        _fetch_for_group(column, rows, index, ahead, later, True)
        for line in range(pairs.ndim):
            _fetch_soon(sums, next_bins + 8 * line + np.int64(index) * 2 * pairs.ndim)
        for word in _load_group(column, rows, index):
            _add_pair(sums, (width * (word & mask),), pairs, index)
            _add_pair(second_sums, (width * (word >> bits & mask),), pairs, index)
            index += uint64(1)
        ahead += pace


@loop
def _add_lane(sums: np.ndarray, shift: int, bits: int, sweep: tuple) -> None:
    column, rows, pairs, ahead, pace, later = sweep
    mask = (uint64(1) << bits) - uint64(1)
    for group in range(uint64(len(pairs) // GROUP)):
        index = group * uint64(GROUP)
        _fetch_for_group(column, rows, index, ahead, later, True)
        for word in _load_group(column, rows, index):
            _add_pair(sums, (uint64(pairs.ndim) * (word >> shift & mask),), pairs, index)
            index += uint64(1)
        ahead += pace


@helper
def _fetch_for_group(column: np.ndarray, rows: np.ndarray, index: int, ahead: int, later: int, scattered: bool) -> None:
    _fetch_soon(column, ahead)
    _fetch_soon(column, ahead + later)
    if scattered:
        for distance in range(LOOKAHEAD, LOOKAHEAD + GROUP):
            _fetch_now(column, uint64(rows[index + uint64(distance)]))


@helper
def _load_group(column: np.ndarray, rows: np.ndarray, index: int) -> tuple:
    return (
        uint64(column[rows[index]]),
        uint64(column[rows[index + uint64(1)]]),
        uint64(column[rows[index + uint64(2)]]),
        uint64(column[rows[index + uint64(3)]]),
    )


@helper
def _add_word(sums: np.ndarray, word: int, pairs: np.ndarray, index: int) -> None:
    mask, width = uint64(255), uint64(pairs.ndim)
    places = (
        width * (word & mask),
        width * (uint64(256) + (word >> uint64(8) & mask)),
        width * (uint64(512) + (word >> uint64(16) & mask)),
        width * (uint64(768) + (word >> uint64(24))),
    )
    _add_pair(sums, places, pairs, index)


@kernel
def index_by_row(page: np.ndarray, features: np.ndarray, rows: int, entries: np.ndarray) -> None:
    """Turn a sparse page around, so that a node's histogram costs only the entries of its own rows.

    entries  uint32: `rows + 1` places in itself, where each row's entries start; then each entry's bin
    """
    listed = np.int64(page[0])
    first = 1 + 2 * listed
    for row in range(rows + 1):
        entries[row] = 0
    for index in range(first, first + page[2 * listed]):
        entries[1 + (page[index] & 0xFFFF)] += 1
    entries[0] = start = rows + 1
    for row in range(1, rows + 1):  # each row's start sits one place on, where filling it in will leave its end
        entries[row], start = start, start + entries[row]
    start = first
    for number in range(1, listed + 1):
        first_bin, end = features[page[number]].first_bin, first + page[listed + number]
        for index in range(start, end):
            cursor = 1 + (page[index] & 0xFFFF)
            entries[entries[cursor]] = first_bin + (page[index] >> 16)
            entries[cursor] += 1
        start = end


@kernel
def add_entries(
    histograms: np.ndarray, staged: np.ndarray, rows: np.ndarray, pairs: np.ndarray, arena: np.ndarray
) -> None:
    """Add the staged rows' sparse entries, from `index_by_row`. The bin of a feature's usual code stays empty."""
    width = uint64(pairs.ndim)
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
            if pairs.flat[width * index] | pairs.flat[width * index + width - uint64(1)]:  # not padding
                row = base + uint64(rows[index])
                for place in range(base + uint64(arena[row]), base + uint64(arena[row + uint64(1)])):
                    _add_pair(histograms, (at + width * uint64(arena[place]),), pairs, index)
