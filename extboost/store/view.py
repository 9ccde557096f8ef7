"""A store as one training sees it: some of its rows and columns, in the pages that the kernels take.

Pages 0 to words - 1 are the word columns, page `words` is the whole sparse list, and `side_pages` follow. They are
made as blocks are loaded, so nothing is copied beforehand and the trainer knows nothing of what was left out.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from extboost.binning.labels import LabelSummary
from extboost.store.contents import Reference
from extboost.store.layout import MOST_BLOCK_ROWS
from extboost.store.narrowing import Narrowing
from extboost.store.pages import read_buffer
from extboost.store.sides import side_names
lazy from extboost.store.store import Store

_ALL_ROWS = np.arange(MOST_BLOCK_ROWS, dtype=np.uint16)


@dataclass(frozen=True)
class Picks:
    """Chosen rows, with side pages of their own."""

    roles: Mapping[str, str]
    label: LabelSummary
    where: tuple[str, ...]
    has_parts: bool  # whether a last side page says which part of a division each row is in
    blocks: np.ndarray  # of the store: those that have any
    rows: np.ndarray  # (blocks,)
    side_sizes: np.ndarray  # (blocks, sides)
    checksums: np.ndarray  # (blocks, 1 + sides)
    fetch: Callable[[int, int], np.ndarray]  # a block's record: 0 has a bit for each row, and the side pages follow


@dataclass(frozen=True)
class Part:
    """One worker's blocks of a view."""

    blocks: np.ndarray  # of the store
    first_rows: np.ndarray  # in the whole view, which random draws go by


class View:
    def __init__(
        self, store: Store, features: np.ndarray | None = None, picks: Picks | None = None, part: Part | None = None
    ) -> None:
        """Without `features` or `picks` it has all columns or rows. A `part` has the same blocks as any `picks`."""
        self.store, self.features, self.picks = store, features, picks
        self.narrowing = Narrowing(store.coding, features)
        self.coding, self.label = self.narrowing.coding, picks.label if picks else store.label
        if picks:
            is_relabelled = picks.label.name != store.label.name  # only the store's own label was stripped
            reading = {k: v for k, v in store.coding.reading.items() if not (is_relabelled and k == "strip_label")}
            where = (*store.coding.where, *picks.where)
            self.coding = replace(self.coding, roles=picks.roles, where=where, reading=reading)
        self.bins, self.layout, self.roles = self.coding.bins, self.coding.layout, self.coding.roles
        self.sparse_width, self.is_sparse = store.sparse_width, store.is_sparse
        self.missing_counts = store.missing_counts if features is None else store.missing_counts[features]
        self.blocks = part.blocks if part else picks.blocks if picks else np.arange(len(store.block_shard))
        self.block_shard, shards = store.block_shard[self.blocks], np.arange(len(store.shards))
        if part:  # there are no threads or buffers for other workers' folders
            shards, self.block_shard = np.unique(self.block_shard, return_inverse=True)
        self.shards = tuple(store.shards[shard] for shard in shards)
        self.paces = tuple(store.paces[shard] for shard in shards)
        self.has_files = True
        sides = side_names(self.roles) + ["part"] * bool(picks and picks.has_parts)
        self.side_pages = {name: page for page, name in enumerate(sides, self.layout.words + 1)}
        stored = store.page_sizes[self.blocks]
        rows = picks.rows if picks else np.diff(store.block_starts)[self.blocks]
        sparse = stored[:, self.narrowing.sources[-1]].sum(axis=1)  # at most: the rest of the page goes unused
        self._arrange(rows, sparse, picks.side_sizes if picks else stored[:, list(store.coding.side_pages.values())])
        if part:
            self.first_rows = part.first_rows

    @property
    def reference(self) -> Reference:
        return Reference(self.coding, self.label, self.sparse_width)

    def _arrange(self, rows: np.ndarray, sparse_sizes: np.ndarray, side_sizes: np.ndarray) -> None:
        self.block_starts = np.append(0, rows.cumsum())
        self.rows, self.first_rows = int(self.block_starts[-1]), self.block_starts[:-1]
        words = np.broadcast_to(4 * rows[:, None], (len(rows), self.layout.words))
        self.page_sizes = np.column_stack([words, sparse_sizes, side_sizes])
        # A block that carries on its predecessor's query has no start to list, only its end.
        self.continues_query = np.zeros(len(rows), bool)
        if "query_starts" in self.side_pages:
            self.continues_query = self.page_sizes[:, self.side_pages["query_starts"]] == 4

    def blank(self, rows: np.ndarray, sparse_sizes: np.ndarray) -> View:
        """Blocks of the same columns and other sizes, with no side pages and nothing to read."""
        blank = copy.copy(self)
        blank.has_files, blank.block_shard = False, np.zeros_like(rows)
        blank._arrange(rows, sparse_sizes, np.zeros((len(rows), len(self.side_pages)), np.int64))
        return blank

    def reader(self) -> ViewReader:
        """A context manager that reads pages, for one thread."""
        return ViewReader(self)

    @cached_property
    def reader_bytes(self) -> int:
        """The most that a reader holds: a block's compressed pages, and those that others are made from."""
        store, pages = self.store, sorted({page for pages in self.narrowing.sources for page in pages})
        compressed = store.stored_sizes * (store.stored_sizes < store.page_sizes)
        held = compressed[:, [*pages, *store.coding.side_pages.values()]].sum(axis=1)
        if self.picks or not self.narrowing.is_whole:
            held += store.page_sizes[:, pages].sum(axis=1) + 2 * store.page_sizes[:, self.narrowing.sources[-1]].sum(
                axis=1
            )
        return int(held.max())


