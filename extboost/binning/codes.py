"""Kernels that turn numbers into codes."""

import numpy as np

from extboost.binning.cuts import to_float32
from extboost.runtime.jit import kernel

_CELLS = 4096
_U = np.uint64


def number_codes(values: np.ndarray, cuts: np.ndarray, keeps_64_bits: bool, zero_as_missing: bool) -> np.ndarray:
    """uint32 codes of a float column, as `Bins` defines them."""
    is_missing = values == 0 if zero_as_missing else None
    values = np.ascontiguousarray(values.astype(np.float64, copy=False) if keeps_64_bits else to_float32(values)).view()
    values.flags.writeable = False  # so that the kernel is compiled once for each width
    codes = np.empty(len(values), np.uint32)
    _search(values, cuts, np.zeros(_CELLS + 1, np.uint32), codes)
    if is_missing is not None:
        codes[is_missing] = len(cuts) + 1
    return codes


@kernel
def _search(values: np.ndarray, cuts: np.ndarray, below: np.ndarray, codes: np.ndarray) -> None:
    """Count the cuts at or under each value.

    A grid of equal cells, with the number of cuts `below` each, leaves a step or two of binary search. Each step
    is a loop of its own, so that its loads do not wait for one another.
    """
    count = len(cuts)
    rows = _U(len(values))
    # The outermost cuts are left off the grid, since they may be infinite or far away.
    low = cuts[1] if count > 3 else 0.0
    scale = (_CELLS - 3) / (cuts[count - 2] - low) if count > 3 else 1.0
    if not 0 < scale < np.inf:
        scale = 1.0
    top = float(_CELLS - 1)
    for cut in cuts:
        below[np.int32(min(top, max(0.0, (cut - low) * scale + 1))) + 1] += 1
    crowd = 0
    for cell in range(_CELLS):
        crowd = max(crowd, below[cell + 1])
        below[cell + 1] += below[cell]

    for row in range(rows):
        place = (values[row] - low) * scale + 1
        place = place if place > 0.0 else 0.0
        codes[row] = np.int32(place if place < top else top)
    for row in range(rows):
        codes[row] = below[codes[row]]
    step = 1
    while 2 * step <= crowd:
        step *= 2
    last = _U(max(count - 1, 0))
    while step and count:
        for row in range(rows):
            code = _U(codes[row])
            codes[row] = code + _U(step) * _U(cuts[min(code + _U(step - 1), last)] <= values[row])
        step //= 2
    for row in range(rows):
        codes[row] = min(codes[row], np.uint32(count)) if values[row] == values[row] else np.uint32(count + 1)


@kernel
def place_codes(codes: np.ndarray, missing: int, unit: int, usual: int, word: np.ndarray) -> tuple[int, int]:
    """Add `unit` times each code to `word`, and return how many are `missing` and how many entries there are.

    If `word` is empty, the codes that are not `usual` become the entries of a sparse page, at the start of `codes`.
    """
    rows = _U(len(codes))
    absent = np.uint32(0)
    for row in range(rows):
        absent = np.uint32(absent + (codes[row] == np.uint32(missing)))
    entries = _U(0)
    if len(word):
        for row in range(rows):
            word[row] += codes[row] * np.uint32(unit)
    else:
        for row in range(rows):
            code = codes[row]
            codes[entries] = _U(code) << _U(16) | row
            entries += _U(code != usual)
    return int(absent), int(entries)


@kernel
def code_entries(
    entries: tuple, bins: tuple, layout: tuple, words: np.ndarray, found: np.ndarray, out: np.ndarray
) -> tuple[int, int]:
    """Code the entries of a sparse block. Returns how many features were found, and entries of unknown columns.

    entries  sorted keys `column << 32 | entry`, and by entry its row and float64 value
    bins     sparse_columns, the feature of the first, cut_starts, cuts, keeps_64_bits, zero_as_missing
    layout   word, shift, divisor and usual_code, which for these features is the code of 0
    words    (words, rows), holding the codes of 0; the entries of dense features are added to it
    found    (3, room) OUT: each feature, its entries in `out`, and those that differ from 0 in being missing or not
    out      OUT: the entries of the sparse page
    """
    keys, rows, values = entries
    columns, first_feature, cut_starts, cuts, keeps_64_bits, zero_as_missing = bins
    word, shift, divisor, usual_code = layout
    features = written = unknown = position = start = 0
    while start < len(keys):
        column = np.int64(keys[start] >> _U(32))
        stop = start + 1
        while stop < len(keys) and np.int64(keys[stop] >> _U(32)) == column:
            stop += 1
        stride = 1
        while stride:  # gallop, since the next column is usually near
            if position + stride <= len(columns) and columns[position + stride - 1] < column:
                position += stride
                stride *= 2
            else:
                stride //= 2
        is_known = position < len(columns) and columns[position] == column
        feature = first_feature + position
        written_before = written
        unlike_zero = 0
        for at in range(start, stop):
            entry = keys[at] & _U(0xFFFFFFFF)
            value = values[entry]
            if value == 0 or not is_known:
                unknown += value != 0
                continue
            low, high = cut_starts[feature], cut_starts[feature + 1]
            unlike_zero += (value == value) == zero_as_missing
            if value == value:
                value = value if keeps_64_bits[feature] else np.float64(np.float32(value))
                while low < high:
                    middle = (low + high) >> 1
                    low, high = (middle + 1, high) if cuts[middle] <= value else (low, middle)
            else:
                low = high + 1
            code = low - cut_starts[feature]
            if word[feature] >= 0:
                words[word[feature], rows[entry]] += (code - usual_code[feature]) * divisor[feature] << shift[feature]
            elif code != usual_code[feature]:
                out[written] = code << 16 | rows[entry]
                written += 1
        if is_known:
            found[0, features], found[1, features], found[2, features] = feature, written - written_before, unlike_zero
            features += 1
        start = stop
    return features, unknown
