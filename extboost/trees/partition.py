"""Which node each row of a block is in.

For one tree and one block, `order` lists the block's rows node by node, ascending within a node, and `segments`
says where each node's rows end: `segments[0]` is (segment count, sampled rows), and each later row is (node, end).
Rows that the tree learns from come first; the others follow in segments of their own, and are only routed.

Indices are unchecked: the block's checksum has vouched for them.
"""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type, assignment, return-value, call-arg"

import numpy as np
from numba import uint64

from extboost.runtime.jit import helper, kernel

_BY_RANGE, _BY_TABLE, _BY_MARK = 0, 1, 2


@kernel
def restart(order: np.ndarray, segments: np.ndarray, root: int) -> None:
    """Put every row in `root`."""
    for row in range(uint64(len(order))):
        order[row] = row
    segments[0, 0], segments[0, 1] = 1, len(order)
    segments[1, 0], segments[1, 1] = root, len(order)


@kernel
def restart_sampled(
    order: np.ndarray, segments: np.ndarray, root: int, draws: np.ndarray, share: float, spare: np.ndarray
) -> None:
    """Put every row in `root`, first those whose draw is below `share`."""
    others = uint64(0)
    for row in range(uint64(len(order))):
        order[row - others] = spare[others] = row
        others += uint64(draws[row] >= share)
    chosen = uint64(len(order)) - others
    for index in range(others):
        order[chosen + index] = spare[index]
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
    marks: np.ndarray,
    stack: np.ndarray,
) -> None:
    """Move rows down until each is in a node without children. Doing it again changes nothing.

    words   (words, stride) the block's word columns; `sparse` is its sparse page
    spare   (rows,) scratch; `marks` (rows,) is scratch that is all zero before and after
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
        if feature.word < 0:
            _mark(sparse, node, feature, table, marks, 1)
            middle = _divide(_BY_MARK, order, start, end, spare, sparse, node, feature, table, marks)
            _mark(sparse, node, feature, table, marks, 0)
        elif node.by_table:
            middle = _divide(_BY_TABLE, order, start, end, spare, words[feature.word], node, feature, table, marks)
        else:
            middle = _divide(_BY_RANGE, order, start, end, spare, words[feature.word], node, feature, table, marks)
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
def _divide(
    how: int,
    order: np.ndarray,
    start: int,
    end: int,
    spare: np.ndarray,
    column: np.ndarray,
    node: np.record,
    feature: np.record,
    table: np.ndarray,
    marks: np.ndarray,
) -> int:
    """Stably partition `order[start:end]`, and return where the right child begins. `how` is a constant."""
    shift, mask = uint64(feature.shift), (uint64(1) << uint64(feature.lane_bits)) - uint64(1)
    first, span = _right_codes(node, feature)
    usual = _side(node, feature, table, uint64(feature.usual_code)) if how == _BY_MARK else uint64(0)
    rights = uint64(0)
    for index in range(start, end):
        row = order[index]
        # Writing to both sides costs less than a branch that is mispredicted half the time.
        order[index - rights] = spare[rights] = row
        if how == _BY_MARK:
            rights += usual ^ uint64(marks[row])
        elif how == _BY_TABLE:
            rights += _in_table(table, uint64(column[row]) >> shift & mask)
        else:
            rights += uint64((uint64(column[row]) >> shift & mask) - first < span)
    middle = end - rights
    for index in range(rights):
        order[middle + index] = spare[index]
    return middle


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
