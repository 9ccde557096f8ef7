"""A store's blocks with their row state: resident as far as the budget goes, and otherwise streamed.

Each block has five *parts*. A scan is cyclic, so a least-recently-used cache would never hit: for each part the
first so many blocks stay in memory for good. The others pass through the prefetch queue's buffers, row state by way of
scratch files on the block's own disk.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import numpy as np

from extboost.boosting.long_queries import LongQueries
from extboost.errors import StoreError
from extboost.runtime.files import scratch_file, write_at
from extboost.store.pages import PageReader, checksum_of, read_into
from extboost.store.store import Store
from extboost.store.stream import Prefetch
from extboost.trees.records import NONE, RowId

# In order of the disk traffic that a resident byte saves: places are read and written in every pass, gradients,
# sparse entries by row and pages are read in every pass, and margins are needed once a round.
PLACES, GRADIENTS, ENTRIES, PAGES, MARGINS = _PARTS = range(5)
_LINE = 64


def _whole_lines(size: np.ndarray | int) -> np.ndarray:
    return -(-np.asarray(size) // _LINE) * _LINE


class Shape:
    """How many bytes each part of each block takes. A `depth` of 0 is for rows that are only scored."""

    def __init__(self, store: Store, outputs: int, depth: int) -> None:
        self.store, self.outputs = store, outputs
        self.rows = np.diff(store.block_starts)
        self.long_queries = LongQueries(store)
        self.stride = int(_whole_lines(4 * self.rows.max())) // 4  # words from one word column to the next
        self.segments = segment_room(depth, self.stride)
        page_room = _whole_lines(store.page_sizes)
        page_room[:, : store.layout.words] = 4 * self.stride
        self.page_starts = np.cumsum(page_room, axis=1) - page_room
        self.sizes = np.zeros((len(self.rows), len(_PARTS)), np.int64)
        self.sizes[:, PAGES], self.sizes[:, MARGINS] = page_room.sum(axis=1), outputs * 8 * self.rows
        if depth:
            self.sizes[:, PLACES] = outputs * (8 * self.segments + 2 * self.rows)
            self.sizes[:, GRADIENTS] = outputs * 8 * self.rows
            sparse = store.page_sizes[:, store.layout.words]
            self.sizes[:, ENTRIES] = np.where(sparse, sparse + 4 * self.rows, 0)
        self.sizes = _whole_lines(self.sizes)
        self.buffer_bytes = int(self.sizes.max(axis=0).sum())

    def resident_within(self, room: int) -> np.ndarray:
        """(blocks, parts) bool: the parts that stay in `room` bytes."""
        return (np.cumsum(self.sizes.T) <= room).reshape(len(_PARTS), -1).T | (self.sizes == 0)


def segment_room(depth: int, rows: int) -> int:
    """Rows of a segment list: its header, and a sampled and an unsampled segment for each node of a level."""
    return 1 + max(min(2 << depth, rows), 2)


@dataclass(frozen=True)
class Block:
    """Views of one block, valid until its buffer is released."""

    number: int
    first_row: int
    rows: int
    at: int  # its first word, in the arena
    entries_at: int  # likewise, or NONE if it has no sparse entries
    words: np.ndarray  # (words, stride) uint32
    sparse: np.ndarray  # uint32
    pages: list[np.ndarray]  # uint8
    parts: list[np.ndarray]  # uint8
    segments: np.ndarray  # (outputs, segments, 2) uint32; see trees/partition.py
    order: np.ndarray  # (outputs, rows) RowId
    gradients: np.ndarray  # (outputs, 2 * rows) float32
    margins: np.ndarray  # (outputs, rows) float64, which keeps unit steps on labels of 1e9


class Blocks:
    """All buffers lie in one arena, so that one kernel call can take rows from several blocks."""

    def __init__(self, shape: Shape, room: int, depth: int, scratch: Callable[[], Sequence[Path]]) -> None:
        """`room` is the bytes for resident parts, and `depth` the queue buffers for each shard folder."""
        self.shape, self.store, self.depth = shape, shape.store, depth
        self.bytes_read = np.zeros(len(self.store.shards), np.int64)
        self.resident = shape.resident_within(room)
        kept = np.where(self.resident, shape.sizes, 0)
        self._homes = (np.cumsum(kept) - kept.ravel()).reshape(kept.shape)
        self._queue_at = int(kept.sum())
        queue = 0 if self.resident.all() else depth * len(self.store.shards) * shape.buffer_bytes
        memory = np.empty(self._queue_at + queue + _LINE, np.uint8)
        self._bytes = memory[-memory.ctypes.data % _LINE :][: self._queue_at + queue]
        self.arena = self._bytes.view(np.uint32)
        self._in_buffer = np.cumsum(shape.sizes.max(axis=0)) - shape.sizes.max(axis=0)
        self._unread = self.store.page_sizes > 0
        self._homely: dict[int, Block] = {}
        self._spill = _Spill(self.store.block_shard, np.where(self.resident, 0, shape.sizes), scratch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spill.close()

    def stream(self, pages: np.ndarray, reads: list[int]) -> tuple[list[int], Prefetch[Block]]:
        """The blocks that are ready as they are, and a stream of the others with `pages` and the parts `reads` loaded.

        pages  (pages,) bool
        """

        def load(reader: PageReader, number: int, buffer: int) -> Block:
            block = self.view(number, buffer)
            wanted = np.flatnonzero(self._unread[number] & pages).tolist()
            count = reader.read(number, wanted, [block.pages[page] for page in wanted]) if wanted else 0
            if self.resident[number, PAGES]:
                self._unread[number, wanted] = False
            count += sum(self._spill.read(block, part) for part in reads if not self.resident[number, part])
            self.bytes_read[self.store.block_shard[number]] += count
            return block

        busy = self._unread[:, pages].any(axis=1) | ~self.resident.all(axis=1)
        return np.flatnonzero(~busy).tolist(), Prefetch(self.store, np.flatnonzero(busy).tolist(), self.depth, load)

    def save(self, block: Block, writes: list[int]) -> None:
        """Keep the parts that a pass changed."""
        if block.number not in self._homely:
            for part in writes:
                if not self.resident[block.number, part]:
                    self._spill.write(block, part)

    def words_between(self, blocks: int) -> int:
        """About how far apart in the arena resident blocks are whose numbers differ by `blocks`."""
        return int(self._homes[blocks, PAGES] - self._homes[0, PAGES]) // 4 if blocks < len(self._homes) else 0

    def view(self, number: int, buffer: int = 0) -> Block:
        if number in self._homely:
            return self._homely[number]
        shape, store = self.shape, self.store
        passing = self._queue_at + buffer * shape.buffer_bytes + self._in_buffer
        starts = np.where(self.resident[number], self._homes[number], passing).tolist()
        parts = [self._bytes[at : at + size] for at, size in zip(starts, shape.sizes[number].tolist(), strict=True)]
        places = zip(shape.page_starts[number].tolist(), store.page_sizes[number].tolist(), strict=True)
        pages = [parts[PAGES][at : at + size] for at, size in places]
        rows, words, trees = int(shape.rows[number]), store.layout.words, shape.outputs if len(parts[PLACES]) else 0
        segments = np.ndarray((trees, shape.segments, 2), np.uint32, parts[PLACES])
        block = Block(
            number=number,
            first_row=int(store.block_starts[number]),
            rows=rows,
            at=starts[PAGES] // 4,
            entries_at=starts[ENTRIES] // 4 if len(parts[ENTRIES]) else NONE,
            words=np.ndarray((words, shape.stride), np.uint32, parts[PAGES]),
            sparse=pages[words].view(np.uint32),
            pages=pages,
            parts=parts,
            segments=segments,
            order=np.ndarray((trees, rows), RowId, parts[PLACES], segments.nbytes),
            gradients=np.ndarray((trees, 2 * rows), np.float32, parts[GRADIENTS]),
            margins=np.ndarray((shape.outputs, rows), np.float64, parts[MARGINS]),
        )
        if self.resident[number].all():
            self._homely[number] = block
        return block


class _Spill:
    """Row state in nameless scratch files, one for each shard folder. Its checksums stay in memory."""

    def __init__(self, block_shard: np.ndarray, sizes: np.ndarray, scratch: Callable[[], Sequence[Path]]) -> None:
        sizes[:, PAGES] = 0
        self._offsets, self._checksums = np.zeros_like(sizes), np.zeros_like(sizes)
        self._block_shard = block_shard
        self._files: dict[int, tuple[IO[bytes], Path]] = {}
        self._closing = ExitStack()
        for shard in set(block_shard[sizes.any(axis=1)].tolist()):
            own = sizes[block_shard == shard]
            self._offsets[block_shard == shard] = (np.cumsum(own) - own.ravel()).reshape(own.shape)
            folders = scratch()
            folder = folders[shard % len(folders)]
            self._files[shard] = self._closing.enter_context(scratch_file(folder)), folder

    def write(self, block: Block, part: int) -> None:
        file, folder = self._files[self._block_shard[block.number]]
        self._checksums[block.number, part] = checksum_of(block.parts[part])
        try:
            write_at(file, block.parts[part].data, int(self._offsets[block.number, part]))
        except OSError as error:
            raise _scratch_error(folder, error.strerror) from error

    def read(self, block: Block, part: int) -> int:
        file, folder = self._files[self._block_shard[block.number]]
        try:
            read_into(file, [block.parts[part]], int(self._offsets[block.number, part]))
        except (OSError, EOFError) as error:
            raise _scratch_error(folder, getattr(error, "strerror", error)) from error
        if checksum_of(block.parts[part]) != self._checksums[block.number, part]:
            raise _scratch_error(folder, "it did not read back as written")
        return len(block.parts[part])

    def close(self) -> None:
        self._closing.close()


def _scratch_error(folder: Path, cause: object) -> StoreError:
    return StoreError(f"Row state cannot be kept in {folder}: {cause}. Name another --scratch, or raise --memory.")
