"""Checking a tree that was read from a file, before any kernel follows its indices. Each fault is a ValueError."""

import numpy as np

from extboost.model.tree import LEAF, Tree
from extboost.options.training import DEEPEST
from extboost.runtime.sealed import require

NOT_A_CATEGORY = -1


def check_tree(tree: Tree, category_codes: np.ndarray, where: str) -> None:
    """`category_codes` has an entry for each feature: its number of codes, missing aside, or NOT_A_CATEGORY."""
    nodes = tree.feature.size
    arrays = (value for value in vars(tree).values() if isinstance(value, np.ndarray))
    require(nodes and all(array.shape == (nodes,) for array in arrays), f"{where} has uneven arrays")
    require(tree.feature.min() >= LEAF and tree.feature.max() < len(category_codes), f"{where} uses an unknown feature")
    splits = np.flatnonzero(tree.feature != LEAF)
    left = tree.left[splits]
    require((left > splits).all(), f"{where} has a child that does not come after its parent")
    require((left < nodes - 1).all(), f"{where} has a child past its last node")
    require((np.diff(np.sort(left)) >= 2).all(), f"{where} has a node with two parents")
    require(np.count_nonzero(tree.left != LEAF) == len(splits), f"{where} has a leaf with a child")
    require(nodes == 1 + 2 * len(splits), f"{where} has a node without a parent")
    require(len(splits) <= DEEPEST or tree.depth() <= DEEPEST, f"{where} has over {DEEPEST} levels")
    require(np.isfinite(tree.value).all() and not np.isnan(tree.threshold).any(), f"{where} has an undefined number")
    by_category = set(splits[category_codes[tree.feature[splits]] != NOT_A_CATEGORY].tolist())
    for node, codes in tree.right_categories.items():
        require(node in by_category, f"{where} has categories at node {node}")
        known = category_codes[tree.feature[node]]
        is_known = set(map(type, codes)) <= {int} and min(codes, default=0) >= 0 and max(codes, default=-1) < known
        require(is_known, f"{where} has an unknown category")
    require(len(by_category) == len(tree.right_categories), f"{where} splits a category without listing any")
