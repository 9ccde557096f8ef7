"""What the trainer asks of one scan over all rows, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

import numpy as np

from extboost.boosting.fixed_point import Magnitudes, Scale
from extboost.losses.targets import Targets
from extboost.runtime.team import Team
from extboost.store.view import View
from extboost.trees.bin_map import BinMap
from extboost.trees.forest import Forest
from extboost.trees.pool import HistogramPool

REPLAYED_A_PASS = 16  # earlier rounds, whose forests are all held at once
Measure = Callable[[Targets, np.ndarray], np.ndarray]  # of a block's targets and margins; additive


class Start(Enum):
    """From where rows find their leaves."""

    PLACES = auto()  # where growing the forest left them
    ROOTS = auto()  # for rows that took no part in growing it
    LEAVES = auto()  # as `Refit` noted them


@dataclass(frozen=True)
class Finish:
    """Route the rows to the leaves of a grown forest, and add its values to their margins."""

    forest: Forest
    values: np.ndarray  # (nodes,) float64
    start: Start = Start.PLACES


@dataclass(frozen=True)
class Begin:
    """Compute the gradients, and put every row in the roots of a new forest."""

    scale: Scale
    subsample: float = 1.0
    keys: Sequence[np.uint64] = ()  # of each tree's draws
    dither: int = 0  # a seed for rounding short gradients


@dataclass(frozen=True)
class Refit:
    """Note each row's leaf in a forest that was grown on a sample, and sum the gradients by leaf."""

    forest: Forest


@dataclass(frozen=True)
class Draw:
    """Sample rows by the size of their gradients, as the roots of a new forest."""

    scale: Scale
    share: float
    key: np.uint64
    provisional: np.ndarray | None  # (nodes,) values of the noted leaves, which the margins do not have yet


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
    """Each block takes the steps that are present, in this order. Measures, a refit and a build need separate scans."""

    intercept: np.ndarray | None = None  # start the margins from it and the offsets
    index: BinMap | None = None  # list the sparse entries by row, as bins of this map
    finishes: Sequence[Finish] = ()
    measures: Sequence[Measure] = ()
    derives_long_queries: bool = False  # whose gradients need several blocks, and so a scan before their use
    refit: Refit | None = None
    draw: Draw | None = None
    begin: Begin | None = None
    build: Build | None = None
    place: Place | None = None
    labels_only: bool = False  # the measures ignore margins, which need not exist yet


@dataclass(frozen=True)
class Reduction:
    """Sums over all blocks. Those of floats are added in block order, so that they never depend on timing."""

    measures: list[np.ndarray]  # after Refit: the (nodes, 2) sums of the leaves
    magnitudes: Magnitudes | None  # after Begin or Draw
    totals: np.ndarray  # (nodes, 2) int64, after Build
    block_magnitudes: np.ndarray | None = None  # (blocks, outputs, 2): what `magnitudes.sums` is the sum of


@dataclass(frozen=True)
class Costs:
    """Of a scan's passes so far."""

    passes: int  # over the features
    bytes_read: int
    waited: float  # seconds that an average thread spent waiting for the disks
    resident_bytes: int
    all_bytes: int


class Scanning(Protocol):
    """The seam: all that the trainer knows of the rows, whether they are here or on a cluster."""

    view: View
    pool: HistogramPool  # where a build leaves its histograms
    team: Team
    sample: Any  # where drawn rows go, with whether it `overflowed`; without one they stay in place

    def run(self, plan: Plan) -> Reduction: ...

    def costs(self) -> Costs: ...
