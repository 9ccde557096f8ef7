"""Growing a round's trees level by level, with histograms from a scan over all rows."""

from collections.abc import Callable

import numpy as np

from extboost.options.training import TreeOptions
from extboost.runtime.team import Team, even_parts
from extboost.trees import splits
from extboost.trees.bin_map import BinMap
from extboost.trees.forest import Forest
from extboost.trees.pool import HistogramPool
from extboost.trees.records import NONE

# The seam: fill the histogram slots of these nodes, and the sums of those that are roots.
Fill = Callable[[Forest, np.ndarray], None]

_BINS_WORTH_A_THREAD = 40_000  # waking one costs as much as searching about half of these


def rules_of(options: TreeOptions) -> splits.Rules:
    given = (options.reg_lambda, options.reg_alpha, options.min_child_weight, options.cat_smooth, options.cat_l2)
    return splits.Rules(*map(float, given), float(options.max_cat_threshold), 0.0)


class Grower:
    def __init__(self, bin_map: BinMap, pool: HistogramPool, team: Team, options: TreeOptions) -> None:
        self._bin_map, self._pool, self._team, self._options = bin_map, pool, team, options
        self._rules = rules_of(options)
        codes = int(bin_map.features["codes"].max())
        self._scratch = [splits.Scratch.for_codes(codes) for _ in range(team.size)]
        self._allowed = np.ones((1, len(bin_map.features)), bool)

    def grow(self, forest: Forest, fill: Fill) -> None:
        level = np.arange(forest.outputs)
        for depth in range(self._options.max_depth):
            families = self._families(forest, level, depth)
            while len(families):
                batch, families = families[: self._pool.free], families[self._pool.free :]
                forest.nodes["slot"][batch[:, 0]] = self._pool.take(len(batch))
                fill(forest, batch[:, 0])
                self._search(forest, batch)
                self._release(forest, batch[batch != NONE], keep=depth + 1 < self._options.max_depth)
            level = forest.split(level[self._splits(forest, level)], self._rules)
            if not len(level):
                break

    def _splits(self, forest: Forest, numbers: np.ndarray) -> np.ndarray:
        nodes = forest.nodes
        return (nodes["feature"][numbers] != NONE) & (nodes["gain"][numbers] >= self._options.gamma)

    def _families(self, forest: Forest, level: np.ndarray, depth: int) -> np.ndarray:
        """(n, 2): a node to build from rows, and NONE or the sibling that then comes by subtraction."""
        nodes, alone = forest.nodes, level
        heirs = level[nodes["slot"][level] != NONE]
        siblings = level[0] + ((heirs - level[0]) ^ 1)
        if depth:
            hessian = nodes["hessian"][level] * forest.units[nodes["output"][level], 1]
            open_ = hessian >= 2 * self._rules.min_child_weight
            worthwhile = open_[heirs - level[0]]  # an heir is the heavier of the two
            if not worthwhile.all():
                self._release(forest, heirs[~worthwhile], keep=False)
                heirs, siblings = heirs[worthwhile], siblings[worthwhile]
            open_[heirs - level[0]] = open_[siblings - level[0]] = False
            alone = level[open_]
        families = np.full((len(heirs) + len(alone), 2), NONE)
        families[:, 0], families[: len(heirs), 1] = np.concatenate([siblings, alone]), heirs
        return families

    def _search(self, forest: Forest, families: np.ndarray) -> None:
        allowed_row, proposing = np.zeros_like(families), np.full(forest.outputs, NONE)

        def search(member: int, part: slice) -> None:
            splits.search(
                self._pool.sums, families[part], forest.nodes, forest.tables, self._bin_map.features,
                self._allowed, allowed_row[part], proposing, forest.units, self._rules, self._scratch[member],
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
