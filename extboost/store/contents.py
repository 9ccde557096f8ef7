"""What a store says about itself: how rows are coded, what was counted in them, and where their pages are."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import xxhash

from extboost.binning.bins import Bins
from extboost.binning.labels import LabelSummary
from extboost.sources.batch import Field, Typed
from extboost.store.layout import Layout
from extboost.store.sides import side_names

_MOST_LISTED_SPARSE_COLUMNS = 1000


def with_own_pages(kept: Sequence[Typed], roles: Mapping[str, str]) -> list[Typed]:
    """The weight's side page holds it exactly already."""
    return [column for column in kept if column.name != roles.get("weight")]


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
    kept: tuple[Typed, ...] = ()  # columns whose exact values are stored too
    dropped: tuple[str, ...] = ()  # the source's columns that are not stored
    where: tuple[str, ...] = ()  # the conditions that the rows met
    filtered_by: tuple[Field, ...] = ()  # how the columns that a filter may name are read

    @cached_property
    def side_pages(self) -> Mapping[str, int]:
        return {name: page for page, name in enumerate(side_names(self.roles), self.layout.sparse_pages.stop)}

    @cached_property
    def digest(self) -> str:
        """The same for codings that give the same values the same pages."""
        bins, layout = self.bins, self.layout
        words = [[bins.vocabularies[at].values, bins.vocabularies[at].has_rare] for at in sorted(bins.vocabularies)]
        digest = xxhash.xxh3_64(json.dumps([[f.name for f in bins.fields], words, bins.zero_as_missing]).encode())
        for array in (bins.cut_starts, bins.cuts, bins.keeps_64_bits, bins.sparse_columns, *vars(layout).values()):
            digest.update(np.ascontiguousarray(array))
        return digest.hexdigest()

    @property
    def listed_features(self) -> int:
        """How many features are described one by one."""
        return min(self.bins.features, len(self.bins.fields) + _MOST_LISTED_SPARSE_COLUMNS)

    @property
    def training_pages(self) -> int:
        """Pages of a block that training reads. With queries, the next has the hashes of their ids."""
        return self.layout.sparse_pages.stop + len(self.side_pages)

    @cached_property
    def kept_pages(self) -> Mapping[str, int]:
        first = self.training_pages + ("group" in self.roles)
        pages = {column.name: page for page, column in enumerate(with_own_pages(self.kept, self.roles), first)}
        return {column.name: pages.get(column.name) or self.side_pages["weight"] for column in self.kept}

    @property
    def pages(self) -> int:
        return self.training_pages + ("group" in self.roles) + len(with_own_pages(self.kept, self.roles))


@dataclass(frozen=True, eq=False)
class Census:
    """What was counted in the rows."""

    label: LabelSummary
    sparse_width: int | None  # None for a source that is not sparse
    rows_left_out: int  # for want of a label
    rows_filtered: int  # by --where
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


@dataclass(frozen=True, eq=False)
class Reference:
    """What new rows must know of a store, or of a view of one, to be coded alike."""

    coding: Coding
    label: LabelSummary
    sparse_width: int | None
