"""Where the records of a CSV file end, when quoted cells may hold line ends."""

import numpy as np

from extboost.runtime.jit import kernel

_QUOTE, _SPACE, _TAB, _RETURN = b'" \t\r'


@kernel
def scan_records(text: np.ndarray, delimiter: int, newline: int, lines: np.ndarray) -> tuple[int, int]:
    """The number of whole records that are not blank, and the offset after the last whole record.

    text   (bytes,) uint8, starting at a record
    lines  (any,) int64, out: the line on which each such record starts, from 0, for as many as fit

    As in Arrow's parser, a quote is special only at the start of a cell, so 5'11" opens nothing.
    """
    records = end = line = first_line = 0
    quoted = filled = False
    may_open = True
    for position in range(len(text)):
        byte = text[position]
        if byte == newline:
            line += 1
        if quoted:
            quoted = byte != _QUOTE
            may_open = True  # a doubled quote closes and reopens
        elif byte == newline:
            if filled and records < len(lines):
                lines[records] = first_line
            records += filled
            end, first_line, filled, may_open = position + 1, line, False, True
        else:
            quoted = may_open and byte == _QUOTE
            may_open = byte == delimiter
            filled = filled or may_open or not (byte == _SPACE or byte == _TAB or byte == _RETURN)  # noqa: SIM109
    return records, end
