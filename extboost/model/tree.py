"""One trained tree, in terms of values rather than bins."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

LEAF = -1
NODE_ARRAYS = {
    "feature": np.int32,
    "left": np.int32,
    "threshold": np.float64,
    "missing_left": np.bool_,
    "value": np.float64,
    "gain": np.float64,
    "cover": np.float64,
}
_OVERHEAD_BYTES, _SET_BYTES = 1200, 140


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

    def depth(self) -> int:
        depth, level = 0, np.zeros(1, np.intp)
        while len(left := self.left[level[self.feature[level] != LEAF]]):
            depth, level = depth + 1, np.concatenate([left, left + 1])
        return depth

    @property
    def nbytes(self) -> int:
        """About how much memory it takes."""
        sets = sum(_SET_BYTES + 8 * len(codes) for codes in self.right_categories.values())
        return _OVERHEAD_BYTES + sum(getattr(self, name).nbytes for name in NODE_ARRAYS) + sets
