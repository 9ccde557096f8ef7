"""LibSVM files: `label qid:7 index:value ... # comment`. Index `i` is column `f{i}`, whether ids start at 0 or 1."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.arrays import from_numbers
from extboost.sources.batch import Batch, Field, SparseRows
from extboost.sources.categories import as_strings
from extboost.sources.convert import Place, shown
from extboost.sources.libsvm_rows import MOST_INDEX, NO_QUERY, parse_rows
from extboost.sources.lines import Chunk, TextPart
from extboost.sources.locations import Location
from extboost.sources.spelling import Spelling, parse_numbers


class LibsvmPart(TextPart):
    is_sparse = True

    def __init__(self, location: Location, reading: Reading) -> None:
        super().__init__(location, reading)
        rows = [row for line in self.leading_lines(reading, 100) if (row := line.partition("#")[0].strip())]
        self.roles = {"label": "label"} | ({"group": "qid"} if any("qid:" in row for row in rows) else {})
        self.set_names(list(self.roles.values()))
        self.absence_hint = " The features of a LibSVM file are named f0, f1, ..."

    def type_of(self, name: str) -> pa.DataType:
        return pa.int64() if name == "qid" else pa.float64()

    def parse(self, fields: Sequence[Field], chunk: Chunk) -> Batch:
        text = np.frombuffer(chunk.text, np.uint8)
        colons = int(np.count_nonzero(text == ord(":")))
        lines, queries = np.empty(chunk.lines, np.int64), np.full(chunk.lines, NO_QUERY)
        starts, columns = np.zeros(chunk.lines + 1, np.int64), np.empty(colons, np.int32)
        numbers = np.empty(colons + chunk.lines)
        numbers[colons:] = np.nan
        deferred_text, deferred = np.empty_like(text), np.empty((2, len(numbers) + 1), np.int32)
        deferred[1, 0] = 0
        rows, count, fault, ascending = parse_rows(
            text, self.newline[0], lines, queries, starts, columns, numbers, deferred_text, deferred
        )
        if fault >= 0:
            raise self._bad_token(chunk, fault)
        place, starts = self.line_place(chunk, lines), starts[: rows + 1]
        if count:
            targets = deferred[0, :count]
            buffers = [None, pa.py_buffer(deferred[1]), pa.py_buffer(deferred_text)]
            tokens = as_strings(pa.Array.from_buffers(pa.binary(), count, buffers))
            numbers[targets], bad = parse_numbers(tokens, Spelling(self.spelling.na_values, ".", None, None))
            if bad.any():
                target = int(targets[bad.argmax()])
                row = target - colons if target >= colons else _row_of(starts, target)
                raise _not_a_number(place(row), tokens[int(bad.argmax())].as_py())
        sparse = SparseRows(starts, columns[: starts[-1]], numbers[: starts[-1]])
        for number in self.spelling.na_numbers:
            sparse.values[sparse.values == number] = np.nan
        has_query = queries[:rows] != NO_QUERY
        if "qid" not in self.names and has_query.any():
            raise DataError(f"{place(int(has_query.argmax()))} has a qid, but the first rows have none. Add theirs.")
        named = {"label": numbers[colons : colons + rows], "qid": from_numbers(queries[:rows], has_query)}
        sparse = sparse if ascending else _sorted(sparse, place)
        return self.converted(rows, fields, [named[field.name] for field in fields], place, sparse)

    def _bad_token(self, chunk: Chunk, offset: int) -> DataError:
        line = self.line_at(chunk, offset)
        token = bytes(chunk.text[offset : offset + 100]).split()[0].decode(errors="replace")
        return DataError(
            f"{self.name}, line {line}: {shown(token)} is not index:value with an index from 0 to {MOST_INDEX:,}, "
            "nor qid:number. Correct it, or give the right --format."
        )


def _not_a_number(where: str, token: str) -> DataError:
    if re.fullmatch(r"\d+:.*", token):
        return DataError(
            f"{where}: {shown(token)} is not a label, nor has it an index up to {MOST_INDEX:,}. Correct it."
        )
    return DataError(
        f"{where}: {shown(token)} is not a number. A LibSVM row has one label, and numbers have a decimal point. "
        "Correct it, or add it to --na-values if it means missing."
    )


def _row_of(starts: np.ndarray, entry: int) -> int:
    return int(np.searchsorted(starts, entry, "right")) - 1


def _sorted(sparse: SparseRows, place: Place) -> SparseRows:
    keys = np.repeat(np.arange(len(sparse.starts) - 1) << 32, np.diff(sparse.starts)) | sparse.columns
    order = np.argsort(keys)
    columns = sparse.columns[order]
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    if len(repeats):
        where = place(_row_of(sparse.starts, repeats[0]))
        raise DataError(f"{where} gives index {columns[repeats[0]]} twice. Keep one of the two values.")
    return SparseRows(sparse.starts, columns, sparse.values[order])
