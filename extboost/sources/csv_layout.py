"""What the first lines of a CSV file show: its delimiter, any title, its header and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.memory import numbered_names
from extboost.sources.spelling import BLANKS

LAYOUT_LINES = 100
# The comma is last because it also turns up inside the cells of the others, as a decimal mark.
_DELIMITERS = "\t;|,"
_ONLY_DECIMAL_COMMA = re.compile(r"[+-]?(\d+,(\d\d?|\d{4,})|(0|\d{4,}),\d+)([eE][+-]?\d+)?")
_DECIMAL_POINT = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")


@dataclass(frozen=True)
class _Record:
    cells: list[str]
    first_line: int
    end_line: int


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: Sequence[str]  # none if the file is empty
    title_lines: int
    lines_before_data: int
    decimal_comma: bool
    spare_columns: int = 0  # at the right, with neither a name nor a value: the lines end in a delimiter


def layout_of(name: str, lines: Sequence[str], reading: Reading) -> Layout:
    lines = lines[:LAYOUT_LINES]
    has_header = not (reading.no_header or reading.column_names)
    declared = re.fullmatch(r"sep=([ -~\t])\r?\n?", lines[0]) if lines else None  # as Excel reads and some tools write
    if declared:
        lines = ["\n", *lines[1:]]
    delimiter = reading.delimiter or (declared[1] if declared else _delimiter(lines, has_header))
    records = _records(lines, delimiter)
    table = _table(records, has_header)
    if not table:
        return Layout(delimiter, (), 0, 0, False)
    first, width = table[0], _usual_width(table)
    if len(first.cells) != width and all(len(record.cells) != len(first.cells) for record in table[1:]):
        raise DataError(
            f"{name}, line {reading.skip_rows + first.first_line + 1} has {len(first.cells)} cell(s), but the lines "
            f"after it have {width}. If it is a title, skip it with --skip-rows; otherwise check --delimiter."
        )
    if has_header:
        names: Sequence[str] = [cell.strip(BLANKS) or f"f{index}" for index, cell in enumerate(first.cells)]
    else:
        names = numbered_names(name, len(first.cells), reading)
    cells = [cell.strip() for record in table[has_header:] for cell in record.cells]
    decimal_comma = (
        delimiter != ","
        and any(map(_ONLY_DECIMAL_COMMA.fullmatch, cells))
        and not any(map(_DECIMAL_POINT.fullmatch, cells))
    )
    start = first.end_line if has_header else first.first_line
    return Layout(delimiter, names, len(records) - len(table), start, decimal_comma, _spare(table) * has_header)


def _spare(table: Sequence[_Record]) -> int:
    width = len(table[0].cells)
    unused = (not any("".join(record.cells[-count:]).strip() for record in table) for count in range(1, width))
    return sum(takewhile(bool, unused))


def _records(lines: Sequence[str], delimiter: str) -> list[_Record]:
    # Only the shape of a long cell matters here, and the csv module refuses one above 128 KiB.
    long_run = re.compile(f'([^"\r\n{re.escape(delimiter)}]{{1000}})[^"\r\n{re.escape(delimiter)}]+')
    short = (long_run.sub(r"\1", line) if len(line) > 2**16 else line for line in lines)
    reader = csv.reader(short, delimiter=delimiter, skipinitialspace=delimiter != " ")
    records, line = [], 0
    with suppress(csv.Error):  # the parser proper reports it, with its place
        for cells in reader:
            if len(cells) > 1 or "".join(cells).strip():
                records.append(_Record(cells, line, reader.line_num))
            line = reader.line_num
    return records


def _usual_width(records: Sequence[_Record]) -> int:
    counts = Counter(len(record.cells) for record in records)
    return max(counts, key=lambda width: (counts[width] * min(width, 3), width), default=0)


def _table(records: list[_Record], has_header: bool) -> list[_Record]:
    """The records from the header on, or from the first row."""
    width = _usual_width(records)
    for index, record in enumerate(records):
        cells = record.cells
        if len(cells) != width:
            is_title = cells[0].startswith("#") or (len(cells) == 1 and not re.fullmatch(r"[-+.\d\s]+", cells[0]))
        else:  # a spreadsheet pads its title with empty cells
            is_title = has_header and width > 1 and not "".join(cells[1:]).strip() and (width > 2 or not cells[0])
        if not is_title:
            return records[index:]
    return records


def _delimiter(lines: Sequence[str], has_header: bool) -> str:
    """The one that splits the most lines into equally many cells."""

    def fit(delimiter: str) -> tuple[int, int]:
        if not any(delimiter in line for line in lines):
            return 0, 0
        records = _records(lines, delimiter)
        table, width = _table(records, has_header), _usual_width(records)
        even = [record for record in table if len(record.cells) == width > 1]
        return len(even), -len(records)

    return max(_DELIMITERS, key=fit) if any(fit(mark)[0] for mark in _DELIMITERS) else ","
