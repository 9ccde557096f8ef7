"""Scored rows that have a label, as the metrics take them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from extboost.ingestion.chunks import query_starts
from extboost.losses.metrics import Metric
from extboost.losses.targets import Targets


@dataclass(frozen=True)
class Rows:
    """An array that is not needed is empty."""

    label: np.ndarray
    margins: np.ndarray  # (outputs, rows)
    weight: np.ndarray
    query: np.ndarray  # the hashes of the ids, if a metric ranks
    segment: np.ndarray  # uint16
    exposure: np.ndarray  # if there are segments

    @property
    def arrays(self) -> list[np.ndarray]:
        return list(vars(self).values())

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays)

    @classmethod
    def joined(cls, pieces: Sequence[Rows]) -> Rows:
        return cls(*(np.concatenate(arrays, -1) for arrays in zip(*(piece.arrays for piece in pieces), strict=True)))

    def part(self, rows: slice | np.ndarray) -> Rows:
        return Rows(*(np.ascontiguousarray(array[..., rows]) if array.size else array for array in self.arrays))

    def targets(self) -> Targets:
        starts = np.append(query_starts(self.query), len(self.query)) if len(self.query) else None
        return Targets(self.label, self.weight if len(self.weight) else None, None, starts)

    def sums(self, metrics: Sequence[Metric]) -> list[np.ndarray]:
        targets = self.targets()
        return [metric.partial(targets, self.margins) for metric in metrics]
