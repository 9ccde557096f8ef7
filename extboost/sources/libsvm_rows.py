"""The LibSVM parser's inner loop."""

import numpy as np

from extboost.runtime.jit import helper, kernel

NO_QUERY = np.iinfo(np.int64).min
MOST_INDEX = np.iinfo(np.int32).max - 1
_SPACE, _HASH, _COLON, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _Q, _I, _D = b" #:+-.09qid"
# Up to 15 digits and their power of ten are both exact as float64, so one division rounds correctly.
_EXACT_DIGITS = 15
_POWERS = 10.0 ** np.arange(_EXACT_DIGITS + 1)


@helper
def _at(text: np.ndarray, position: int) -> int:
    return text[np.uintp(position)]  # unsigned, which spares the check for a negative index


@helper
def _digits(text: np.ndarray, position: int, number: int) -> tuple[int, int]:
    """Append the digits at `position` to `number`; also give the position after them."""
    while _ZERO <= _at(text, position) <= _NINE:
        number = 10 * number + (_at(text, position) - _ZERO)
        position += 1
    return number, position


@helper
def _ends_token(byte: int) -> bool:
    return byte <= _SPACE or byte == _HASH


@helper
def _short_decimal(text: np.ndarray, position: int) -> tuple[float, int]:
    """The value of a token such as -12.5 and its end, or NaN for any other token."""
    sign = _at(text, position)
    start = position + (1 if sign == _MINUS or sign == _PLUS else 0)  # noqa: SIM109
    mantissa, point = _digits(text, start, 0)
    end, decimals = point, 0
    if _at(text, point) == _POINT:
        mantissa, end = _digits(text, point + 1, mantissa)
        decimals = end - point - 1
    if not (0 < point - start + decimals <= _EXACT_DIGITS and _ends_token(_at(text, end))):
        return np.nan, end
    value = mantissa / _POWERS[decimals]
    return -value if sign == _MINUS else value, end


@kernel
def parse_rows(
    text: np.ndarray,
    newline: int,
    lines: np.ndarray,
    queries: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    numbers: np.ndarray,
    deferred_text: np.ndarray,
    deferred: np.ndarray,
) -> tuple[int, int, int, bool]:
    """Return the counts of rows and of deferred numbers, the offset of a bad token or -1, and if ids always ascend.

    text           (bytes,) uint8, ending in `newline`, which stops every inner loop
    lines          (lines,) int64, out: each row's line, from 0
    queries        (lines,) int64, out where a row has a qid
    starts         (lines + 1,) int64, out after the first
    columns        (colons,) int32, out
    numbers        (colons + lines,) float64, out: the entries' values, then the labels that rows have
    deferred_text  (bytes,) uint8, out: the numbers that are not short decimals, end to end, for the caller to parse
    deferred       (2, colons + lines + 1) int32, out: their places in `numbers`, and from [1, 1] their ends
    """
    position = line = rows = entries = count = written = 0
    previous, in_row, ascending = -1, False, True
    while position < len(text):
        byte = _at(text, position)
        if byte == newline:
            if in_row:
                lines[rows] = line
                rows += 1
                starts[rows] = entries
            position, line, previous, in_row = position + 1, line + 1, -1, False
        elif byte <= _SPACE:
            position += 1
        elif byte == _HASH:
            while _at(text, position) != newline:
                position += 1
        elif byte == _Q and text[position + 1] == _I and text[position + 2] == _D and text[position + 3] == _COLON:
            query, end = _digits(text, position + 4, 0)
            length = end - position - 4
            if length == 0 or length > 19 or query < 0 or not _ends_token(_at(text, end)):
                return rows, count, position, ascending
            queries[rows], position, in_row = query, end, True
        else:
            token = position
            column, end = _digits(text, position, 0)
            if _at(text, end) == _COLON and 0 < end - position <= 18 and column <= MOST_INDEX:
                columns[np.uintp(entries)] = column
                ascending &= column > previous
                previous, target, position = column, entries, end + 1
                entries += 1
            elif in_row:
                return rows, count, token, ascending
            else:
                target = len(columns) + rows
            in_row = True
            value, end = _short_decimal(text, position)
            numbers[np.uintp(target)] = value
            if value != value:
                end = position
                while not _ends_token(_at(text, end)):
                    deferred_text[np.uintp(written)] = _at(text, end)
                    written, end = written + 1, end + 1
                if end == position:
                    return rows, count, token, ascending
                deferred[0, count], deferred[1, count + 1] = target, written
                count += 1
            position = end
    return rows, count, -1, ascending
