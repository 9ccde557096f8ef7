"""Trees packed for the prediction kernel, and feature values in the form that it reads.

The kernel compares only float32 *cells*. A number is rounded to one. A number that keeps 64 bits becomes its rank
among the feature's thresholds, and a category becomes the float whose bits are its code.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa

from extboost.binning.categories import TextCoder
from extboost.model import walk
from extboost.model.feature import Feature
from extboost.model.tree import LEAF, Tree

ROW_PADDING = 16  # columns that are a power of two apart would compete for the same cache sets
_KEYS_A_CALL = 2**18  # 1 MiB
_TILE_GROUPS = 32  # every tree is fetched once for each tile, whose keys should stay in the cache


@dataclass(frozen=True)
class DenseCells:
    cells: np.ndarray  # float32, flat
    row_step: int
    places: np.ndarray  # (n, 2) int64: a feature, and its offset within a row


@dataclass(frozen=True)
class SparseCells:
    starts: np.ndarray  # (rows + 1,) int64
    features: np.ndarray  # (entries,) int32; one past the last feature for an entry that no tree reads
    cells: np.ndarray  # (entries,) float32


class Forest:
    """Read-only once built, so threads share it."""

    def __init__(self, trees: Sequence[Tree], features: Sequence[Feature], zero_as_missing: bool) -> None:
        self._features, self._zero_as_missing = features, zero_as_missing
        self._coders = {index: TextCoder(each.vocabulary) for index, each in enumerate(features) if each.vocabulary}
        # By feature, with a last entry for LEAF and for sparse entries that no tree reads.
        self._is_ranked = np.array([each.keeps_64_bits and not each.vocabulary for each in features] + [False])
        self._is_category = np.array([bool(each.vocabulary) for each in features] + [False])
        self._missing_codes = np.array([each.codes for each in features], np.int64)
        self._thresholds = _distinct_thresholds(trees, self._is_ranked)
        self.only_rounds = not (self._coders or self._thresholds or zero_as_missing)
        every = np.arange(len(self._is_ranked))
        self._absent = walk.keys_of(self.entry_cells(every, np.zeros(len(every))))

        firsts = np.cumsum([0, *(len(tree.left) for tree in trees)])
        self._heads = np.array([firsts[:-1], [tree.depth() for tree in trees]], np.int64).T.copy()
        self._values = np.concatenate([np.empty(0), *(tree.value for tree in trees)])
        self._tests, self._jumps = np.empty((2, firsts[-1]), np.uint64)
        sets = bytearray(8)
        for tree, first in zip(trees, firsts.tolist(), strict=False):
            self._pack(tree, first)
            if self._coders:
                self._pack_category_splits(tree, first, sets)
        self._sets = np.frombuffer(sets, "<u4").astype(np.uint32) if self._coders else None

    def _pack(self, tree: Tree, first: int) -> None:
        split, end = tree.feature != LEAF, first + len(tree.left)
        thresholds = _rounded_up(tree.threshold)
        for node in np.flatnonzero(self._is_ranked[tree.feature]):
            thresholds[node] = self._thresholds[tree.feature[node]].searchsorted(tree.threshold[node], "right")
        bias = (split & ~tree.missing_left).astype(np.int64)
        bound = walk.keys_of(thresholds) - bias
        self._tests[first:end] = bias << 32 | np.where(split, tree.feature * walk.ABREAST, 0)
        right = tree.left.astype(np.int64) + first + 1
        self._jumps[first:end] = np.where(split, (right << 32) - bound, np.arange(first, end) << 32)

    def _pack_category_splits(self, tree: Tree, first: int, sets: bytearray) -> None:
        """Append to `sets` a bit for each code, the missing one last; 1 goes right."""
        nodes = np.flatnonzero(self._is_category[tree.feature])
        missing = self._missing_codes[tree.feature[nodes]]
        words = np.cumsum([0, *(missing // 32 + 1).tolist()])
        listed = [tree.right_categories.get(node, ()) for node in nodes.tolist()]
        starts = words[:-1] * 32
        goes_right = np.zeros(words[-1] * 32, bool)
        goes_right[starts.repeat(list(map(len, listed))) + np.fromiter(chain.from_iterable(listed), np.int64)] = True
        goes_right[starts + missing] = ~tree.missing_left[nodes]
        self._tests[first + nodes] = len(sets) // 4 + words[:-1] << 32 | tree.feature[nodes] * walk.ABREAST
        self._jumps[first + nodes] = first + tree.left[nodes].astype(np.int64) << 32
        sets += np.packbits(goes_right, bitorder="little").tobytes()

    def put_cells(self, feature: int, column: np.ndarray | pa.Array, cells: np.ndarray) -> None:
        """Fill float32 `cells` from a column of the feature's kind."""
        if feature in self._coders:
            cells.view(np.uint32)[:] = self._coders[feature].codes(column)
        else:
            values = self._with_missing(column)
            with np.errstate(over="ignore"):
                cells[:] = self._ranks(feature, values) if feature in self._thresholds else values

    def entry_cells(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Cells for numbers that each belong to their own feature."""
        values = self._with_missing(values)
        cells = as_cells(values)
        if self._thresholds and len(ranked := np.flatnonzero(self._is_ranked[features])):
            cells, ranked = cells.copy(), ranked[np.argsort(features[ranked])]
            for entries in np.split(ranked, np.flatnonzero(np.diff(features[ranked])) + 1):
                cells[entries] = self._ranks(features[entries[0]], values[entries])
        return cells

    def matrix_cells(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Cells for a (rows, columns) array of numbers. `places` pairs each feature in turn with its column."""
        rows = self._with_missing(rows)
        cells = as_cells(rows).copy()
        for feature in self._thresholds:
            cells[:, places[feature, 1]] = self._ranks(feature, rows[:, places[feature, 1]])
        return cells

    def _with_missing(self, values: np.ndarray) -> np.ndarray:
        return np.where(values == 0, np.nan, values) if self._zero_as_missing else values

    def _ranks(self, feature: int, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), np.nan, self._thresholds[feature].searchsorted(values, "right"))

    def add_to(self, margins: np.ndarray, dense: DenseCells, sparse: SparseCells | None = None) -> None:
        """Add all trees to (outputs, rows) `margins`. A feature that `dense` lacks must come from `sparse`."""
        self._add(self._values, margins, dense, sparse)

    def leaves(self, rows: int, dense: DenseCells, sparse: SparseCells | None = None) -> np.ndarray:
        """(trees, rows) float64: the node at which each row ends."""
        nodes = np.zeros((len(self._heads), rows))
        if nodes.size:  # as if each tree were an output of its own, and each leaf's value its number
            self._add(self._node_numbers, nodes, dense, sparse)
        return nodes

    @cached_property
    def _node_numbers(self) -> np.ndarray:
        roots, nodes = self._heads[:, 0], len(self._values)
        return np.arange(nodes, dtype=np.float64) - roots.repeat(np.diff(roots, append=nodes))

    def _add(self, values: np.ndarray, margins: np.ndarray, dense: DenseCells, sparse: SparseCells | None) -> None:
        outputs, rows = margins.shape
        width = len(self._absent) * walk.ABREAST
        groups = max(min(_KEYS_A_CALL // max(width, outputs * walk.ABREAST), -(-rows // walk.ABREAST)), 1)
        sums = np.zeros((outputs, groups * walk.ABREAST))
        for top, count, tiles in self._key_tiles(rows, groups, dense, sparse):
            sums[:, :count] = margins[:, top : top + count]
            walk.add_trees(self._tests, self._jumps, self._sets, values, self._heads, tiles, _TILE_GROUPS, sums)
            margins[:, top : top + count] = sums[:, :count]

    def _key_tiles(
        self, rows: int, groups: int, dense: DenseCells, sparse: SparseCells | None
    ) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each tile's first row, number of rows and keys."""
        tiles = np.empty((groups, len(self._absent) * walk.ABREAST), np.uint32)
        if sparse:
            tiles[:] = self._absent.repeat(walk.ABREAST)
            entries = (sparse.features, _bits(sparse.cells), self._absent)
        for top in range(0, rows, groups * walk.ABREAST):
            count = min(groups * walk.ABREAST, rows - top)
            if len(dense.places):
                walk.put_dense(_bits(dense.cells), top * dense.row_step, dense.row_step, count, dense.places, tiles)
            if sparse:
                starts = sparse.starts[top : top + count + 1].astype(np.int64)
                walk.put_sparse(starts, *entries, False, tiles)
            yield top, count, tiles[: -(-count // walk.ABREAST)]
            if sparse:
                walk.put_sparse(starts, *entries, True, tiles)


def as_cells(values: np.ndarray) -> np.ndarray:
    """Numbers as C-contiguous float32; the array itself if it is that already."""
    with np.errstate(over="ignore"):
        return np.require(values, np.float32, ("C", "A"))


def _bits(cells: np.ndarray) -> np.ndarray:
    bits = cells.view(np.uint32)
    bits.flags.writeable = False  # as some inputs are: otherwise each kernel would be compiled for both
    return bits


def _rounded_up(thresholds: np.ndarray) -> np.ndarray:
    """The float32 thresholds that divide float32 values just as these do."""
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float32)
        return np.where(rounded < thresholds, np.nextafter(rounded, np.float32(np.inf)), rounded)


def _distinct_thresholds(trees: Sequence[Tree], wanted: np.ndarray) -> dict[int, np.ndarray]:
    found: dict[int, set[float]] = {feature: set() for feature in np.flatnonzero(wanted).tolist()}
    for tree in trees if found else ():
        nodes = wanted[tree.feature]
        for feature, threshold in zip(tree.feature[nodes].tolist(), tree.threshold[nodes].tolist(), strict=True):
            found[feature].add(threshold)
    return {feature: np.array(sorted(thresholds), np.float64) for feature, thresholds in found.items()}
