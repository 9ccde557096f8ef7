"""Which features each node may split on: column sampling and interaction constraints."""

import numpy as np

from extboost.options.training import TreeOptions
from extboost.trees.draws import Purpose, draw, key_of
from extboost.trees.forest import Forest
from extboost.trees.records import NONE


class Eligible:
    """For one round. As in XGBoost, a level samples from its tree's features, and a node from its level's."""

    def __init__(self, forest: Forest, options: TreeOptions, groups: tuple[frozenset[int], ...], number: int) -> None:
        self._forest, self._options, self._groups, self._round = forest, options, groups, number
        features = forest.bin_map.features
        everything = np.ones((forest.outputs, len(features)), bool)
        self._of_tree = self._sample(everything, options.colsample_bytree, np.arange(forest.outputs), Purpose.TREE)
        self.words = np.arange(len(forest.bin_map.lane_bits))
        if options.colsample_bytree < 1:
            self.words = np.setdiff1d(features["word"][self._of_tree.any(axis=0)], NONE).astype(np.int64)

    def of(self, numbers: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """A (rows, features) bool table, and the row for each of the nodes `numbers`, which are of one level."""
        options, forest = self._options, self._forest
        table = self._sample(self._of_tree, options.colsample_bylevel, np.arange(forest.outputs), Purpose.LEVEL, depth)
        rows = forest.nodes["output"][numbers].astype(np.int64)
        if options.colsample_bynode == 1 and not self._groups:
            return table, rows
        nodes = np.maximum(numbers.ravel(), 0)
        table = self._sample(table[forest.nodes["output"][nodes]], options.colsample_bynode, nodes, Purpose.NODE)
        if self._groups and depth:
            for allowed, node in zip(table, nodes.tolist(), strict=True):
                allowed &= self._interacting(node)
        return table, np.arange(numbers.size).reshape(numbers.shape)

    def _sample(
        self, table: np.ndarray, share: float, owners: np.ndarray, purpose: Purpose, depth: int = 0
    ) -> np.ndarray:
        """Keep `share` of the features in each row, at least one. Rows have equally many."""
        if share == 1:
            return table
        draws, key = np.empty(table.shape), key_of(purpose, self._options.seed, self._round, depth)
        for out, owner in zip(draws, owners.tolist(), strict=True):
            draw(key, owner * len(out), out)
        draws[~table] = np.inf
        kept = max(int(share * np.count_nonzero(table[0]) + 1e-9), 1)
        return draws <= np.partition(draws, kept - 1, axis=1)[:, kept - 1 : kept]

    def _interacting(self, node: int) -> np.ndarray:
        """The features on the path to `node`, and those of every group that holds them all."""
        parent, feature = self._forest.nodes["parent"], self._forest.nodes["feature"]
        path = set()
        while (node := parent[node]) != NONE:
            path.add(int(feature[node]))
        allowed = np.zeros(self._of_tree.shape[1], bool)
        allowed[list(path.union(*(group for group in self._groups if path <= group)))] = True
        return allowed
