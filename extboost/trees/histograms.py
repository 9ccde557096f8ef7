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

LOOKAHEAD = 24  # staged rows between asking for a word and using it; the row buffer is this much longer
_CHUNK = 16  # rows between bursts of prefetches
_LINE_WORDS = 16
_MOST_LINES_A_CHUNK = 12  # with fewer rows than this allows, most lines of a column are not needed at all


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
    if segments[0, 0] > 2:  # the nodes pick rows all over the block, so first pull it into the cache in order
        for place in range(0, len(gradients), _LINE_WORDS):
            _fetch_soon(gradients, place)
    start = uint64(0)
    for segment in range(1, segments[0, 0] + 1):
        node, end = segments[segment, 0], uint64(segments[segment, 1])
        if slot_of_node[node] >= 0 and start < end <= uint64(segments[0, 1]):
            entry = staged[count]
            entry.block_at, entry.slot, entry.start = block_at, slot_of_node[node], filled
            gradient_sum = hessian_sum = 0
            for index in range(start, end):
                row = uint64(order[index])
                gradient, hessian = np.int64(gradients[row + row]), np.int64(gradients[row + row + uint64(1)])
                rows[filled], pairs[filled + filled], pairs[filled + filled + uint64(1)] = row, gradient, hessian
                gradient_sum, hessian_sum, filled = gradient_sum + gradient, hessian_sum + hessian, filled + uint64(1)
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
    upcoming: np.ndarray,
) -> None:
    """Add the staged rows' `words`. Word `w` of a block is at `arena[block_at + w * stride]`.

    A sweep picks rows all over a column, which the processor cannot foresee; from main memory that doubles its cost.
    So while word `w` is swept, the columns at `upcoming + w * stride` are pulled into the cache in order.
    """
    staged_rows = 0
    for entry in staged:
        staged_rows += entry.end - entry.start
    burst = len(upcoming) * stride // _LINE_WORDS * _CHUNK // staged_rows + 1
    burst = burst if burst <= _MOST_LINES_A_CHUNK else 0
    for word in words:
        if lane_starts[word, 0] < 0 and lane_starts[word, 1] < 0:
            continue
        four_lanes = lane_starts[word, 3] >= 0
        column, pulled, warmed, following = 0, 0, 0, 0
        for number in range(len(staged)):
            entry = staged[number]
            if number == following:  # a new node: start on the histogram of the one after it
                while following < len(staged) and staged[following].slot == entry.slot:
                    following += 1
                warmed = 0 if following < len(staged) and four_lanes else 2048
            next_sums = staged[min(following, len(staged) - 1)].slot * histograms.shape[1] + 2 * lane_starts[word, 0]
            sums_at, column_at = uint64(entry.slot * histograms.shape[1]), uint64(entry.block_at + word * stride)
            for start in range(entry.start, entry.end, _CHUNK):
                if column < len(upcoming):
                    for line in range(burst):
                        _fetch_soon(arena, upcoming[column] + word * stride + pulled + line * _LINE_WORDS)
                    pulled += burst * _LINE_WORDS
                    if pulled >= stride:
                        column, pulled = column + 1, 0
                if warmed < 2048:
                    for line in range(8):
                        _fetch_soon(histograms, next_sums + warmed + 8 * line)
                    warmed += 64
                first, end = uint64(start), uint64(min(start + _CHUNK, entry.end))
                if four_lanes:
                    lanes_at = sums_at + uint64(2 * lane_starts[word, 0])
                    _add_four_lanes(histograms, lanes_at, arena, column_at, rows, pairs, first, end)
                    continue
                for lane in range(2):
                    if lane_starts[word, lane] >= 0:
                        lane_at, bits = sums_at + uint64(2 * lane_starts[word, lane]), uint64(lane_bits[word])
                        _add_lane(histograms, lane_at, arena, column_at, rows, pairs, first, end, uint64(lane), bits)


@helper
def _add_four_lanes(
    sums: np.ndarray, at: int, arena: np.ndarray, column: int, rows: np.ndarray, pairs: np.ndarray, first: int, end: int
) -> None:
    mask = uint64(0x1FE)  # a lane's code, doubled
    for index in range(first, end):
        _fetch_now(arena, column + uint64(rows[index + uint64(LOOKAHEAD)]))
        word = uint64(arena[column + uint64(rows[index])])
        places = (
            at + (word << uint64(1) & mask),
            at + uint64(512) + (word >> uint64(7) & mask),
            at + uint64(1024) + (word >> uint64(15) & mask),
            at + uint64(1536) + (word >> uint64(23) & mask),
        )
        _add_pair(sums, places, pairs, index + index)


@helper
def _add_lane(
    sums: np.ndarray,
    at: int,
    arena: np.ndarray,
    column: int,
    rows: np.ndarray,
    pairs: np.ndarray,
    first: int,
    end: int,
    lane: int,
    bits: int,
) -> None:
    mask = (uint64(1) << bits) - uint64(1)
    for index in range(first, end):
        _fetch_now(arena, column + uint64(rows[index + uint64(LOOKAHEAD)]))
        code = uint64(arena[column + uint64(rows[index])]) >> lane * bits & mask
        _add_pair(sums, (at + code + code,), pairs, index + index)


@kernel
def add_sparse(
    histograms: np.ndarray,
    staged: np.ndarray,
    rows: np.ndarray,
    gradients: np.ndarray,
    page: np.ndarray,
    features: np.ndarray,
    marks: np.ndarray,
    slot_of_row: np.ndarray,
    picked: np.ndarray,
) -> None:
    """Add the entries of one block's sparse page that are in `staged` rows. The usual code's bin is left empty.

    marks  (block rows,) scratch that is all zero before and after; `slot_of_row` and `picked` are scratch as long
    """
    for entry in staged:
        for index in range(uint64(entry.start), uint64(entry.end)):
            marks[rows[index]], slot_of_row[rows[index]] = 1, entry.slot
    listed = uint64(page[0])
    entries = start = uint64(1) + listed + listed
    for number in range(uint64(1), listed + uint64(1)):
        end, count = entries + uint64(page[listed + number]), uint64(0)
        for index in range(start, end):  # filter first, without a branch
            picked[count] = page[index]
            count += uint64(marks[uint64(page[index]) & uint64(0xFFFF)])
        for index in range(count):
            row, code = uint64(picked[index]) & uint64(0xFFFF), uint64(picked[index]) >> uint64(16)
            slot, at = uint64(slot_of_row[row]), uint64(2) * (uint64(features[page[number]].first_bin) + code)
            histograms[slot, at] += np.int64(gradients[row + row])
            histograms[slot, at + uint64(1)] += np.int64(gradients[row + row + uint64(1)])
        start = end
    for row in range(uint64(len(gradients) // 2)):
        marks[row] = 0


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
