"""The memory for histograms, of a size fixed before training."""

import numpy as np

from extboost.trees.bin_map import BinMap


class HistogramPool:
    """`capacity` slots for nodes, then `spare` ones in which threads keep private copies during a pass.

    The split search enforces the first limit, by taking a level in several passes and by giving up subtraction.
    The scan enforces the second, by making threads share a copy under locks.
    """

    def __init__(self, bin_map: BinMap, capacity: int, spare: int, proposing: int) -> None:
        self.capacity, self.spare = capacity, spare
        width = 2 * bin_map.bins
        slots = capacity + spare + proposing
        self.proposing = np.arange(capacity + spare, slots)  # the roots' histograms, kept for the global proposal
        memory = np.empty(slots * width + 8, np.int64)
        aligned = memory[-memory.ctypes.data % 64 // 8 :]
        self.sums = aligned[: slots * width].reshape(-1, width)
        self.packed = self.sums[capacity : capacity + spare].reshape(-1, bin_map.bins)  # the same memory, in halves
        self._zeroed = 0  # rows of `packed`
        self._free = list(range(capacity))[::-1]  # a stack, so that few slots are ever touched

    @property
    def free(self) -> int:
        return len(self._free)

    def take(self, count: int) -> np.ndarray:
        slots = self._free[len(self._free) - count :]
        del self._free[len(self._free) - count :]
        return np.array(slots[::-1], np.int32)

    def give_back(self, slots: np.ndarray) -> None:
        self._free.extend(slots.tolist())

    def copies(self, slots: np.ndarray, most: int) -> np.ndarray:
        """(copies, len(slots)): `slots` themselves, then as many private copies as there is room for."""
        extra = min(most - 1, self.spare // len(slots))
        private = np.arange(self.capacity, self.capacity + extra * len(slots), dtype=np.int32)
        self._zeroed = 0 if extra else self._zeroed
        return np.concatenate([slots, private]).reshape(-1, len(slots))

    def packed_copies(self, copies: int, nodes: int) -> np.ndarray:
        """(copies, nodes) rows of `packed`, all zero, which the caller must leave zero."""
        count = copies * nodes
        self.packed[self._zeroed : count] = 0
        self._zeroed = max(self._zeroed, count)
        return np.arange(count, dtype=np.int32).reshape(copies, nodes)
