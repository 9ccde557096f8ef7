"""What objectives and metrics know about the rows of one block."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Targets:
    label: np.ndarray  # (rows,) float64: the value; for a classifier, the class number (1 is positive)
    weight: np.ndarray | None = None  # (rows,) float64
    offset: np.ndarray | None = None  # (rows,) float64; margins already include it
    query_starts: np.ndarray | None = None  # (queries + 1,) int64, from 0 to rows; queries are whole
    part: np.ndarray | None = None  # (rows,) uint8, in cross-validation

    def only(self, rows: np.ndarray) -> Targets:
        """Those with these ascending numbers, which must be whole queries."""
        weight, offset = (None if column is None else column[rows] for column in (self.weight, self.offset))
        starts = None if self.query_starts is None else np.unique(rows.searchsorted(self.query_starts))
        return Targets(self.label[rows], weight, offset, starts)
