"""Pages: the units that are compressed, checksummed and read on their own."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import numpy as np
import xxhash
import zstandard

from extboost.errors import StoreError
from extboost.runtime.files import SEEKING
from extboost.runtime.pace import Pace
from extboost.store.contents import PageTable
from extboost.store.manifest import REMEDY

# zstd decodes bins at about 1 GB/s, so `auto` wants a page down to this share of its size.
WORTHWHILE_SHARE = 0.4
_PROBE_BYTES = 8192
_MOST_BUFFERS = 512  # a vectored read takes at most 1,024


@dataclass(frozen=True)
class DataFile:
    path: Path
    unnamed: IO[bytes] | None = None  # a scratch store's file is open already, and `path` is its folder


@dataclass(frozen=True)
class StoredPage:
    data: np.ndarray  # uint8
    size: int
    checksum: int


def checksum_of(data: np.ndarray) -> int:
    return int.from_bytes(xxhash.xxh3_64_digest(data.data), signed=True)


def stored_pages(pages: Sequence[np.ndarray], compression: str) -> list[StoredPage]:
    compressor = zstandard.ZstdCompressor(level=1)
    stored = []
    for page in pages:
        data = page.view(np.uint8)
        if compression == "zstd":
            data = _compressed(data, compressor, 1.0)
        elif compression == "auto":
            probe = data[len(data) // 2 :][:_PROBE_BYTES]
            if len(_compressed(probe, compressor, WORTHWHILE_SHARE)) < len(probe):
                data = _compressed(data, compressor, WORTHWHILE_SHARE)
        stored.append(StoredPage(data, page.nbytes, checksum_of(data)))
    return stored


def _compressed(data: np.ndarray, compressor: zstandard.ZstdCompressor, share: float) -> np.ndarray:
    """`data` itself, unless it compresses to less than `share` of its size."""
    packed = compressor.compress(data.data)
    return np.frombuffer(packed, np.uint8) if len(packed) < share * len(data) else data


def encode_side(values: np.ndarray) -> np.ndarray:
    """Numbers in the narrowest type that holds them exactly."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.uint8, np.float32):
            narrow = values.astype(dtype)
            if np.array_equal(narrow, values):
                return narrow
    return values.astype(np.float64)


def decode_side(name: str, page: np.ndarray, rows: int) -> np.ndarray:
    if name == "query_starts":
        return page.view(np.uint32).astype(np.int64)
    return page.view({1: "u1", 4: "f4", 8: "f8"}[page.nbytes // rows]).astype(np.float64)


def read_into(file: IO[bytes], buffers: Sequence[np.ndarray], offset: int) -> None:
    """Fill uint8 `buffers` from `offset` on, or raise EOFError. Threads may share the file."""
    waiting = [buffer.data for buffer in buffers if len(buffer)]
    while waiting:
        if hasattr(os, "preadv"):
            count = os.preadv(file.fileno(), waiting[:_MOST_BUFFERS], offset)
        else:
            with SEEKING:
                file.seek(offset)
                count = file.readinto(waiting[0])  # type: ignore[attr-defined]
        if not count:
            raise EOFError("the file ends early")
        offset += count
        while waiting and count >= len(waiting[0]):
            count -= len(waiting.pop(0))
        if count:
            waiting[0] = waiting[0][count:]


def write_all(file: IO[bytes], data: np.ndarray) -> None:
    """Write to an unbuffered file, which may take less than it is given."""
    rest = data.reshape(-1).view(np.uint8).data
    while len(rest):
        rest = rest[file.write(rest) :]


class PageReader:
    """Reads, verifies and decompresses pages. It serves one thread."""

    def __init__(self, table: PageTable, files: Sequence[DataFile], paces: Sequence[Pace]) -> None:
        self._paces = paces
        self._table = table
        self._files = files
        self._open: dict[Path, IO[bytes]] = {}
        self._closing = ExitStack()
        self._decompressor = zstandard.ZstdDecompressor()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def read(self, block: int, pages: Sequence[int], outs: Sequence[np.ndarray]) -> int:
        """Fill `outs`, uint8 arrays of the pages' decoded sizes, and return the bytes read from disk."""
        table = self._table
        file = self._files[table.file[block]]
        stored_sizes, sizes = table.stored_sizes[block], table.sizes[block]
        if [len(out) for out in outs] != sizes[list(pages)].tolist():
            raise ValueError("each buffer must have the size of its page")
        offsets = table.offset[block] + np.cumsum(stored_sizes) - stored_sizes
        landings = [
            out if stored_sizes[page] == len(out) else np.empty(stored_sizes[page], np.uint8)
            for page, out in zip(pages, outs, strict=True)
        ]
        try:
            for start, stop in _adjacent_runs(pages):
                read_into(self._opened(file), landings[start:stop], int(offsets[pages[start]]))
        except (OSError, EOFError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"{file.path}: block {block} cannot be read: {cause}. {REMEDY}") from error
        for page, landing, out in zip(pages, landings, outs, strict=True):
            intact = checksum_of(landing) == table.checksums[block, page]
            if not intact or (landing is not out and not self._decompress(landing, out)):
                raise StoreError(f"{file.path} is damaged: block {block}, page {page} fails its checksum. {REMEDY}")
        count = sum(map(len, landings))
        self._paces[table.file[block] % len(self._paces)].spend(count)
        return count

    def _opened(self, file: DataFile) -> IO[bytes]:
        if file.unnamed is not None:
            return file.unnamed
        if file.path not in self._open:
            if len(self._open) == 16:  # a store appended to daily has more files than a process may open
                self._closing.close()
                self._open.clear()
            self._open[file.path] = self._closing.enter_context(file.path.open("rb", buffering=0))
        return self._open[file.path]

    def _decompress(self, stored: np.ndarray, out: np.ndarray) -> bool:
        try:
            with self._decompressor.stream_reader(stored.data) as stream:
                return stream.readinto(out.data) == len(out)
        except zstandard.ZstdError:
            return False


def _adjacent_runs(pages: Sequence[int]) -> Iterator[tuple[int, int]]:
    start = 0
    for stop in range(1, len(pages) + 1):
        if stop == len(pages) or pages[stop] != pages[stop - 1] + 1:
            yield start, stop
            start = stop
