"""From a model's trees back to forests over a store's codes, so that training can continue from them."""

from collections.abc import Iterator

import numpy as np

from extboost.binning.bins import Bins
from extboost.errors import UsageError
from extboost.model.model import Model
from extboost.model.tree import LEAF, Tree
from extboost.trees.bin_map import BinMap
from extboost.trees.export import feature_of, renumbered
from extboost.trees.forest import Forest
from extboost.trees.records import NONE


def cannot_continue(cause: str) -> UsageError:
    return UsageError(
        f"--init-model cannot be continued exactly: {cause}. "
        "Train on the store that it came from; add new rows to that with `ingest --append`."
    )


def with_store_features(model: Model, bins: Bins) -> list[Tree]:
    """The model's trees with the store's feature numbers. Refused unless every split falls between its bins."""
    known = {bins.name(number): number for number in range(bins.features)}
    numbers = np.array([*(known.get(feature.name, LEAF) for feature in model.features), LEAF], np.int32)
    for feature, number in zip(model.features, numbers.tolist(), strict=False):
        if number == LEAF or feature_of(bins, number) != feature:
            raise cannot_continue(f"the column {feature.name!r} is absent, or has another type or other categories")
    trees = renumbered(model.trees, numbers)
    for tree in trees:
        first_right_codes(tree, bins)
    return trees


def first_right_codes(tree: Tree, bins: Bins) -> np.ndarray:
    codes = np.zeros(len(tree.feature), np.int32)
    is_cut = (tree.feature != LEAF) & (tree.threshold > -np.inf)
    is_cut[list(tree.right_categories)] = False
    nodes = np.flatnonzero(is_cut)
    feature, threshold = tree.feature[nodes], tree.threshold[nodes]
    low, high = bins.cut_starts[feature], bins.cut_starts[feature + 1]
    while (open_ := low < high).any():  # a binary search within each node's own cuts
        middle = (low + high) // 2
        is_passed = bins.cuts.take(middle, mode="clip") <= threshold
        low, high = np.where(open_ & is_passed, middle + 1, low), np.where(open_ & ~is_passed, middle, high)
    codes[nodes] = low - bins.cut_starts[feature]
    found = codes[nodes] > 0
    found[found] = bins.cuts[low[found] - 1] == threshold[found]
    for at in np.flatnonzero(~found):
        raise cannot_continue(f"it splits {bins.name(feature[at])!r} at {threshold[at]:g}, which is not a cut here")
    return codes


def forests_of(trees: list[Tree], outputs: int, bins: Bins, bin_map: BinMap) -> Iterator[tuple[Forest, np.ndarray]]:
    """For each round, a forest that routes rows as its trees do, and the value of each node."""
    for start in range(0, len(trees), outputs):
        forest, own = Forest(bin_map, outputs), trees[start : start + outputs]
        values = np.empty(sum(len(tree.left) for tree in own))
        for output, tree in enumerate(own):
            numbers = np.append(output, np.arange(forest.count, forest.count + len(tree.left) - 1))
            forest.resize(forest.count + len(numbers) - 1)
            nodes, values[numbers] = forest.nodes, tree.value
            nodes["left"][numbers] = np.where(tree.left == LEAF, NONE, numbers[tree.left])
            nodes["feature"][numbers], nodes["missing_left"][numbers] = tree.feature, tree.missing_left
            nodes["first_right"][numbers] = first_right_codes(tree, bins)
            _write_tables(forest, tree, numbers)
        yield forest, values


def _write_tables(forest: Forest, tree: Tree, numbers: np.ndarray) -> None:
    features = forest.bin_map.features[tree.feature]
    by_table = (tree.feature != LEAF) & (features["is_category"] | (features["bins"] > features["codes"]))
    forest.nodes["by_table"][numbers] = by_table
    for node in np.flatnonzero(by_table).tolist():
        feature, codes = features[node], np.arange(features[node]["codes"])
        if feature["is_category"]:
            goes_right = np.isin(codes, tree.right_categories[node])
        else:
            goes_right = codes >= forest.nodes["first_right"][numbers[node]]
        goes_right[-1] = not tree.missing_left[node]
        lane_values = np.arange(8 * forest.tables.shape[1])
        forest.tables[numbers[node]] = np.packbits(
            goes_right[lane_values // feature["divisor"] % len(codes)], bitorder="little"
        )
