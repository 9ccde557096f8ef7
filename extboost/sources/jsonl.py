"""JSON Lines files: an object a line. The keys of the leading lines are the columns; a key left out is missing."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.arrays import from_strings
from extboost.sources.batch import Batch, Field, Kind
from extboost.sources.categories import float_text
from extboost.sources.convert import refuse_nested
from extboost.sources.lines import Chunk, TextPart
from extboost.sources.locations import Location

KEY_LINES = 10_000
_NESTED: dict[type, pa.DataType] = {list: pa.list_(pa.null()), dict: pa.struct([])}
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


class JsonLinesPart(TextPart):
    def __init__(self, location: Location, reading: Reading) -> None:
        super().__init__(location, reading)
        self._seen: dict[str, set[type]] = {}
        for _, row in self._objects(self.leading_lines(reading, KEY_LINES)[:KEY_LINES], reading.skip_rows + 1):
            for key, value in row.items():
                self._seen.setdefault(key, set()).add(type(value))
        for types in self._seen.values():
            types.discard(type(None))
        self.set_names(list(self._seen))
        self.rows = None if self._seen else 0
        self.absence_hint = f" The columns are the keys in the first {KEY_LINES:,} lines or 4 MiB."

    def type_of(self, name: str) -> pa.DataType:
        types = self._seen[name]
        for nested in types & _NESTED.keys():
            return _NESTED[nested]
        if len(types) == 1:
            return _TYPES[next(iter(types))]
        return pa.float64() if types == {int, float} else pa.string()

    def is_untyped(self, name: str) -> bool:
        return self._seen[name] != {str}

    def _objects(self, lines: Iterable[str], first_line: int) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, line in enumerate(lines):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
                if not isinstance(row, dict):
                    raise ValueError("it holds another kind of value")
            except (ValueError, RecursionError) as error:
                raise DataError(
                    f"{self.name}, line {first_line + index} is not a JSON object: {getattr(error, 'msg', error)}. "
                    "Write one whole object on each line."
                ) from error
            yield index, row

    def parse(self, fields: Sequence[Field], chunk: Chunk) -> Batch:
        with suppress(pa.ArrowInvalid):
            table = self._table(fields, chunk)
            if table.num_rows == chunk.lines:
                columns = [table.column(field.name) for field in fields]
                return self.converted(table.num_rows, fields, columns, self.line_place(chunk))
        return self._parse_slowly(fields, chunk)

    def _table(self, fields: Sequence[Field], chunk: Chunk) -> pa.Table:
        types = {field.name: self.type_of(field.name) for field in fields}
        for field in fields:
            if field.kind is not Kind.VERBATIM:
                refuse_nested(self.name, field.name, types[field.name])
            if field.kind is Kind.NUMBER and types[field.name] != pa.bool_():
                types[field.name] = pa.float64()
            elif pa.types.is_nested(types[field.name]):  # to be copied as JSON text, which only the slow way does
                types[field.name] = pa.string()
        self.decoded(chunk)  # Arrow's JSON parser takes any bytes for UTF-8
        return arrow_json.read_json(
            pa.BufferReader(pa.py_buffer(chunk.text)),
            arrow_json.ReadOptions(use_threads=False, block_size=len(chunk.text) + 1),
            arrow_json.ParseOptions(explicit_schema=pa.schema(types), unexpected_field_behavior="ignore"),
        )

    def _parse_slowly(self, fields: Sequence[Field], chunk: Chunk) -> Batch:
        """For blank lines, faults, and keys whose values change type, all of which go by way of text."""
        lines: list[int] = []
        cells: list[list[str | None]] = [[] for _ in fields]
        text = io.StringIO(self.decoded(chunk), newline=self.newline.decode())
        for line, row in self._objects(text, chunk.first_line):
            lines.append(line)
            for field, column in zip(fields, cells, strict=True):
                value = row.get(field.name)
                if type(value) in _NESTED and field.kind is not Kind.VERBATIM:
                    refuse_nested(f"{self.name}, line {chunk.first_line + line}", field.name, _NESTED[type(value)])
                column.append(_text(value))
        columns = [self._typed(field, from_strings(column)) for field, column in zip(fields, cells, strict=True)]
        return self.converted(len(lines), fields, columns, self.line_place(chunk, np.array(lines)))

    def _typed(self, field: Field, text: pa.Array) -> pa.Array:
        """A copied column has the same type as on the quick way, if its values allow."""
        if field.kind is Kind.VERBATIM and not pa.types.is_nested(self.type_of(field.name)):
            with suppress(pa.ArrowInvalid):
                return text.cast(self.type_of(field.name))
        return text


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return float_text(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
