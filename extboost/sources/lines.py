"""Text files, cut between records into chunks that threads can parse on their own."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.runtime.threads import map_ahead
from extboost.sources.batch import Batch, Field
from extboost.sources.convert import Place
from extboost.sources.locations import Excerpt, Location, StreamedPart
from extboost.sources.part import Batches, reading_errors
from extboost.sources.spelling import Spelling

LONGEST_LINE = 16 * 2**20
_LEAST_CHUNK = 2**18
_BEST_CHUNK = 2**22


@dataclass(frozen=True)
class Chunk:
    """Whole records, as UTF-8."""

    text: memoryview
    first_line: int
    lines: int


def decoded_head(location: Location, reading: Reading, size: int) -> str:
    """The first `size` bytes as text, from the first line that is not skipped."""
    with reading_errors(location.name):
        try:
            text = codecs.getincrementaldecoder(reading.encoding)().decode(location.head(size))
        except UnicodeError as error:
            raise undecodable(location.name, reading.encoding) from error
    if "\0" in text[:4096]:
        raise undecodable(f"{location.name} holds NUL bytes, so it", reading.encoding)
    return text.removeprefix("\ufeff")


def undecodable(where: str, encoding: str) -> DataError:
    return DataError(
        f"{where} is not {encoding} text. If it is text, give its --encoding, such as cp1252 or utf-16; "
        "the other formats that can be read are Parquet, Arrow and npy."
    )


class TextPart(StreamedPart):
    """A text file. A subclass parses chunks, and may say where its records end."""

    cheap = False
    growth = 6  # bytes that parsing holds for each byte of text

    def __init__(self, location: Location, reading: Reading) -> None:
        self.name, self.spelling = location.name, Spelling.of(reading)
        self.location, self.encoding = location, reading.encoding
        self.skipped_lines = reading.skip_rows
        self.newline = b"\n"

    def leading_lines(self, reading: Reading, wanted: int) -> list[str]:
        """Whole lines with their ends, after those skipped: `wanted` of them, unless the file is short or very wide."""
        size = 2**16
        while True:
            text = decoded_head(self.location, reading, size)
            self.newline = b"\r" if "\r" in text[:-1] and "\n" not in text else b"\n"
            newline = self.newline.decode()
            whole = len(self.location.head(size + 1)) <= size and not self.location.cut_short
            lines = re.findall(f"[^{newline}]*{newline}", text + newline if whole else text[: text.rfind(newline) + 1])
            lines = lines[reading.skip_rows :]
            if whole or len(lines) >= wanted or (size >= 2**22 and len(lines) >= 2):
                return lines
            if size >= LONGEST_LINE:
                if not lines:
                    raise self._too_long(reading.skip_rows + 1)
                return lines
            size *= 4

    def parse(self, fields: Sequence[Field], chunk: Chunk) -> Batch:
        raise NotImplementedError

    def records_end(self, text: bytearray) -> int:
        """The length of the whole records at the start of `text`."""
        return text.rfind(self.newline) + 1

    def read(self, fields: Sequence[Field], memory: int, threads: int) -> Batches:
        share = memory // 2 // self.growth  # for the text of all the chunks in flight
        threads = max(min(threads, share // _LEAST_CHUNK - 1), 1)
        size = min(max(share // (threads + 1), _LEAST_CHUNK), _BEST_CHUNK)
        parse = partial(self.parse, fields)
        with reading_errors(self.name), self.location.stream() as stream:
            chunks = self._chunks(self._as_utf8(stream), size)
            if threads == 1:
                yield from map(parse, chunks)
            else:
                with closing(map_ahead(parse, chunks, threads)) as batches:  # type: ignore[type-var]
                    yield from batches

    def _as_utf8(self, stream: IO[bytes]) -> IO[bytes]:
        if codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig"):
            return stream
        return pa.transcoding_input_stream(pa.input_stream(stream, compression=None), self.encoding, "utf-8")

    def _chunks(self, stream: IO[bytes], size: int) -> Iterator[Chunk]:
        line = 1
        text = bytearray(self._more(stream, 3).removeprefix(codecs.BOM_UTF8))
        ended = False
        while not ended:
            more = self._more(stream, size)
            ended = not more
            if ended and isinstance(self.location, Excerpt) and self.location.cut_short:
                return
            text += more or (self.newline if text else b"")
            del more
            while line <= self.skipped_lines and (end := text.find(self.newline) + 1):
                del text[:end]
                line += 1
            end = self.records_end(text) if line > self.skipped_lines else 0
            if end:
                whole, text = memoryview(text)[:end], text[end:]
                lines = int(np.count_nonzero(np.frombuffer(whole, np.uint8) == self.newline[0]))
                yield Chunk(whole, line, lines)
                line += lines
            if len(text) > LONGEST_LINE:
                raise self._too_long(line)
        if text:
            raise DataError(f"{self.name}, line {line}: a quote is opened and never closed. Close it, or remove it.")

    def _more(self, stream: IO[bytes], size: int) -> bytes:
        try:
            return stream.read(size)
        except UnicodeError as error:
            if isinstance(self.location, Excerpt) and self.location.cut_short:
                return b""
            raise undecodable(self.name, self.encoding) from error

    def _too_long(self, line: int) -> DataError:
        return DataError(
            f"{self.name}, line {line} is longer than the limit of {LONGEST_LINE // 2**20} MiB. "
            "Look for a quote that is never closed, or give the right --format."
        )

    def decoded(self, chunk: Chunk) -> str:
        try:
            return str(chunk.text, "utf-8")
        except UnicodeDecodeError as error:
            raise undecodable(f"{self.name}, line {self.line_at(chunk, error.start)}", self.encoding) from error

    def line_at(self, chunk: Chunk, offset: int) -> int:
        return chunk.first_line + bytes(chunk.text[:offset]).count(self.newline)

    def line_place(self, chunk: Chunk, lines: np.ndarray | None = None) -> Place:
        """`lines` gives each row's line within the chunk, where that is not simply its position."""
        name, first = self.name, chunk.first_line  # the chunk's text must not be kept alive
        return lambda row: f"{name}, line {first + (row if lines is None else int(lines[row]))}"
