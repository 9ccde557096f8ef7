"""Partial dependence from the trees alone: the expected margin when just one feature is known.

At a split on any other feature, both sides count in proportion to their cover, as they do in TreeSHAP.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from extboost.model.feature import Feature
from extboost.model.model import Model
from extboost.model.shap import shares_of
from extboost.model.tree import LEAF, Tree

MOST_CUTS = 512


@dataclass(frozen=True)
class Effect:
    feature: Feature
    cuts: np.ndarray  # a number's thresholds, ascending: all, or MOST_CUTS of them
    # (outputs, points) margins less their average. The points are a category's codes, or the values below all cuts
    # and at each cut. The last is for a missing value.
    margins: np.ndarray


def effects_of(model: Model, features: Sequence[int], outputs: Sequence[int]) -> list[Effect]:
    groups = [model.trees[output :: model.task.objective.outputs] for output in outputs]
    cuts = {index: _cuts(model.features[index], index, groups) for index in features}
    points = {index: _points(model.features[index], cuts[index]) for index in features}
    margins = {index: np.zeros((len(outputs), len(points[index]))) for index in features}
    for place, trees in enumerate(groups):
        own = {index: each[place] for index, each in margins.items()}
        for tree in trees:
            _add_tree(tree, points, own)
    return [Effect(model.features[index], cuts[index], margins[index]) for index in features]


def _cuts(feature: Feature, index: int, groups: list[list[Tree]]) -> np.ndarray:
    trees = [] if feature.vocabulary else [tree for group in groups for tree in group]
    cuts = np.unique(np.concatenate([np.empty(0), *(tree.threshold[tree.feature == index] for tree in trees)]))
    cuts = cuts[np.isfinite(cuts)]
    return cuts[np.linspace(0, len(cuts) - 1, min(len(cuts), MOST_CUTS)).round().astype(int)]


def _points(feature: Feature, cuts: np.ndarray) -> np.ndarray:
    values = np.arange(feature.codes) if feature.vocabulary else [np.finfo(float).min, *cuts]
    return np.append(values, np.nan)


def _goes_left(tree: Tree, node: int, points: np.ndarray) -> np.ndarray:
    if node in tree.right_categories:
        goes_left = np.ones(len(points), bool)
        goes_left[list(tree.right_categories[node])] = False
    else:
        goes_left = points < tree.threshold[node]
    goes_left[-1] = tree.missing_left[node]
    return goes_left


def _add_tree(tree: Tree, points: Mapping[int, np.ndarray], margins: Mapping[int, np.ndarray]) -> None:
    """Knowing a split's feature moves the points that reach it from the split's average to one child's."""
    features, lefts, values, shares = (each.tolist() for each in (tree.feature, tree.left, tree.value, shares_of(tree)))

    def average(node: int, path: tuple[tuple[int, float], ...], reaching: dict[int, np.ndarray]) -> float:
        """`path` has each edge's feature and share. `reaching` has the points that pass its splits, by feature."""
        feature, left = features[node], lefts[node]
        if feature == LEAF:
            return values[node]
        sides = [reaching, reaching]
        if feature in points:
            goes_left, here = _goes_left(tree, node, points[feature]), reaching.get(feature, True)
            sides = [reaching | {feature: side & here} for side in (goes_left, ~goes_left)]
        below = [average(left + side, (*path, (feature, shares[left + side])), sides[side]) for side in (0, 1)]
        mean = shares[left] * below[0] + shares[left + 1] * below[1]
        if feature in points:
            weight = math.prod([share for other, share in path if other != feature])
            for side, value in zip(sides, below, strict=True):
                margins[feature][side[feature]] += weight * (value - mean)
        return mean

    average(0, (), {})
