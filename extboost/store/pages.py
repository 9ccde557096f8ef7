"""Pages: the units that are compressed, checksummed and read on their own."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import xxhash
import zstandard

from extboost.errors import StoreError
from extboost.runtime import page_cache
from extboost.runtime.files import SEEKING
from extboost.runtime.pace import Pace
from extboost.store.contents import PageTable
from extboost.store.manifest import REMEDY
from extboost.store.page_checks import PageChecks

_MOST_OPEN_FILES = 16  # a store appended to daily has more files than a process may open
_MOST_BUFFERS = 512  # a vectored read takes at most 1,024


@dataclass(frozen=True)
class DataFile:
    path: Path
    held: IO[bytes] | None = None  # if it is open already. That of a scratch store has no name: `path` is its folder


@dataclass(frozen=True)
class StoredPage:
    data: np.ndarray  # uint8
    size: int
    checksum: int  # of `data`
    digest: int  # of the decoded page

    @classmethod
    def of(cls, page: np.ndarray, data: np.ndarray) -> Self:
        checksum = checksum_of(data)
        return cls(data, len(page), checksum, checksum if data is page else checksum_of(page))


def checksum_of(data: np.ndarray | memoryview) -> int:
    """The xxh3-64 of uint8 `data`, as a signed number."""
    return int.from_bytes(xxhash.xxh3_64_digest(data), signed=True)


def read_buffer(size: int) -> np.ndarray:
    """Bytes that start on a cache line. Where malloc puts them, AMD's Zen 3 can copy at 2.7 GB/s instead of 14."""
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size]


def read_into(file: IO[bytes], buffers: Sequence[Any], offset: int) -> None:
    """Fill uint8 `buffers` from `offset` on, or raise EOFError. Threads may share the file."""
    waiting = [buffer for buffer in buffers if len(buffer)]
    while waiting:
        if hasattr(os, "preadv"):
            count = os.preadv(file.fileno(), waiting[:_MOST_BUFFERS], offset)
        else:
            with SEEKING:
                file.seek(offset)
                count = file.readinto(waiting[0])  # type: ignore[attr-defined]
        if not count:
            raise EOFError("the file ends early")
        if count == sum(map(len, waiting)):
            return
        offset += count
        while count >= len(waiting[0]):
            count -= len(waiting.pop(0))
        if count:
            waiting[0] = waiting[0][count:]


def read_back(file: IO[bytes], data: np.ndarray, offset: int, checksum: int) -> None:
    """Fill uint8 `data` from a scratch file, or raise EOFError."""
    read_into(file, [data], offset)
    if checksum_of(data) != checksum:
        raise EOFError("one did not read back as written")


def write_all(file: IO[bytes], data: np.ndarray) -> None:
    """Write to an unbuffered file, which may take less than it is given."""
    rest = data.reshape(-1).view(np.uint8).data
    while len(rest):
        rest = rest[file.write(rest) :]


