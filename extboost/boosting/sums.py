"""Adding up the blocks' float measures in block order, so that the sums never depend on who took which."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

_LARGE = 1024  # values, as in a histogram of scores or labels
_COUNTED = -1


def _added(sums: list[np.ndarray], parts: list[np.ndarray]) -> list[np.ndarray]:
    return [a + b for a, b in zip(sums, parts, strict=True)] if sums and parts else sums or parts


class OrderedSums:
    """Blocks may arrive in any order."""

    def __init__(self) -> None:
        self.sums: list[Any] = []
        self._early: dict[int, list[np.ndarray]] = {}
        self._next = 0
        self._lock = threading.Lock()

    def add(self, number: int, parts: list[np.ndarray]) -> None:
        with self._lock:
            self._early[number] = parts
            while self._next in self._early:
                self.sums = _added(self.sums, self._early.pop(self._next))
                self._next += 1


@dataclass(frozen=True)
class _Scattered:
    """A large array that is mostly zeros."""

    shape: tuple[int, ...]
    places: np.ndarray
    values: np.ndarray

    def array(self) -> np.ndarray:
        array = np.zeros(self.shape)
        array.reshape(-1)[self.places] = self.values
        return array


class SumsApart(OrderedSums):
    """One worker's blocks are not consecutive, so its `sums` are (block, parts), for `in_order` to add.

    If the measures are `of_counts`, a large one is a histogram of whole numbers, which any order adds exactly.
    """

    def __init__(self, numbers: np.ndarray, of_counts: bool) -> None:
        super().__init__()
        self._numbers, self._of_counts, self._counted = numbers, of_counts, list[np.ndarray]()

    def add(self, number: int, parts: list[np.ndarray]) -> None:
        if self._of_counts and len(parts) == 1 and parts[0].size > _LARGE:
            with self._lock:
                if self._counted:
                    self._counted[0] += parts[0]
                else:
                    self._counted.append(parts[0].copy())
                    self.sums.append((_COUNTED, self._counted))
        else:
            self.sums.append((self._numbers.item(number), list(map(_compact, parts))))


def _compact(part: np.ndarray) -> np.ndarray | _Scattered:
    if part.size <= _LARGE or 2 * np.count_nonzero(part) > part.size:
        return part
    places = np.flatnonzero(part).astype(np.uint32)
    return _Scattered(part.shape, places, part.reshape(-1)[places])


def in_order(apart: Iterable[tuple[int, list[Any]]]) -> list[np.ndarray]:
    sums: list[np.ndarray] = []
    for _, parts in sorted(apart, key=lambda each: each[0]):
        sums = _added(sums, [part.array() if isinstance(part, _Scattered) else part for part in parts])
    return sums
