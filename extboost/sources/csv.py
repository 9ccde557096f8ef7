"""CSV and TSV files. Arrow parses each chunk straight into the types that are asked for."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.runtime.progress import log
from extboost.sources.batch import Batch, Field, Kind
from extboost.sources.convert import shown
from extboost.sources.csv_layout import LAYOUT_LINES, layout_of
from extboost.sources.lines import Chunk, TextPart
from extboost.sources.locations import Location
from extboost.sources.spelling import MISSING_WORDS
lazy from extboost.sources.csv_records import scan_records  # most files never need the compiler

_PARSED_AS = {Kind.NUMBER: pa.float64(), Kind.TIME: pa.dictionary(pa.int32(), pa.string())}
_TAIL = 2**16


class CsvPart(TextPart):
    growth = 10

    def __init__(self, location: Location, reading: Reading) -> None:
        super().__init__(location, reading)
        layout = layout_of(self.name, self.leading_lines(reading, LAYOUT_LINES), reading)
        headerless = "If the first line is data, use --no-header."
        self.set_names(layout.names, f"Rename one of them. {headerless}")
        self._cells, self.names = self.names, self.names[: len(self.names) - layout.spare_columns]
        self.rows = None if layout.names else 0
        self.skipped_lines += layout.lines_before_data
        if layout.title_lines:
            log.info("%s: skipped %d title line(s) above the table.", self.name, layout.title_lines)
        if not (reading.no_header or reading.column_names):
            self.absence_hint = f" {headerless} If it is a title, use --skip-rows."
        if len(self.names) == 1:
            self.absence_hint += " If a line holds several cells, give the --delimiter."
        comma = layout.decimal_comma and reading.decimal is None and reading.thousands != ","
        self.spelling = replace(self.spelling, padded=True, decimal="," if comma else self.spelling.decimal)
        self._delimiter = layout.delimiter
        self._closing_quote = re.compile(f'[^"\r\n{re.escape(layout.delimiter)}]"(?=[^"])'.encode())
        words = {form for word in MISSING_WORDS for form in (word, word.lower(), word.upper())}
        self._missing = [padding + word for word in (*words, *reading.na_values) for padding in ("", " ")]

    def type_of(self, name: str) -> pa.DataType:
        return pa.string()

    def is_untyped(self, name: str) -> bool:
        return True

    def records_end(self, text: bytearray) -> int:
        if b'"' not in text:
            return super().records_end(text)
        # Whatever came before, no cell is open after a quote like the last in "abc", so a scan can start there.
        closing = self._closing_quote.search(text, max(len(text) - _TAIL, 0))
        start = closing.end() if closing else 0
        end = self._scan(memoryview(text)[start:], 0)[1]
        return start + end if end else self._scan(memoryview(text), 0)[1]

    def _scan(self, text: memoryview, most_records: int) -> tuple[np.ndarray, int]:
        lines = np.empty(most_records, np.int64)
        records, end = scan_records(np.frombuffer(text, np.uint8), ord(self._delimiter), self.newline[0], lines)
        return lines[:records], end

    def parse(self, fields: Sequence[Field], chunk: Chunk) -> Batch:
        # Arrow takes an empty selection to mean every column.
        types = {f.name: _PARSED_AS.get(f.kind, pa.string()) for f in fields} or {self.names[0]: pa.binary()}
        try:
            table = self._table(chunk, types)
        except pa.ArrowInvalid:  # as text, numbers can be read in more spellings, and a fault can be located
            table = self._text_table(chunk, types)
        lines = None
        if table.num_rows != chunk.lines:
            lines = self._scan(chunk.text, chunk.lines)[0]
            if len(lines) != table.num_rows:  # line ends of several kinds: the place is only near
                lines = np.minimum(np.arange(table.num_rows), chunk.lines - 1)
        columns = [table.column(field.name) for field in fields]
        return self.converted(table.num_rows, fields, columns, self.line_place(chunk, lines))

    def _text_table(self, chunk: Chunk, types: dict[str, pa.DataType]) -> pa.Table:
        uneven: list[arrow_csv.InvalidRow] = []

        def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
            if row.text.strip(" \t\r\x1a"):
                uneven.append(row)
            return "error" if uneven else "skip"

        self.decoded(chunk)
        types = {name: pa.string() if parsed == pa.float64() else parsed for name, parsed in types.items()}
        try:
            return self._table(chunk, types, skip_if_blank)
        except pa.ArrowInvalid as error:
            if not uneven:
                raise
            raise self._uneven(chunk, uneven[0]) from error

    def _uneven(self, chunk: Chunk, row: arrow_csv.InvalidRow) -> DataError:
        text = self.newline + bytes(chunk.text)
        whole_line = (text.find(self.newline + row.text.encode() + end) for end in (b"\n", b"\r"))
        offset = min((found for found in whole_line if found >= 0), default=0)
        return DataError(
            f"{self.name}, line {self.line_at(chunk, offset)} has {row.actual_columns} "
            f"cells where {row.expected_columns} are expected: {shown(row.text)}. Put quotes around cells that hold "
            f"{self._delimiter!r}, remove lines that are not data, or check --delimiter and --skip-rows."
        )

    def _table(self, chunk: Chunk, types: dict[str, pa.DataType], on_uneven: object = None) -> pa.Table:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(chunk.text)),
            arrow_csv.ReadOptions(column_names=self._cells, use_threads=False, block_size=len(chunk.text) + 1),
            arrow_csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True, invalid_row_handler=on_uneven),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=self._missing,
                decimal_point=self.spelling.decimal,
            ),
        )