class PageReader:
    """Reads, verifies and decompresses pages. It serves one thread.

    That thread shares the GIL with the compute threads. A cached, uncompressed block costs them one hand-over.
    """

    def __init__(self, table: PageTable, files: Sequence[DataFile], paces: Sequence[Pace], checks: PageChecks) -> None:
        self.next_block: int | None = None  # if set, the disk fetches its pages while the present block is decoded
        self._table, self._files, self._paces, self._checks = table, files, paces, checks
        self._open: dict[int, IO[bytes]] = {}
        self._closing = ExitStack()
        self._decompressor = zstandard.ZstdDecompressor()
        self._frames = memoryview(b"")  # where compressed pages land
        self._from_disks = page_cache.bytes_from_disks()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def read(self, block: int, pages: Sequence[int], outs: Sequence[np.ndarray]) -> int:
        """Fill `outs`, uint8 arrays of the pages' decoded sizes, and return the bytes read from disk."""
        landings = self.fetch(block, pages, outs)
        self.verify(block, pages, landings)
        self.decompress(block, landings, outs)
        if fault := self._checks.first_fault(block, pages, outs):
            raise self._damaged(block, fault)
        count = sum(map(len, landings))
        self._paces[self._table.file.item(block) % len(self._paces)].spend(count)
        return count

    def fetch(self, block: int, pages: Sequence[int], outs: Sequence[np.ndarray]) -> list[Any]:
        """Each page's stored bytes: in its `out`, or if it is compressed in a buffer that the next fetch reuses."""
        sizes, stored_sizes = self._table.sizes[block].tolist(), self._table.stored_sizes[block].tolist()
        if list(map(len, outs)) != [sizes[page] for page in pages]:
            raise ValueError("each buffer must have the size of its page")
        landings = list(outs) if sizes == stored_sizes else self._landings([stored_sizes[p] for p in pages], outs)
        try:
            file = self._opened(block)
            for first, end, offset, _ in self._runs(block, pages, stored_sizes):
                read_into(file, landings[first:end], offset)
            if self.next_block is not None and self._has_used_a_disk():
                self._request(self.next_block, pages)
        except (OSError, EOFError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"{self._path(block)}: block {block} cannot be read: {cause}. {REMEDY}") from error
        return landings

    def verify(self, block: int, pages: Sequence[int], landings: Sequence[Any]) -> None:
        checksums = self._table.checksums[block].tolist()
        for page, landing in zip(pages, landings, strict=True):
            if checksum_of(landing) != checksums[page]:
                raise self._damaged(block, f"page {page} fails its checksum")

    def decompress(self, block: int, landings: Sequence[Any], outs: Sequence[np.ndarray]) -> None:
        try:
            for landing, out in zip(landings, outs, strict=True):
                if landing is not out and self._decompressor.stream_reader(landing).readinto(out.data) != len(out):
                    raise zstandard.ZstdError("it is too short")
        except zstandard.ZstdError as error:
            raise self._damaged(block, "a page does not decompress") from error

    def _landings(self, stored_sizes: list[int], outs: Sequence[np.ndarray]) -> list[Any]:
        landings: list[Any] = list(outs)
        frames = [(at, size) for at, size in enumerate(stored_sizes) if size != len(outs[at])]
        if (needed := sum([size for _, size in frames])) > len(self._frames):
            self._frames = memoryview(b"")  # freed first, for the budget's sake
            self._frames = read_buffer(needed).data
        start = 0
        for at, size in frames:
            landings[at] = self._frames[start : start + size]
            start += size
        return landings

    def _runs(self, block: int, pages: Sequence[int], stored_sizes: list[int]) -> list[list[int]]:
        """For each stretch of `pages` that lies end to end: its start and end among them, its offset and its bytes."""
        offsets = list(accumulate(stored_sizes, initial=self._table.offset.item(block)))
        runs, run, reached = [], [0, 0, 0, 0], -1
        for at, page in enumerate(pages):
            if offsets[page] != reached:
                runs.append(run := [at, at, offsets[page], 0])
            reached = offsets[page + 1]
            run[1], run[3] = at + 1, reached - run[2]
        return runs

    def _has_used_a_disk(self) -> bool:
        """Since the last block. Asking ahead for pages that are cached would only cost time."""
        before, self._from_disks = self._from_disks, page_cache.bytes_from_disks()
        return self._from_disks != before

    def _request(self, block: int, pages: Sequence[int]) -> None:
        if file := self._open.get(self._table.file.item(block)):
            for _, _, offset, size in self._runs(block, pages, self._table.stored_sizes[block].tolist()):
                page_cache.request(file, offset, size)

    def _opened(self, block: int) -> IO[bytes]:
        number = self._table.file.item(block)
        if number not in self._open:
            if len(self._open) == _MOST_OPEN_FILES:
                self._closing.close()
                self._open.clear()
            file = self._files[number]
            self._open[number] = file.held or self._closing.enter_context(file.path.open("rb", buffering=0))
        return self._open[number]

    def _path(self, block: int) -> Path:
        return self._files[self._table.file.item(block)].path

    def _damaged(self, block: int, cause: str) -> StoreError:
        return StoreError(f"{self._path(block)} is damaged: block {block}, {cause}. {REMEDY}")