class ViewReader:
    def __init__(self, view: View) -> None:
        self.next_block: int | None = None
        self._view, self._reader = view, view.store.reader()
        self._words, self._sources = view.layout.words, view.narrowing.sources
        self._sides = view.store.coding.side_pages["label"] - self._words - 1  # from a page here to the store's
        self._buffer = np.empty(0, np.uint8)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.__exit__()

    def read(self, block: int, pages: Sequence[int], outs: Sequence[np.ndarray]) -> int:
        """Fill `outs`, uint8 arrays of the pages' sizes, and return the bytes read from the store."""
        view, words = self._view, self._words
        own = view.blocks.item(block)
        sizes = view.store.page_sizes[own].tolist()
        rows = view.store.block_starts.item(own + 1) - view.store.block_starts.item(own)
        has_all_rows = not view.picks or view.picks.rows.item(block) == rows
        straight = (words + 1 if view.narrowing.is_whole else len(view.narrowing.intact)) * has_all_rows
        landings, made = dict[int, np.ndarray](), dict[int, np.ndarray]()
        for page, out in zip(pages, outs, strict=True):
            if page > words and view.picks:
                out[:] = view.picks.fetch(block, page - words)
            elif page > words:
                landings[page + self._sides] = out
            elif page < straight:
                for source in self._sources[page]:
                    landings[source], out = out[: sizes[source]], out[sizes[source] :]
            elif len(out):
                made[page] = out.view(np.uint32)
        if made:
            landings |= self._room({source: sizes[source] for page in made for source in self._sources[page]})
        self._reader.next_block = None if self.next_block is None else view.blocks.item(self.next_block)
        wanted = sorted(landings)
        count = self._reader.read(own, wanted, [landings[page] for page in wanted]) if wanted else 0
        if made:
            self._make(made, landings, rows, None if has_all_rows else block)
        return count

    def _room(self, sizes: dict[int, int]) -> dict[int, np.ndarray]:
        ends = np.cumsum(list(sizes.values())).tolist()
        if ends[-1] > len(self._buffer):
            self._buffer = np.empty(0, np.uint8)  # freed first, for the budget's sake
            self._buffer = read_buffer(ends[-1])
        return {page: self._buffer[end - size : end] for (page, size), end in zip(sizes.items(), ends, strict=True)}

    def _make(self, made: dict[int, np.ndarray], read: dict[int, np.ndarray], rows: int, picked: int | None) -> None:
        view, chosen = self._view, _ALL_ROWS[:rows]
        if view.picks and picked is not None:
            chosen = np.unpackbits(view.picks.fetch(picked, 0)).view(bool).nonzero()[0].astype(np.uint16)
        pages = {source: read[source].view(np.uint32) for page in made for source in self._sources[page]}
        for page, out in made.items():
            if page < self._words:
                view.narrowing.make_word(page, pages, chosen, out)
            else:
                places = np.full(rows, -1, np.int32)
                places[chosen] = _ALL_ROWS[: len(chosen)]
                view.narrowing.make_list(pages, places, out)
