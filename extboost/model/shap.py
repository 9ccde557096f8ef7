"""Exact TreeSHAP: how much each feature moved each row's margin from the trees' expected value.

A feature that is left out sends a row down both sides of its splits, in proportion to their cover.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.polynomial.legendre import leggauss

from extboost.model import shap_walk, walk
from extboost.model.feature import Feature
from extboost.model.forest import DenseCells, Forest, SparseCells
from extboost.model.tree import LEAF, Tree
from extboost.store.pages import read_buffer

_TILE_ROWS = 256
_TILE_CELLS = 2**19  # a model of very many features takes fewer rows at a time
_NODE = np.dtype([("feature", np.int32), ("left", np.int32), ("share", np.float64), ("value", np.float64)])


def shares_of(tree: Tree) -> np.ndarray:
    """Each node's share of what reaches its parent. Two children without any cover get half each."""
    left = tree.left[tree.feature != LEAF]
    pair = np.array([left, left + 1])
    cover = np.where(np.isfinite(tree.cover) & (tree.cover > 0), tree.cover, 0)[pair]
    total = cover.sum(axis=0)
    shares = np.ones(len(tree.left))
    shares[pair] = np.divide(cover, total, out=np.full(pair.shape, 0.5), where=total > 0)
    return shares


def reach_of(tree: Tree) -> np.ndarray:
    """Each node's share of what reaches the root."""
    reach, level = shares_of(tree), np.zeros(1, np.intp)
    while len(splits := level[tree.feature[level] != LEAF]):
        level = np.concatenate([tree.left[splits], tree.left[splits] + 1])
        reach[level] *= np.tile(reach[splits], 2)
    return reach


def expected_value(tree: Tree) -> float:
    return float((reach_of(tree) * tree.value)[tree.feature == LEAF].sum())


class Explainer(Forest):
    """A forest that also explains its margins. It reads the cells of any `Forest` of the same trees and options."""

    def __init__(
        self, trees: Sequence[Tree], features: Sequence[Feature], outputs: int, zero_as_missing: bool = False
    ) -> None:
        super().__init__(trees, features, zero_as_missing)
        self.expected = np.array([math.fsum(map(expected_value, trees[first::outputs])) for first in range(outputs)])
        roots, depths = self._heads.T
        self._nodes = np.empty(len(self._values), _NODE)
        self._nodes["value"] = self._values
        for tree, root in zip(trees, roots.tolist(), strict=True):
            own = self._nodes[root : root + len(tree.left)]
            own["feature"], own["left"], own["share"] = tree.feature, tree.left + root, shares_of(tree)
        distinct = np.array([len(set(tree.feature.tolist())) - 1 for tree in trees], np.int64)
        points = (np.minimum(depths, distinct) + 1) // 2
        heads = np.array([roots, points]).T
        self._heads_by_output = [heads[first::outputs][points[first::outputs] > 0] for first in range(outputs)]
        self._rules = _quadrature_rules(int(points.max(initial=1)))
        self._levels = int(depths.max(initial=0)) + 1
        self._groups = max(min(_TILE_ROWS, _TILE_CELLS // (len(features) + 1)) // walk.ABREAST, 1)

    @property
    def row_bytes(self) -> int:
        """The size of one row's result."""
        return 8 * len(self.expected) * (len(self._features) + 1)

    @property
    def scratch_bytes(self) -> int:
        """What a call of `contributions` takes beside its result, however many rows it has."""
        by_level = 4 + 8 + 2 * 8 * self._rules.shape[2]
        return self._groups * walk.ABREAST * ((4 + 8) * (len(self._features) + 1) + self._levels * by_level)

    def contributions(self, rows: int, dense: DenseCells, sparse: SparseCells | None = None) -> np.ndarray:
        """(rows, outputs, features + 1) float64. The last column is the expected value, without the intercept."""
        result = np.empty((rows, len(self.expected), len(self._features) + 1))
        result[:, :, -1] = self.expected
        groups = max(min(self._groups, -(-rows // walk.ABREAST)), 1)
        lanes, levels, points = groups * walk.ABREAST, self._levels, self._rules.shape[2]
        path, passing = np.empty((levels, shap_walk.PATH_FIELDS), np.int64), np.empty(levels)
        children, states = _aligned_zeros((levels, lanes), np.int32), _aligned_zeros((levels, lanes))
        products, sums = _aligned_zeros((2, levels, points, lanes))
        credits = _aligned_zeros((len(self._features), lanes))
        forest = (self._tests, self._jumps, self._sets, self._nodes)
        scratch = (path, passing, children, states, products, sums, credits)
        for top, count, tiles in self._key_tiles(rows, groups, dense, sparse):
            for output, heads in enumerate(self._heads_by_output):
                shap_walk.add_credits(*forest, heads, self._rules, tiles, count, *scratch)
                result[top : top + count, output, :-1] = credits[:, :count].T
                credits[:, :count] = 0
        return result


def _quadrature_rules(most: int) -> np.ndarray:
    """Row n holds the n points and weights that integrate any polynomial of a degree below 2n over (0, 1)."""
    rules = np.zeros((most + 1, 2, most))
    for count in range(1, most + 1):
        points, weights = leggauss(count)
        rules[count, :, :count] = (points + 1) / 2, weights / 2
    return rules


def _aligned_zeros(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    raw = read_buffer(math.prod(shape) * np.dtype(dtype).itemsize)
    raw[:] = 0
    return raw.view(dtype).reshape(shape)
