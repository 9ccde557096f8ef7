"""What a store says about itself: how rows are coded, what was counted in them, and where their pages are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from extboost.binning.bins import Bins
from extboost.binning.labels import LabelSummary
from extboost.store.layout import Layout

_MOST_LISTED_SPARSE_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class Coding:
    """How rows become pages. An append, and validation data, keep it as it is."""

    bins: Bins
    layout: Layout
    roles: Mapping[str, str]
    max_bin: int | str
    block_rows: int  # sparse entries and queries move the end of a block
    ranges: np.ndarray  # (fields, 2) float64: the lowest and highest value that the cuts were made from
    reading: Mapping[str, Any] = field(default_factory=dict)  # the options that said what the values mean
    width: int | None = None  # of a dense source whose columns were numbered

    @cached_property
    def side_pages(self) -> Mapping[str, int]:
        present = {
            "label": True,
            "weight": "weight" in self.roles,
            "offset": "offset" in self.roles or "exposure" in self.roles,
            "query_starts": "group" in self.roles,
        }
        names = [name for name, is_present in present.items() if is_present]
        return {name: page for page, name in enumerate(names, self.layout.words + 1)}

    @property
    def listed_features(self) -> int:
        """How many features are described one by one."""
        return min(self.bins.features, len(self.bins.fields) + _MOST_LISTED_SPARSE_COLUMNS)

    @property
    def training_pages(self) -> int:
        """Pages of a block that training reads. With queries, one more follows: the hashes of their ids."""
        return self.layout.words + 1 + len(self.side_pages)

    @property
    def pages(self) -> int:
        return self.training_pages + ("group" in self.roles)


@dataclass(frozen=True, eq=False)
class Census:
    """What was counted in the rows."""

    label: LabelSummary
    sparse_width: int | None  # None for a source that is not sparse
    rows_left_out: int
    missing_counts: np.ndarray  # (features,) int64
    entry_counts: np.ndarray  # int64: entries in sparse pages, for each listed feature and then for all the others
    last_append: Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class PageTable:
    """All int64. A block's pages lie end to end, and so do a file's blocks."""

    rows: np.ndarray  # (blocks,)
    file: np.ndarray  # (blocks,): segment * shards + shard, where each ingest or append adds a segment
    offset: np.ndarray  # (blocks,)
    digests: np.ndarray  # (blocks,): a hash of the decoded pages, and so the same however they are stored
    sizes: np.ndarray  # (blocks, pages), decoded
    stored_sizes: np.ndarray  # (blocks, pages); a page is compressed if this is below its size
    checksums: np.ndarray  # (blocks, pages): the bits of the xxh3-64 of the stored bytes

    def file_sizes(self, files: int) -> np.ndarray:
        sizes = np.zeros(files, np.int64)
        np.add.at(sizes, self.file, self.stored_sizes.sum(axis=1))
        return sizes


@dataclass(frozen=True, eq=False)
class Contents:
    coding: Coding
    census: Census
    table: PageTable
