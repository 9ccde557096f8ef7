"""Checking that a page holds only what the manifest allows. A checksum shows that it is as written, not that it is
sound, and the training kernels use its values as indices unchecked. Each page is checked when it is first read."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from extboost.sources.batch import Kind
from extboost.store.contents import Contents
from extboost.store.layout import SPARSE
from extboost.store.sides import TYPES, decode_texts
lazy from extboost.store import page_kernels


class PageChecks:
    """Threads may share it."""

    def __init__(self, contents: Contents) -> None:
        self._contents, self._coding = contents, contents.coding
        self._is_sound = np.zeros(contents.table.sizes.shape, bool)
        self._sides = {page: name for name, page in contents.coding.side_pages.items()}
        self._texts = {self._coding.kept_pages[c.name] for c in self._coding.kept if c.kind is Kind.CATEGORY}

    def first_fault(self, block: int, pages: Sequence[int], data: Sequence[np.ndarray]) -> str | None:
        """Entries mean nothing without the first page of their list, and are checked when they are read after it."""
        is_sound = self._is_sound[block].tolist()
        for page, content in zip(pages, data, strict=True):
            if not is_sound[page]:
                if not len(content):
                    holds = True
                elif page in self._coding.layout.sparse_pages:
                    if self._coding.layout.words not in pages:
                        continue
                    heading = data[pages.index(self._coding.layout.words)].view(np.uint32)
                    holds = self._holds_entries(block, page, heading, content.view(np.uint32))
                else:
                    holds = self._holds(page, content, self._contents.table.rows.item(block))
                if not holds:
                    return f"page {page} holds a value that the manifest does not allow"
                self._is_sound[block, page] = True
        return None

    def _holds_entries(self, block: int, page: int, heading: np.ndarray, content: np.ndarray) -> bool:
        layout, table = self._coding.layout, self._contents.table
        starts = np.append(0, table.sizes[block, layout.sparse_pages[1:]].cumsum() // 4)
        if page == layout.words:
            is_sound = page_kernels.heading_is_sound(heading, len(layout.word))
            return is_sound and np.array_equal(layout.entries_before_runs(heading), starts)
        first = starts.item(page - layout.words - 1)
        return page_kernels.entries_are_within(heading, first, content, table.rows.item(block), self._entry_limits)

    def _holds(self, page: int, content: np.ndarray, rows: int) -> bool:
        if page < self._coding.layout.words:
            bits, limits = int(self._coding.layout.lane_bits[page]), self._lane_limits[page]
            return page_kernels.lanes_are_within(content.view(np.uint32), bits, limits)
        if page in self._texts:
            try:
                decode_texts(content, rows)
            except ValueError:
                return False
        name = self._sides.get(page)
        if name == "query_starts":
            starts = content.view(np.uint32).astype(np.int64)
            return bool(starts[-1] == rows and (len(starts) == 1 or starts[0] == 0) and (np.diff(starts) > 0).all())
        if name is None:
            return True
        values, label = content.view(TYPES[len(content) // rows]), self._contents.census.label
        most = np.finfo(np.float64).max
        lowest, highest = {"label": (label.lowest, label.highest), "weight": (0, most)}.get(name, (-most, most))
        return lowest <= float(values.min()) and float(values.max()) <= highest

    @cached_property
    def _lane_limits(self) -> np.ndarray:
        return np.maximum(self._coding.layout.lane_values(self._coding.bins.code_counts), 1)

    @cached_property
    def _entry_limits(self) -> np.ndarray:
        """For each feature, how many codes its entries may have."""
        codes = self._coding.bins.code_counts - (self._contents.census.missing_counts == 0)
        return np.where(self._coding.layout.word == SPARSE, codes, 0).astype(np.int32)
