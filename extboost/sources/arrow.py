"""Arrow IPC files (Feather) and streams. A record batch is read whole, but only the columns that are asked for."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

import pyarrow as pa

from extboost.options.reading import Reading
from extboost.sources.batch import Field
from extboost.sources.locations import Excerpt, File, Location, Pipe
from extboost.sources.part import Batches, Part, reading_errors, row_place, rows_per_batch
from extboost.sources.spelling import Spelling

_FILE_MAGIC = b"ARROW1\0\0"


class ArrowPart(Part):
    def __init__(self, location: Location, reading: Reading) -> None:
        self.name, self.spelling, self._location = location.name, Spelling.of(reading), location
        self._is_file = location.head(8) == _FILE_MAGIC
        self._seekable = False
        with reading_errors(self.name, "Arrow"):
            if isinstance(location, File):
                with location.open() as file:
                    self._seekable = file.read(8) == _FILE_MAGIC
            if self._seekable:
                with location.open() as file, pa.ipc.open_file(file) as reader:  # type: ignore[union-attr]
                    self._schema = reader.schema
            else:
                with (location.preview() if isinstance(location, Pipe) else location).stream() as stream:
                    self._schema = self._stream_reader(stream, None).schema
        self.set_names([name for name in self._schema.names if not name.startswith("__index_level_")])
        self.cheap = self._seekable

    def type_of(self, name: str) -> pa.DataType:
        return self._schema.field(name).type

    def preview(self) -> Part:
        if not isinstance(self._location, Pipe):
            return self
        excerpt = copy.copy(self)
        excerpt._location = self._location.preview()
        return excerpt

    def _stream_reader(self, stream: pa.NativeFile, options: pa.ipc.IpcReadOptions | None) -> pa.RecordBatchReader:
        stream.read(len(_FILE_MAGIC) if self._is_file else 0)  # a file is a stream between a mark and a footer
        return pa.ipc.open_stream(pa.PythonFile(stream, mode="r"), options=options)

    def _record_batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        included = sorted(map(self._schema.get_field_index, names)) or [0]
        options = pa.ipc.IpcReadOptions(included_fields=included, use_threads=False)
        if isinstance(self._location, File) and self._seekable:
            with self._location.open() as file, pa.ipc.open_file(file, options=options) as reader:
                yield from map(reader.get_batch, range(reader.num_record_batches))
            return
        cut_short = isinstance(self._location, Excerpt) and self._location.cut_short
        with self._location.stream() as stream, suppress(*(OSError, pa.ArrowInvalid) if cut_short else ()):
            yield from self._stream_reader(stream, options)

    def read(self, fields: Sequence[Field], memory: int, threads: int) -> Batches:
        first = 0
        batches = self._record_batches([field.name for field in fields])
        with reading_errors(self.name, "Arrow"), closing(batches):  # type: ignore[type-var]
            for batch in batches:
                batch.validate(full=True)  # the format has no checksum, and a damaged offset would crash a kernel
                step = rows_per_batch(memory, max(8 * len(fields), batch.nbytes / max(batch.num_rows, 1)))
                for start in range(0, batch.num_rows, step):
                    piece = batch.slice(start, step)
                    columns = [piece.column(field.name) for field in fields]
                    yield self.converted(piece.num_rows, fields, columns, row_place(self.name, first + start))
                first += batch.num_rows
