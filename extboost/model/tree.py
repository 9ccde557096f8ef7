"""One trained tree, in terms of values rather than bins."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

LEAF = -1


@dataclass(frozen=True, eq=False)
class Tree:
    """Arrays of one entry a node. Node 0 is the root; children come after their parent, the right one at left + 1."""

    feature: np.ndarray  # int32: a feature of the model, or LEAF
    left: np.ndarray  # int32, or LEAF
    threshold: np.ndarray  # float64: x < threshold goes left. May be infinite; 0 at leaves and category splits
    missing_left: np.ndarray  # bool
    right_categories: Mapping[int, tuple[int, ...]]  # by node: the vocabulary codes that go right
    value: np.ndarray  # float64, times eta: what a leaf adds to the margin
    gain: np.ndarray  # float64; 0 at leaves
    cover: np.ndarray  # float64: the sum of hessians
