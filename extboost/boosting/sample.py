"""The drawn rows, gathered into blocks of their own that stay in memory while a tree grows on them."""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type, assignment"

import threading

import numpy as np
from numba import uint64

from extboost.boosting.blocks import Block, Blocks
from extboost.boosting.picking import quota
from extboost.boosting.shape import ENTRIES
from extboost.runtime.jit import kernel
from extboost.runtime.team import Team
from extboost.store.view import View
from extboost.trees import histograms, partition

# Rows with large gradients may have more sparse entries than most, so there is room for more than their share.
_ENTRY_ROOM, _LEAST_ENTRY_ROOM = 1.5, 4096


def _homes(store: View, share: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each block of the store: the sample's block that takes its rows, their first row there, and their count."""
    rows = np.diff(store.block_starts)
    counts, most, homes, starts = quota(share, rows), int(rows.max()), [0], [0]
    for previous, count in zip(counts.tolist(), counts[1:].tolist(), strict=False):
        fits = starts[-1] + previous + count <= most
        homes.append(homes[-1] + (not fits))
        starts.append((starts[-1] + previous) * fits)
    return np.array(homes), np.array(starts), counts


def empty_sample(store: View, share: float) -> View:
    """Blocks whose pages have the room that a sample of `store` needs."""
    homes, _, counts = _homes(store, share)
    entries = np.bincount(homes, store.page_sizes[:, store.layout.words] / 4 * counts / np.diff(store.block_starts))
    entries = np.where(entries > 0, entries * _ENTRY_ROOM + _LEAST_ENTRY_ROOM, 0).astype(np.int64)
    rows = np.bincount(homes, counts).astype(np.int64)
    return store.blank(rows, 4 * (entries + 2 * np.minimum(entries, store.bins.features)))


class Sample:
    def __init__(self, source: View, blocks: Blocks, share: float, features: np.ndarray) -> None:
        self.blocks, self._features = blocks, features
        self.overflowed = False  # the sparse entries outgrew their room, so the sample is of no use
        self._homes, self._starts, _ = _homes(source, share)
        self._views = [blocks.view(number) for number in range(len(blocks.shape.rows))]
        # For each block: its entries so far, as feature << 32 | code << 16 | row, and how many more could fit.
        self._keys: list[list[np.ndarray]] = [[] for _ in self._views]
        self._room = [len(view.sparse) for view in self._views]
        self._lock = threading.Lock()

    @staticmethod
    def sorting_bytes(store: View) -> int:
        return 3 * int(store.page_sizes[:, store.layout.words].sum())

    def gather(self, source: Block, rows: np.ndarray, gradients: np.ndarray) -> None:
        """Copy `rows` of a block, with their (outputs, 2 * rows) gradients, to their place."""
        number, start = self._homes.item(source.number), self._starts.item(source.number)
        home = self._views[number]
        _gather_words(source.words, rows, home.words, start)
        home.gradients[gradients.dtype == np.int16][:, 2 * start : 2 * (start + len(rows))] = gradients
        if len(source.sparse):
            firsts = np.concatenate([[0], np.bincount(rows, minlength=source.rows).cumsum()]) + start
            keys = np.empty(_list_entries(source.sparse, firsts, np.empty(0, np.uint64)), np.uint64)
            with self._lock:
                self._room[number] -= len(keys)
                self.overflowed |= self._room[number] <= 0
            if not self.overflowed:
                _list_entries(source.sparse, firsts, keys)
                self._keys[number].append(keys)

    def seal(self, team: Team) -> None:
        """Once every block is gathered: put the rows in the roots, and finish the sparse pages."""
        team.share(lambda _, view: self._seal(view), self._views)

    def _seal(self, view: Block) -> None:
        for output, (order, segments) in enumerate(zip(view.order, view.segments, strict=True)):
            partition.restart(order, segments, output)
        if not len(view.sparse):
            return
        keys = np.concatenate([np.empty(0, np.uint64), *self._keys[view.number]])
        self._keys[view.number], self._room[view.number] = [], len(view.sparse)
        keys.sort()
        if _write_page(keys, view.sparse):
            histograms.index_by_row(view.sparse, self._features, view.rows, view.parts[ENTRIES].view(np.uint32))
        else:
            self.overflowed = True


@kernel
def _gather_words(source: np.ndarray, rows: np.ndarray, target: np.ndarray, start: int) -> None:
    for word in range(len(source)):
        column, out = source[word], target[word, start:]
        for index in range(uint64(len(rows))):
            out[index] = column[rows[index]]


@kernel
def _list_entries(page: np.ndarray, firsts: np.ndarray, keys: np.ndarray) -> int:
    """Count the drawn rows' entries, and list them if there are `keys`. Row r's copies start at `firsts[r]`."""
    listed, count = np.int64(page[0]), 0
    start = first = 1 + 2 * listed
    for number in range(1, listed + 1):
        feature, end = np.int64(page[number]) << 32, first + page[listed + number]
        for index in range(start, end):
            row = uint64(page[index] & 0xFFFF)
            for copy in range(firsts[row], firsts[row + uint64(1)]):
                if len(keys):
                    keys[count] = feature | page[index] & 0xFFFF0000 | copy
                count += 1
        start = end
    return count


@kernel
def _write_page(keys: np.ndarray, page: np.ndarray) -> bool:
    """From sorted keys, if they fit."""
    listed, shift = 0, uint64(32)
    for index in range(len(keys)):
        listed += index == 0 or keys[index] >> shift != keys[index - 1] >> shift
    if 1 + 2 * listed + len(keys) > len(page):
        return False
    page[0], number = listed, 0
    for index in range(len(keys)):
        number += index == 0 or keys[index] >> shift != keys[index - 1] >> shift
        page[number], page[listed + number], page[1 + 2 * listed + index] = keys[index] >> shift, index + 1, keys[index]
    return True
