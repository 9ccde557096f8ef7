"""From a grown forest, which speaks of codes, to the model's trees, which speak of values."""

import dataclasses

import numpy as np

from extboost.binning.bins import Bins
from extboost.model.feature import Feature
from extboost.model.tree import LEAF, Tree
from extboost.sources.batch import Kind
from extboost.trees.forest import Forest
from extboost.trees.records import NONE


def trees_of(forest: Forest, bins: Bins, values: np.ndarray) -> list[Tree]:
    """One tree for each output. Their feature numbers are the store's, until `with_own_features`."""
    nodes, features = forest.nodes[: forest.count], forest.bin_map.features
    splits = (nodes["left"] != NONE) & ~nodes["pruned"]
    reached = (nodes["parent"] == NONE) | splits[nodes["parent"]]
    feature = np.where(splits, nodes["feature"], LEAF).astype(np.int32)
    by_category = splits & features["is_category"][feature]
    # No threshold sends all values left, infinity included, so such a split is written with its children exchanged.
    mirrored = splits & ~by_category & (nodes["first_right"] == features["codes"][feature] - 1)
    by_cut = splits & ~by_category & ~mirrored & (nodes["first_right"] > 0)
    threshold = np.where(splits & ~by_category, -np.inf, 0.0)  # without a cut, only missing values go left
    threshold[by_cut] = bins.cuts[bins.cut_starts[feature[by_cut]] + nodes["first_right"][by_cut] - 1]
    order, exchanged = np.arange(len(nodes)), nodes["left"][mirrored]
    order[exchanged], order[exchanged + 1] = exchanged + 1, exchanged
    local = np.empty(len(nodes), np.int32)
    trees = []
    for output in range(forest.outputs):
        own = order[reached & (nodes["output"] == output)]
        local[own] = np.arange(len(own))
        tree = Tree(
            feature=feature[own],
            left=np.where(splits[own], local[nodes["left"][own] + mirrored[own]], np.int32(LEAF)),
            threshold=threshold[own],
            missing_left=(nodes["missing_left"][own] & splits[own]) | mirrored[own],
            right_categories=_right_categories(forest, own[by_category[own]], local),
            value=values[own],
            gain=np.where(splits[own], nodes["gain"][own], 0.0),
            cover=nodes["hessian"][own] * forest.units[output, 1],
        )
        trees.append(tree)
    return trees


def _right_categories(forest: Forest, numbers: np.ndarray, local: np.ndarray) -> dict[int, tuple[int, ...]]:
    if not len(numbers):
        return {}
    features = forest.bin_map.features[forest.nodes["feature"][numbers]]
    tables = np.unpackbits(forest.tables[numbers], axis=1, bitorder="little").view(bool)
    splits = zip(local[numbers].tolist(), tables, features["divisor"].tolist(), features["codes"].tolist(), strict=True)
    return {node: tuple(table[::step][: codes - 1].nonzero()[0].tolist()) for node, table, step, codes in splits}


def with_own_features(trees: list[Tree], bins: Bins) -> tuple[list[Tree], tuple[Feature, ...]]:
    """The trees, renumbered to refer to a list of just the features that they use, and that list."""
    is_used = np.zeros(bins.features + 1, bool)  # LEAF indexes the extra last entry
    for tree in trees:
        is_used[tree.feature] = True
    numbers = np.cumsum(is_used, dtype=np.int32) - 1
    numbers[LEAF] = LEAF
    features = tuple(feature_of(bins, number) for number in np.flatnonzero(is_used[:-1]).tolist())
    return renumbered(trees, numbers), features


def renumbered(trees: list[Tree], numbers: np.ndarray) -> list[Tree]:
    return [dataclasses.replace(tree, feature=numbers[tree.feature]) for tree in trees]


def feature_of(bins: Bins, number: int) -> Feature:
    named = len(bins.fields)
    return Feature(
        name=bins.name(number),
        kind=bins.fields[number].kind if number < named else Kind.NUMBER,
        keeps_64_bits=bool(bins.keeps_64_bits[number]),
        vocabulary=bins.vocabularies.get(number),
        sparse_column=None if number < named else int(bins.sparse_columns[number - named]),
    )
