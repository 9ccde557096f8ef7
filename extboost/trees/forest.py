"""The trees of one round while they grow: one for each output, in one table of nodes."""

import math

import numpy as np

from extboost.trees import splits
from extboost.trees.bin_map import BinMap
from extboost.trees.records import NODE, NONE

LEAST_GAIN = 1e-6

_BLANK = np.zeros(1, NODE)
_BLANK[["parent", "left", "feature", "slot"]] = NONE
_BLANK["gain"] = LEAST_GAIN


def _blank_nodes(count: int) -> np.ndarray:
    return np.tile(_BLANK.view(np.uint8), count).view(NODE)  # as bytes: NumPy copies records field by field


class Forest:
    """Node `k` is the root of output `k`. Nodes are numbered level by level, and siblings are neighbours."""

    def __init__(self, bin_map: BinMap, outputs: int, max_delta_step: float = 0.0) -> None:
        self.bin_map, self.outputs, self.count = bin_map, outputs, outputs
        self.nodes = _blank_nodes(128 * outputs)
        self.tables = np.zeros((len(self.nodes), bin_map.table_bytes), np.uint8)
        self.units = np.ones((outputs, 2))  # the real value of one integer step of gradient and of hessian
        roots = self.nodes[:outputs]
        roots["output"] = np.arange(outputs)
        roots["lower"], roots["upper"] = -(max_delta_step or math.inf), max_delta_step or math.inf

    def split(self, parents: np.ndarray, rules: splits.Rules) -> np.ndarray:
        """Carry out the recorded splits of `parents`, and return their children."""
        first = self.count
        self.resize(first + 2 * len(parents))
        splits.add_children(self.nodes, parents, first, self.bin_map.features, self.units, rules)
        return np.arange(first, self.count)

    def resize(self, count: int) -> None:
        self.count = count
        if count > len(self.nodes):
            nodes, tables = _blank_nodes(2 * count), np.zeros((2 * count, self.tables.shape[1]), np.uint8)
            nodes.view(np.uint8)[: self.nodes.nbytes] = self.nodes.view(np.uint8)
            tables[: len(self.tables)] = self.tables
            self.nodes, self.tables = nodes, tables

    def prune(self, gamma: float) -> None:
        """From the bottom up, undo the splits that gained less than `gamma` and have none left below them."""
        nodes = self.nodes[: self.count]
        left, pruned, weight = nodes["left"], nodes["pruned"], nodes["weight"]
        weak = np.flatnonzero((left != NONE) & (nodes["gain"] < gamma)).tolist()
        for node in reversed(weak):
            pruned[node] = all(left[child] == NONE or pruned[child] for child in (left[node], left[node] + 1))
        for node in np.flatnonzero(pruned).tolist():
            weight[left[node] : left[node] + 2] = weight[node]

    def refit(self, sums: np.ndarray, rules: splits.Rules) -> None:
        """Give every node the weight that all rows call for, within its bounds. `sums` is (nodes, 2), for leaves."""
        self.units = np.ldexp(1.0, np.maximum(np.frexp(np.abs(sums).sum(axis=0))[1] - 60, -1000))[None]
        self.units = self.units.repeat(self.outputs, axis=0)
        splits.reweigh(self.nodes[: self.count], np.rint(sums / self.units[0]).astype(np.int64), self.units, rules)

    def values(self, eta: float) -> np.ndarray:
        return self.nodes["weight"][: self.count] * eta

    def split_words(self) -> np.ndarray:
        """The word that each split reads, NONE standing for the sparse page."""
        nodes = self.nodes[: self.count]
        return self.bin_map.features["word"][nodes["feature"][nodes["left"] != NONE]]
