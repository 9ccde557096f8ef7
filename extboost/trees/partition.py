"""Which node each row of a block is in.

For one tree and one block, `order` lists the block's rows node by node, ascending within a node, and `segments`
says where each node's rows end: `segments[0]` is (segment count, sampled rows), and each later row is (node, end).
Rows that the tree learns from come first; the others follow in segments of their own, and are only routed.

Indices are unchecked: the block's checksum has vouched for them.
"""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type, assignment, return-value, call-arg"

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from extboost.runtime.jit import check_span, helper, kernel

# For each set of eight rows, as a bit mask: the byte shuffle that moves its members' ids to the front.
_ROWS_FIRST = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, axis=1, kind="stable")
_SHUFFLES = (2 * _ROWS_FIRST[:, :, None] + [0, 1]).astype(np.uint8).ravel()
_MEMBERS = np.array([mask.bit_count() for mask in range(256)], np.uint8)


@intrinsic
def _move_eight(typing: Any, source: Any, start: Any, shuffles: Any, shuffle: Any, target: Any, at: Any) -> Any:
    """Shuffle the 16 bytes at `source[start]` into `target[at]`. LLVM makes one instruction of the shuffle."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 16)
        for at in (0, 4):
            check_span(context, builder, signature.args[at], *arguments[at : at + 2], 8)
        data = [context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in (0, 2, 4)]
        places = [
            builder.bitcast(builder.gep(*pair), vector.as_pointer())
            for pair in zip(data, ([index] for index in arguments[1::2]), strict=True)
        ]
        rows, picks, moved = builder.load(places[0], align=1), builder.load(places[1], align=1), vector(None)
        for lane in map(ir.IntType(32), range(16)):
            moved = builder.insert_element(
                moved, builder.extract_element(rows, builder.extract_element(picks, lane)), lane
            )
        builder.store(moved, places[2], align=1)
        return context.get_dummy_value()

    return types.none(source, start, shuffles, shuffle, target, at), generate


@kernel
def restart(order: np.ndarray, segments: np.ndarray, root: int) -> None:
    """Put every row in `root`."""
    for row in range(uint64(len(order))):
        order[row] = row
    segments[0, 0], segments[0, 1] = 1, len(order)
    segments[1, 0], segments[1, 1] = root, len(order)


@kernel
def put_sampled_first(order: np.ndarray, segments: np.ndarray, unsampled: np.ndarray, spare: np.ndarray) -> None:
    """After `restart`: move the rows with `unsampled[row]`, which is 0 or 1, to a segment of their own."""
    root, chosen = segments[1, 0], _divide(order, unsampled, spare)
    segments[0, 0], segments[0, 1] = 2, chosen
    segments[1, 0], segments[1, 1] = root, chosen
    segments[2, 0], segments[2, 1] = root, len(order)


@kernel
def route(
    order: np.ndarray,
    segments: np.ndarray,
    nodes: np.ndarray,
    tables: np.ndarray,
    features: np.ndarray,
    words: np.ndarray,
    sparse: np.ndarray,
    spare: np.ndarray,
    sides: np.ndarray,
    marks: np.ndarray,
    stack: np.ndarray,
) -> None:
    """Move rows down until each is in a node without children. Doing it again changes nothing.

    words   (words, stride) the block's word columns; `sparse` is its sparse page
    spare   scratch, as are `sides` and `marks`, which is all zero before and after
    stack   (segments + depth, 2) scratch
    """
    waiting = np.int64(segments[0, 0])
    for index in range(waiting):
        stack[index, 0], stack[index, 1] = segments[waiting - index, 0], segments[waiting - index, 1]
    count, start = 0, uint64(0)
    while waiting:
        number, end = stack[waiting - 1, 0], uint64(stack[waiting - 1, 1])
        node = nodes[number]
        if start == end or node.left < 0:
            if start < end:
                count += 1
                segments[count, 0], segments[count, 1] = number, end
            waiting, start = waiting - 1, end
            continue
        feature, table = features[node.feature], tables[number]
        rows = order[start:end]
        if feature.word < 0:
            _mark(sparse, node, feature, table, marks, 1)
            usual = _side(node, feature, table, uint64(feature.usual_code))
            for index in range(uint64(len(rows))):
                sides[index] = usual ^ uint64(marks[rows[index]])
            _mark(sparse, node, feature, table, marks, 0)
        else:
            _sides_by_word(rows, words[feature.word], node, feature, table, sides)
        middle = start + _divide(rows, sides, spare)
        stack[waiting - 1, 0] = node.left + 1
        stack[waiting, 0], stack[waiting, 1] = node.left, middle
        waiting += 1
    segments[0, 0] = count


@helper
def _in_table(table: np.ndarray, value: int) -> int:
    return uint64(table[value >> uint64(3)]) >> (value & uint64(7)) & uint64(1)


@helper
def _right_codes(node: np.record, feature: np.record) -> tuple[int, int]:
    """The first code that goes right and how many do. Missing is the last code, so they are always a range."""
    return uint64(node.first_right), uint64(feature.codes - node.first_right - node.missing_left)


@helper
def _side(node: np.record, feature: np.record, table: np.ndarray, code: int) -> int:
    first, span = _right_codes(node, feature)
    return _in_table(table, code) if node.by_table else uint64(code - first < span)


@helper
def _sides_by_word(
    rows: np.ndarray, column: np.ndarray, node: np.record, feature: np.record, table: np.ndarray, sides: np.ndarray
) -> None:
    shift, mask = uint64(feature.shift), (uint64(1) << uint64(feature.lane_bits)) - uint64(1)
    if node.by_table:
        for index in range(uint64(len(rows))):
            sides[index] = _in_table(table, uint64(column[rows[index]]) >> shift & mask)
    else:
        first, span = _right_codes(node, feature)
        first, span, mask = first << shift, span << shift, mask << shift
        for index in range(uint64(len(rows))):
            sides[index] = (uint64(column[rows[index]]) & mask) - first < span


@helper
def _divide(rows: np.ndarray, sides: np.ndarray, spare: np.ndarray) -> int:
    """Stably move the rows whose side is 0 to the front, and return how many they are.

    The sides are found first, since a store whose address waits for a cache miss holds up every later load.
    """
    count, lefts, rights = uint64(len(rows)), uint64(0), uint64(0)
    eights = sides.view(np.uint64)
    for eight in range(count >> uint64(3)):
        right = eights[eight] * uint64(0x0102040810204080) >> uint64(56)  # a bit from each byte
        _move_eight(rows, eight << uint64(3), _SHUFFLES, right << uint64(4), spare, rights)
        _move_eight(rows, eight << uint64(3), _SHUFFLES, (right ^ uint64(255)) << uint64(4), rows, lefts)
        lefts, rights = lefts + uint64(8) - uint64(_MEMBERS[right]), rights + uint64(_MEMBERS[right])
    for index in range(lefts + rights, count):
        rows[lefts] = spare[rights] = rows[index]
        lefts, rights = lefts + uint64(1) - uint64(sides[index]), rights + uint64(sides[index])
    for eight in range(rights >> uint64(3)):
        _move_eight(spare, eight << uint64(3), _SHUFFLES, uint64(0), rows, lefts + (eight << uint64(3)))
    for index in range(rights & ~uint64(7), rights):
        rows[lefts + index] = spare[index]
    return lefts


@helper
def _mark(
    page: np.ndarray, node: np.record, feature: np.record, table: np.ndarray, marks: np.ndarray, mark: int
) -> None:
    """Write `mark` for each row whose entry sends it the other way from the rows that have none."""
    listed = np.int64(page[0]) if len(page) else 0
    low, high = 0, listed
    while low < high:
        middle = (low + high) >> 1
        if page[1 + middle] < node.feature:
            low = middle + 1
        else:
            high = middle
    if low < listed and page[1 + low] == node.feature:
        usual, entries = _side(node, feature, table, uint64(feature.usual_code)), uint64(1 + 2 * listed)
        for index in range(uint64(page[listed + low] if low else 0), uint64(page[1 + listed + low])):
            entry = uint64(page[entries + index])
            marks[entry & uint64(0xFFFF)] = (usual ^ _side(node, feature, table, entry >> uint64(16))) & uint64(mark)


@kernel
def add_leaves(order: np.ndarray, segments: np.ndarray, values: np.ndarray, margins: np.ndarray) -> None:
    """Add to each row's margin the value of its node."""
    start = uint64(0)
    for segment in range(1, segments[0, 0] + 1):
        value, end = values[segments[segment, 0]], uint64(segments[segment, 1])
        for index in range(start, end):
            margins[order[index]] += value
        start = end


@kernel
def note_leaves(order: np.ndarray, segments: np.ndarray, leaves: np.ndarray) -> None:
    """Write each row's node."""
    start = uint64(0)
    for segment in range(1, segments[0, 0] + 1):
        node, end = segments[segment, 0], uint64(segments[segment, 1])
        for index in range(start, end):
            leaves[order[index]] = node
        start = end


@kernel
def place_rows(order: np.ndarray, segments: np.ndarray, gradients: np.ndarray, placed: np.ndarray) -> None:
    """Fill a PLACED_ROW for each row. Those outside the sample are in no node."""
    start = uint64(0)
    for segment in range(1, segments[0, 0] + 1):
        end = uint64(segments[segment, 1])
        node = np.int64(segments[segment, 0]) if end <= uint64(segments[0, 1]) else -1
        for index in range(start, end):
            row = uint64(order[index])
            out = placed[row]
            out.node, out.gradient, out.hessian = node, gradients[row + row], gradients[row + row + uint64(1)]
        start = end
