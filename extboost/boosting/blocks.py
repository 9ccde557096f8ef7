"""A store's blocks with their row state: resident as far as the budget goes, and otherwise streamed.

A scan is cyclic, so a least-recently-used cache would never hit: for each part of a block, the first so many blocks
stay in memory for good. The others pass through the prefetch queue's buffers, row state by way of scratch files on the
block's own disk.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from extboost.boosting.shape import ENTRIES, GRADIENTS, LEAVES, LINE, MARGINS, PAGES, PARTS, PLACES, Shape
from extboost.boosting.spill import Spill
from extboost.runtime import page_cache
from extboost.store.at_hand import AtHand
from extboost.store.stream import Prefetch
from extboost.store.view import ViewReader
from extboost.trees.records import NONE, RowId

_MOST_UNCACHED_SHARE = 1 / 32
_KINDS_A_BUFFER = 4


@dataclass(slots=True)
class Block:
    """Views of one block, valid until its buffer is released. Row state that it does not have is empty."""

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
    gradients: tuple[np.ndarray, np.ndarray]  # (outputs, 2 * rows): the same bytes as long float32 and as short int16
    margins: np.ndarray  # (outputs, rows) float64, which keeps unit steps on labels of 1e9
    leaves: np.ndarray  # (outputs, rows): each row's node in the latest forest


type Stream = Prefetch[Block] | AtHand[Block]


def _never(*_: object) -> Block:
    raise AssertionError("there is nothing to load")


class Blocks:
    """All buffers lie in one arena, so that one kernel call can take rows from several blocks."""

    def __init__(self, shape: Shape, room: int, depth: int, scratch: Callable[[], Sequence[Path]]) -> None:
        """`room` is the bytes for resident parts, and `depth` the queue buffers for each shard folder."""
        self.shape, self.store, self.depth = shape, shape.store, depth
        self._bytes_read = [0] * len(shape.rows)  # by block, so that no two threads add to one
        self.is_short = False  # the form of the gradients
        self.resident = shape.resident_within(room)
        kept = np.where(self.resident, shape.sizes, 0)
        self._homes = (np.cumsum(kept) - kept.ravel()).reshape(kept.shape)
        self._queue_at = int(kept.sum())
        queue = 0 if self.resident.all() else depth * len(self.store.shards) * shape.buffer_bytes
        memory = np.empty(self._queue_at + queue + LINE, np.uint8)
        self._bytes = memory[-memory.ctypes.data % LINE :][: self._queue_at + queue]
        self.arena = self._bytes.view(np.uint32)
        self._in_buffer = np.cumsum(shape.sizes.max(axis=0)) - shape.sizes.max(axis=0)
        self._unread = (self.store.page_sizes > 0) & self.store.has_files
        self._homely: dict[int, Block] = {}
        self._partly: dict[int, Block] = {}  # of blocks with only some parts resident
        self._has_home = kept.any(axis=1).tolist()
        self._passing: dict[tuple[int, int, bytes], Block] = {}  # by buffer and sizes
        self._all_ready: tuple[list[int], Stream] | None = None
        self._counted = 0, page_cache.bytes_from_disks()
        spilled = shape.sizes - kept
        spilled[:, PAGES] = 0
        self._spill = Spill(self.store, spilled, scratch)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spill.close()

    def stream(self, needs: Callable[[], tuple[np.ndarray, list[int]]], writes: list[int]) -> tuple[list[int], Stream]:
        """The blocks that are ready as they are, and a stream of the others.

        needs  gives what to load: (pages,) bool, and the parts that are read. It is not asked once all is in memory
        """
        if self._all_ready:
            return self._all_ready

        def load(reader: ViewReader, number: int, buffer: int) -> Block:
            block, resident = self.view(number, buffer), self.resident[number].tolist()
            wanted = (self._unread[number] & pages).nonzero()[0].tolist()
            count = reader.read(number, wanted, [block.pages[page] for page in wanted]) if wanted else 0
            if resident[PAGES]:
                self._unread[number, wanted] = False
            count += sum(self._spill.read(number, part, block.parts[part]) for part in reads if not resident[part])
            self._bytes_read[number] += count
            return block

        if self.resident.all() and not self._unread.any():
            self._all_ready = list(range(len(self._homes))), AtHand(self.store, [], 0, _never)
            return self._all_ready
        pages, reads = needs()
        busy = self._unread[:, pages].any(axis=1) | ~self.resident[:, reads + writes].all(axis=1)
        kind = AtHand if busy.any() and self._is_cached() else Prefetch
        return np.flatnonzero(~busy).tolist(), kind(self.store, np.flatnonzero(busy).tolist(), self.depth, load)

    @property
    def bytes_read(self) -> int:
        return sum(self._bytes_read)

    def _is_cached(self) -> bool:
        """Whether the last pass had no need of a disk, real or imitated."""
        before, self._counted = self._counted, (self.bytes_read, page_cache.bytes_from_disks())
        read, from_disks = (now - then for now, then in zip(self._counted, before, strict=True))
        is_paced = any(pace.rate for pace in self.store.paces)
        return page_cache.CAN_ADVISE and not is_paced and from_disks < _MOST_UNCACHED_SHARE * read

    def save(self, block: Block, writes: list[int]) -> None:
        """Keep the parts that a pass changed."""
        if block.number not in self._homely:
            for part in writes:
                if not self.resident[block.number, part]:
                    size = block.gradients[self.is_short].nbytes if part == GRADIENTS else None
                    self._spill.write(block.number, part, block.parts[part][:size])

    def words_between(self, blocks: int) -> int:
        """About how far apart in the arena resident blocks are whose numbers differ by `blocks`."""
        if blocks >= len(self._homes) or not self.resident[-1, PAGES]:
            return 0
        return int(self._homes[blocks, PAGES] - self._homes[0, PAGES]) // 4

    def view(self, number: int, buffer: int = 0) -> Block:
        """Making the arrays takes as long as a small kernel does, and holds the GIL, so they are used again."""
        if number in self._homely:
            return self._homely[number]
        resident = self.resident[number].tolist()
        if all(resident):
            return self._homely.setdefault(number, self._at(number, self._homes[number]))
        like = buffer, self.shape.rows.item(number), self.store.page_sizes[number].tobytes()
        if (passing := self._passing.get(like)) is None:
            if len(self._passing) > _KINDS_A_BUFFER * self.depth * len(self.store.shards):
                self._passing = {}
            passing = self._at(number, self._in_buffer + self._queue_at + buffer * self.shape.buffer_bytes)
            self._passing[like] = passing
        if self._has_home[number] and number not in self._partly:
            self._partly[number] = self._at(
                number, np.where(resident, self._homes[number], self._in_buffer + self._queue_at)
            )
        of = [self._partly.get(number, passing) if is_resident else passing for is_resident in resident]
        return Block(
            number, self.store.first_rows.item(number), passing.rows, of[PAGES].at, of[ENTRIES].entries_at,
            of[PAGES].words, of[PAGES].sparse, of[PAGES].pages, [of[part].parts[part] for part in PARTS],
            of[PLACES].segments, of[PLACES].order, of[GRADIENTS].gradients, of[MARGINS].margins, of[LEAVES].leaves,
        )  # fmt: skip

    def _at(self, number: int, places_of_parts: np.ndarray) -> Block:
        shape, store, starts = self.shape, self.store, places_of_parts.tolist()
        parts = [self._bytes[at : at + size] for at, size in zip(starts, shape.sizes[number].tolist(), strict=True)]
        places = zip(shape.page_starts[number].tolist(), store.page_sizes[number].tolist(), strict=True)
        pages = [parts[PAGES][at : at + size] for at, size in places]
        rows, words = shape.rows.item(number), store.layout.words

        def by_output(part: int, length: int, dtype: np.dtype | type, offset: int = 0) -> np.ndarray:
            return np.ndarray((shape.outputs if len(parts[part]) else 0, length), dtype, parts[part], offset)

        segments = by_output(PLACES, 2 * shape.segments, np.uint32).reshape(-1, shape.segments, 2)
        return Block(
            number=number,
            first_row=store.first_rows.item(number),
            rows=rows,
            at=starts[PAGES] // 4,
            entries_at=starts[ENTRIES] // 4 if len(parts[ENTRIES]) else NONE,
            words=np.ndarray((words, shape.stride), np.uint32, parts[PAGES]),
            sparse=pages[words].view(np.uint32),
            pages=pages,
            parts=parts,
            segments=segments,
            order=by_output(PLACES, rows, RowId, segments.nbytes),
            gradients=(by_output(GRADIENTS, 2 * rows, np.float32), by_output(GRADIENTS, 2 * rows, np.int16)),
            margins=by_output(MARGINS, rows, np.float64),
            leaves=by_output(LEAVES, rows, shape.node_type),
        )
