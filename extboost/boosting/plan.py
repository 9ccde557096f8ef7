"""What the trainer asks of one scan over all rows, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from extboost.losses.targets import Targets
from extboost.trees.bin_map import BinMap
from extboost.trees.forest import Forest

Measure = Callable[[Targets, np.ndarray], np.ndarray]  # of a block's targets and margins; additive


@dataclass(frozen=True)
class Finish:
    """Route the rows to the leaves of a grown forest, and add its values to their margins."""

    forest: Forest
    values: np.ndarray  # (nodes,) float64
    from_roots: bool = False  # for rows that took no part in growing it


@dataclass(frozen=True)
class Begin:
    """Compute the gradients, and put every row in the roots of a new forest."""

    scales: np.ndarray  # (outputs, 2)
    subsample: float = 1.0
    keys: Sequence[np.uint64] = ()  # of each tree's draws


@dataclass(frozen=True)
class Build:
    """Route the rows as far as the forest has grown, and fill the histogram slots of `nodes`."""

    forest: Forest
    nodes: np.ndarray
    words: np.ndarray  # the word columns that the forest may split on


@dataclass(frozen=True)
class Place:
    """Route the rows as far as the forest has grown, and note each one's node and gradients."""

    forest: Forest
    placed: np.ndarray  # (outputs, all rows) PLACED_ROW


@dataclass(frozen=True)
class Plan:
    """Each block takes the steps that are present, in this order. Measures and a build need separate scans."""

    intercept: np.ndarray | None = None  # start the margins from it and the offsets
    index: BinMap | None = None  # list the sparse entries by row, as bins of this map
    finishes: Sequence[Finish] = ()
    measures: Sequence[Measure] = ()
    derives_long_queries: bool = False  # whose gradients need several blocks, and so a scan before `begin`
    begin: Begin | None = None
    build: Build | None = None
    place: Place | None = None
    labels_only: bool = False  # the measures ignore margins, which need not exist yet


@dataclass(frozen=True)
class Reduction:
    """Sums over all blocks. Those of floats are added in block order, so that they never depend on timing."""

    measures: list[np.ndarray]
    magnitudes: np.ndarray  # (outputs, 2) of the gradients and hessians, after Begin
    totals: np.ndarray  # (nodes, 2) int64, after Build
