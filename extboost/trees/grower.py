"""Growing a round's trees level by level, with histograms from a scan over all rows."""

from collections.abc import Callable

import numpy as np

from extboost.options.training import TreeOptions
from extboost.runtime.team import Team, even_parts
from extboost.trees import splits
from extboost.trees.bin_map import BinMap
from extboost.trees.eligible import Eligible
from extboost.trees.exact import Sweeper
from extboost.trees.forest import Forest
from extboost.trees.pool import HistogramPool
from extboost.trees.records import NONE

# The seam: fill the histogram slots of these nodes, and the sums of those that are roots.
Fill = Callable[[np.ndarray], None]

_BINS_WORTH_A_THREAD = 40_000  # waking one costs as much as searching about half of these


class Grower:
    def __init__(
        self, bin_map: BinMap, pool: HistogramPool, team: Team, options: TreeOptions, sweeper: Sweeper | None
    ) -> None:
        self._bin_map, self._pool, self._team, self._options, self._sweeper = bin_map, pool, team, options, sweeper
        rules = splits.Rules._make(float(getattr(options, name)) for name in splits.Rules._fields)
        self.rules = rules if options.tree_method == "approx" else rules._replace(sketch_eps=0.0)
        self._least_gain = 0 if options.tree_method == "exact" else options.gamma  # exact prunes afterwards
        self._scratch = [splits.Scratch.for_codes(bin_map.most_codes) for _ in range(team.size)]

    def grow(self, forest: Forest, eligible: Eligible, fill: Fill) -> None:
        options, level = self._options, np.arange(forest.outputs)
        for depth in range(options.depth):
            families = self._families(forest, level, depth)
            while len(families):
                batch, families = families[: self._pool.free], families[self._pool.free :]
                forest.nodes["slot"][batch[:, 0]] = self._pool.take(len(batch))
                fill(batch[:, 0])
                if not depth and len(self._pool.proposing):
                    self._pool.sums[self._pool.proposing[batch[:, 0]]] = self._pool.sums[
                        forest.nodes["slot"][batch[:, 0]]
                    ]
                self._search(forest, batch, *eligible.of(batch, depth))
                self._release(forest, batch[batch != NONE], keep=depth + 1 < options.depth)
            if self._sweeper:
                self._sweeper.improve(forest, level, *eligible.of(level, depth), self.rules)
            level = forest.split(self._within_leaf_limit(forest, level[self._splits(forest, level)]), self.rules)
            if not len(level):
                break
        if options.tree_method == "exact":
            forest.prune(options.gamma)

    def _splits(self, forest: Forest, numbers: np.ndarray) -> np.ndarray:
        nodes = forest.nodes
        return (nodes["feature"][numbers] != NONE) & (nodes["gain"][numbers] >= self._least_gain)

    def _within_leaf_limit(self, forest: Forest, parents: np.ndarray) -> np.ndarray:
        """As in XGBoost, a level's nodes split from left to right until their tree has `max_leaves`."""
        if not self._options.max_leaves:
            return parents
        outputs = forest.nodes["output"]
        leaves = (np.bincount(outputs[: forest.count]) + 1) // 2
        earlier = np.arange(len(parents)) - np.searchsorted(outputs[parents], outputs[parents])
        fits = leaves[outputs[parents]] + earlier < self._options.max_leaves
        self._release(forest, parents[~fits & (forest.nodes["slot"][parents] != NONE)], keep=False)
        return parents[fits]

    def _families(self, forest: Forest, level: np.ndarray, depth: int) -> np.ndarray:
        """(n, 2): a node to build from rows, and NONE or the sibling that then comes by subtraction."""
        nodes = forest.nodes[level[0] : level[-1] + 1]
        can_split = nodes["hessian"] * forest.units[nodes["output"], 1] >= 2 * self.rules.min_child_weight * bool(depth)
        if self._options.max_leaves and depth:
            sizes = np.bincount(forest.nodes["output"][: forest.count])
            can_split &= sizes[nodes["output"]] < 2 * self._options.max_leaves - 1
        inherited = nodes["slot"] != NONE  # by the heavier of two siblings
        if (inherited & ~can_split).any():
            self._release(forest, level[inherited & ~can_split], keep=False)
        heirs = (inherited & can_split).nonzero()[0]
        can_split[heirs] = can_split[heirs ^ 1] = False
        built = np.concatenate([level[heirs ^ 1], level[can_split]])
        families = np.full((len(built), 2), NONE)
        families[:, 0], families[: len(heirs), 1] = built, level[heirs]
        return families

    def _search(self, forest: Forest, families: np.ndarray, allowed: np.ndarray, allowed_row: np.ndarray) -> None:
        def search(member: int, part: slice) -> None:
            splits.search(
                self._pool.sums, families[part], forest.nodes, forest.tables, self._bin_map.features,
                allowed, allowed_row[part], self._pool.proposing, forest.units, self.rules, self._scratch[member],
            )  # fmt: skip

        parts = min(len(families) * 2 * self._bin_map.bins // _BINS_WORTH_A_THREAD, 4 * self._team.size)
        self._team.share(search, even_parts(len(families), parts))

    def _release(self, forest: Forest, numbers: np.ndarray, *, keep: bool) -> None:
        """Free the histograms of `numbers`. With `keep`, those of nodes that split stay while half the pool is free."""
        if keep:
            pool = self._pool
            splitting = self._splits(forest, numbers)
            surplus = (pool.capacity + 1) // 2 - pool.free - np.count_nonzero(~splitting)
            numbers = np.concatenate([numbers[~splitting], numbers[splitting][: max(surplus, 0)]])
        self._pool.give_back(forest.nodes["slot"][numbers])
        forest.nodes["slot"][numbers] = NONE
