"""What objectives and metrics know about the rows of one block."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Targets:
    label: np.ndarray  # (rows,) float64: the value; for a classifier, the class number (1 is positive)
    weight: np.ndarray | None = None  # (rows,) float64
    offset: np.ndarray | None = None  # (rows,) float64; margins already include it
    query_starts: np.ndarray | None = None  # (queries + 1,) int64, from 0 to rows; queries are whole
