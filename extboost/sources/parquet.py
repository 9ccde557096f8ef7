"""Parquet files, decoded a panel of columns to a thread.

A column that is being decoded holds a page and its dictionary, often 3 MiB. Where that is too much for all the
columns at once, a row group is decoded panel after panel into a scratch file, and read back from there by rows.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from extboost.options.reading import Reading
from extboost.sources.arrays import data_columns, is_text, plain_type
from extboost.sources.batch import Batch, Field, Kind
from extboost.sources.convert import refuse_nested
from extboost.sources.locations import File
from extboost.sources.part import Batches, Part, reading_errors, row_place, rows_per_batch
from extboost.sources.spelling import Spelling
from extboost.sources.spill import Pieces, by_rows

_READ_BUFFER = 2**15
_REMOTE_READ_BUFFER = 2**20  # each read is a request
_SMALL_DICTIONARY = 2**18
_LONG_GROUP = 2**15  # rows
_WORTH_A_THREAD = 2**20  # decoded bytes


@dataclass(frozen=True)
class _Chunk:
    """One column of one row group."""

    field: Field
    row_bytes: float
    reader_bytes: int  # held while it is decoded
    as_dictionary: bool


@dataclass(frozen=True)
class _Group:
    file: pa.NativeFile
    index: int
    first_row: int
    rows: int
    step: int  # rows in a batch


class ParquetPart(Part):
    def __init__(self, file: File, reading: Reading) -> None:
        self.name, self.spelling, self._file = file.name, Spelling.of(reading), file
        self._reading = reading
        self._buffer = _REMOTE_READ_BUFFER if file.filesystem else _READ_BUFFER
        with reading_errors(self.name, "Parquet"), file.open() as opened:
            parquet = pq.ParquetFile(opened, coerce_int96_timestamp_unit="us")
            self._metadata, self._schema = parquet.metadata, parquet.schema_arrow
            self._leaves = {path[0]: leaf for leaf, path in enumerate(parquet.reader.column_paths)}
        self.set_names(data_columns(self._schema))
        self.rows = self._metadata.num_rows
        # Each reader parses the whole footer, which is slow beside the data of short row groups.
        self.is_columnar = not file.filesystem and self.rows >= _LONG_GROUP * max(self._metadata.num_row_groups, 1)

    def type_of(self, name: str) -> pa.DataType:
        return self._schema.field(name).type

    def has_values(self, name: str) -> bool:
        for group in map(self._metadata.row_group, range(self._metadata.num_row_groups)):
            statistics = group.column(self._leaves[name]).statistics if super().has_values(name) else None
            if group.num_rows and not (statistics and statistics.null_count == group.num_rows):
                return super().has_values(name)
        return False

    def read(self, fields: Sequence[Field], memory: int, threads: int) -> Batches:
        for field in fields:
            if field.kind is not Kind.VERBATIM:
                refuse_nested(self.name, field.name, self.type_of(field.name))
        first_row = 0
        with (
            reading_errors(self.name, "Parquet"),
            self._file.open() as file,
            ThreadPoolExecutor(threads, thread_name_prefix="extboost") as pool,
        ):
            for index in range(self._metadata.num_row_groups):
                metadata = self._metadata.row_group(index)
                chunks = self._plan(file, metadata, fields, memory) if metadata.num_rows else []
                held = sum(chunk.reader_bytes for chunk in chunks)
                step = rows_per_batch(memory - min(held, memory // 2), sum(chunk.row_bytes for chunk in chunks))
                group = _Group(file, index, first_row, metadata.num_rows, step)
                if held <= memory // 2 or len(chunks) == 1:
                    pieces = self._side_by_side(group, chunks, pool, threads)
                else:
                    pieces = self._through_scratch(group, chunks, memory, threads)
                with closing(pieces):
                    for start, columns in zip(range(0, group.rows, step), pieces, strict=False):
                        place = row_place(self.name, first_row + start)
                        ordered = {field.name: columns[field.name] for field in fields}
                        yield Batch(min(step, group.rows - start), ordered, None, place)
                first_row += group.rows
                if held > memory // 2:  # the allocator would keep these readers' buffers beside those of the next
                    pa.default_memory_pool().release_unused()

    def _plan(
        self, file: pa.NativeFile, group: pq.RowGroupMetaData, fields: Sequence[Field], memory: int
    ) -> list[_Chunk]:
        stored = [group.column(self._leaves[field.name]) for field in fields]
        small = sum(2 * column.total_uncompressed_size + self._buffer for column in stored) <= memory // 2
        pairs = zip(fields, stored, strict=True)
        return [self._chunk(file, field, column, group.num_rows, small) for field, column in pairs]

    def _chunk(
        self, file: pa.NativeFile, field: Field, column: pq.ColumnChunkMetaData, rows: int, small: bool
    ) -> _Chunk:
        """In a `small` row group, everything fits and a rough figure will do."""
        size, declared = column.total_uncompressed_size, self.type_of(field.name)
        held = self._buffer + (2 * size if small else _page_bytes(file, column))
        if not is_text(plain_type(declared)):
            return _Chunk(field, 4 if declared == pa.float32() else 8, held, False)
        dictionary = _page_size(file, column.dictionary_page_offset) if column.has_dictionary_page else 0
        # Each batch gets its own copy of the dictionary, which keeps growing if the writer gave up on it.
        as_dictionary = (
            0 < dictionary <= _SMALL_DICTIONARY
            and size <= 3 * rows + dictionary + 1024
            and field.kind is not Kind.VERBATIM
            and declared in (pa.string(), pa.large_string())
        )
        row_bytes = 8 if as_dictionary else size / rows + 24
        return _Chunk(field, row_bytes, held + dictionary * (8 if as_dictionary else 1), as_dictionary)

    def _decode(self, group: _Group, chunks: Sequence[_Chunk]) -> Pieces:
        parquet = pq.ParquetFile(
            group.file,
            metadata=self._metadata,
            read_dictionary=[self._leaves[chunk.field.name] for chunk in chunks if chunk.as_dictionary],
            buffer_size=self._buffer,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # nanoseconds overflow outside the years 1677 to 2262
            page_checksum_verification=True,
        )
        fields = [chunk.field for chunk in chunks]
        start = 0
        for batch in parquet.iter_batches(group.step, [group.index], [f.name for f in fields], use_threads=False):
            if batch.num_rows != min(group.step, group.rows - start):
                break
            place = row_place(self.name, group.first_row + start)
            yield dict(self.converted(batch.num_rows, fields, [batch.column(f.name) for f in fields], place).columns)
            start += batch.num_rows
        if start != group.rows:
            raise ValueError(f"row group {group.index} does not hold the {group.rows:,} rows that it declares")

    def _side_by_side(self, group: _Group, chunks: Sequence[_Chunk], pool: ThreadPoolExecutor, threads: int) -> Pieces:
        size = min(group.rows, group.step) * sum(chunk.row_bytes for chunk in chunks)
        count = min(threads, len(chunks), int(size // _WORTH_A_THREAD) + 1)
        panels = [self._decode(group, chunks[first::count]) for first in range(count)]
        for _ in range(0, group.rows, group.step):
            others = [pool.submit(next, panel) for panel in panels[1:]]
            columns = next(panels[0]) if panels else {}
            for other in others:
                columns |= other.result()
            yield columns

    def _through_scratch(self, group: _Group, chunks: Sequence[_Chunk], memory: int, threads: int) -> Pieces:
        threads = max(min(threads, memory // 2 // max(chunk.reader_bytes for chunk in chunks)), 1)
        panels = _panels(chunks, memory // 2 // threads)
        return by_rows(partial(self._decode, group), panels, threads, self._reading)


def _panels(chunks: Sequence[_Chunk], memory: int) -> list[list[_Chunk]]:
    panels: list[list[_Chunk]] = []
    held = memory
    for chunk in chunks:
        if held + chunk.reader_bytes > memory:
            panels.append([])
            held = 0
        panels[-1].append(chunk)
        held += chunk.reader_bytes
    return panels


def _page_bytes(file: pa.NativeFile, column: pq.ColumnChunkMetaData) -> int:
    """What a column's reader will hold, judging by the first data page and the dictionary."""
    page = _page_size(file, column.data_page_offset)
    if not column.has_dictionary_page:
        return 2 * page
    # The buffers stay as large as the largest page, and the dictionary is also held decoded.
    dictionary = _page_size(file, column.dictionary_page_offset)
    return 2 * max(page, dictionary) + dictionary


def _page_size(file: pa.NativeFile, offset: int) -> int:
    """A page's uncompressed size. Its Thrift header starts: tag, page type, tag, size as a zigzag varint."""
    header = file.read_at(8, offset)
    if header[0:3:2] != b"\x15\x15":
        return 2**20
    size = 0
    for position, byte in enumerate(header[3:]):
        size |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            break
    return size >> 1
