"""Arrow IPC files (Feather) and streams.

Arrow reads a column of a record batch whole. In a file, a large record batch is therefore read a few columns at a
time; a stream offers no such choice.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from extboost.options.reading import Reading
from extboost.sources.arrays import data_columns, joined
from extboost.sources.batch import Batch, Field
from extboost.sources.locations import Excerpt, File, Location, Pipe, StreamedPart
from extboost.sources.part import Batches, reading_errors, row_place, rows_per_batch
from extboost.sources.spelling import Spelling
from extboost.sources.spill import Columns, by_rows

_FILE_MAGIC = b"ARROW1\0\0"


class ArrowPart(StreamedPart):
    def __init__(self, location: Location, reading: Reading) -> None:
        self.name, self.spelling, self.location = location.name, Spelling.of(reading), location
        self._reading = reading
        self._has_magic = location.head(8) == _FILE_MAGIC
        self._file: File | None = None  # if record batches can be read in any order
        with reading_errors(self.name, "Arrow"):
            if isinstance(location, File):
                with location.open() as file:
                    if file.read(8) == _FILE_MAGIC:
                        self._file, self._schema = location, pa.ipc.open_file(file).schema
            if self._file is None:
                with (location.preview() if isinstance(location, Pipe) else location).stream() as stream:
                    self._schema = self._stream_reader(stream, None).schema
        self.set_names(data_columns(self._schema))
        self.cheap = self._file is not None

    def type_of(self, name: str) -> pa.DataType:
        return self._schema.field(name).type

    def read(self, fields: Sequence[Field], memory: int, threads: int) -> Batches:
        with reading_errors(self.name, "Arrow"):
            yield from self._read_file(self._file, fields, memory) if self._file else self._read_stream(fields, memory)

    def _options(self, fields: Sequence[Field]) -> pa.ipc.IpcReadOptions:
        included = sorted(self._schema.get_field_index(field.name) for field in fields)
        return pa.ipc.IpcReadOptions(included_fields=included or [0], use_threads=False)  # none would mean all

    def _stream_reader(self, stream: Any, options: pa.ipc.IpcReadOptions | None) -> pa.RecordBatchReader:
        stream.read(len(_FILE_MAGIC) if self._has_magic else 0)  # a file is a stream between a mark and a footer
        return pa.ipc.open_stream(pa.PythonFile(stream, mode="r"), options=options)

    def _read_stream(self, fields: Sequence[Field], memory: int) -> Batches:
        first = 0
        cut_short = isinstance(self.location, Excerpt) and self.location.cut_short
        with self.location.stream() as stream, suppress(*(OSError, pa.ArrowInvalid) if cut_short else ()):
            for records in self._stream_reader(stream, self._options(fields)):
                yield from self._sliced(records, fields, first, _step(records, memory))
                first += records.num_rows

    def _read_file(self, location: File, fields: Sequence[Field], memory: int) -> Batches:
        first = 0
        with location.open() as file:
            probe = pa.ipc.open_file(file, options=self._options(fields[:1]))
            reader = pa.ipc.open_file(file, options=self._options(fields))
            for index in range(reader.num_record_batches):
                rows = probe.get_batch(index).num_rows
                fitting = max(memory // 4 // max(8 * rows, 1), 1)  # columns
                if len(fields) <= fitting:
                    records = reader.get_batch(index)
                    yield from self._sliced(records, fields, first, _step(records, memory))
                else:
                    step = rows_per_batch(memory, 8 * len(fields))
                    panels = [fields[start : start + fitting] for start in range(0, len(fields), fitting)]
                    pieces = by_rows(partial(self._panel, file, index, first, step), panels, 1, self._reading)
                    for number, columns in enumerate(pieces):
                        start = number * step
                        yield Batch(min(step, rows - start), columns, None, row_place(self.name, first + start))
                first += rows

    def _panel(
        self, file: pa.NativeFile, index: int, first: int, step: int, fields: Sequence[Field]
    ) -> Iterator[Columns]:
        records = pa.ipc.open_file(file, options=self._options(fields)).get_batch(index)
        for batch in self._sliced(records, fields, first, step):
            # Pickling a slice would store the whole array that it is a part of.
            yield {name: joined([c]) if isinstance(c, pa.Array) else c for name, c in batch.columns.items()}

    def _sliced(self, records: pa.RecordBatch, fields: Sequence[Field], first: int, step: int) -> Batches:
        records.validate(full=True)  # the format has no checksum, and a damaged offset would crash a kernel
        for start in range(0, records.num_rows, step):
            piece = records.slice(start, step)
            columns = [piece.column(field.name) for field in fields]
            yield self.converted(piece.num_rows, fields, columns, row_place(self.name, first + start))


def _step(records: pa.RecordBatch, memory: int) -> int:
    return rows_per_batch(memory, max(8 * records.num_columns, records.nbytes / max(records.num_rows, 1)))
