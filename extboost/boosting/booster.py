"""One round of boosting after another, each as a few scans."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from extboost.binning.bins import Bins
from extboost.boosting.fixed_point import Magnitudes, Scale
from extboost.boosting.plan import REPLAYED_A_PASS, Begin, Build, Finish, Measure, Place, Plan, Reduction, Scanning
from extboost.boosting.standing import Drawn
from extboost.losses.objective import Objective
from extboost.losses.targets import Targets
from extboost.options.training import BoostOptions
from extboost.runtime.threads import map_ahead
from extboost.store.decoded import column_codes
from extboost.trees.bin_map import BinMap
from extboost.trees.constraints import Constraints
from extboost.trees.draws import Purpose, key_of
from extboost.trees.eligible import Eligible
from extboost.trees.exact import SortedColumn, Sweeper
from extboost.trees.forest import Forest
from extboost.trees.grower import Grower
from extboost.trees.records import PLACED_ROW


class Booster:
    """A round takes at most `max_depth` passes, since its first also adds the round before to the margins."""

    def __init__(
        self,
        scan: Scanning,
        objective: Objective,
        bin_map: BinMap,
        constraints: Constraints,
        options: BoostOptions,
        intercept: np.ndarray | None,
    ) -> None:
        self._scan, self._objective, self._bin_map, self._options = scan, objective, bin_map, options
        self._groups = constraints.groups
        self._grower = Grower(bin_map, scan.pool, scan.team, options, self._sweeper())
        self.intercept = objective.intercept(self._label_total) if intercept is None else intercept
        self._owed = Plan(intercept=self.intercept, index=bin_map)  # what the row state still lacks
        self._magnitudes: Magnitudes | None = None  # of the latest gradients, which the next ones are scaled by
        self._round, self._begun = 0, False

    def replay(self, finishes: Iterator[Finish], rounds: int, drawn: tuple[Finish, Scale] | None = None) -> None:
        """Rebuild, bit for bit, the row state that training had after these earlier rounds."""
        for some in itertools.batched(itertools.islice(finishes, rounds - 1), REPLAYED_A_PASS, strict=False):
            self._settle(finishes=some)
        self._prepare()
        self._owed, self._round = Plan(finishes=list(finishes)), rounds

    def drawn(self, bins: Bins) -> Drawn | None:
        """What `replay` needs beyond the trees."""
        return None

    def next_round(self, eta: float) -> Finish:
        self._prepare()
        forest = self._grow()
        finish = Finish(forest, forest.values(eta))
        self._owed, self._round, self._begun = Plan(finishes=[finish]), self._round + 1, False
        return finish

    def _prepare(self) -> None:
        if self._objective.needs_preparing:
            self._objective.prepare(self._margin_total)
        if self._magnitudes is None:
            self._magnitudes = self._first_magnitudes(Scale(np.ones((self._objective.outputs, 2))))

    def _first_magnitudes(self, scale: Scale) -> Magnitudes | None:
        return self._settle(begin=Begin(scale)).magnitudes

    def _grow(self) -> Forest:
        objective, options = self._objective, self._options
        forest = Forest(self._bin_map, objective.outputs, options.max_delta_step or 0.0)
        eligible = Eligible(forest, options, self._groups, self._round)
        self._grower.grow(forest, eligible, functools.partial(self._fill, forest, eligible.words))
        return forest

    def _fill(self, forest: Forest, words: np.ndarray, nodes: np.ndarray) -> None:
        totals = self._build(Build(forest, nodes, words)).totals
        if nodes[0] < forest.outputs:
            forest.nodes["gradient"][nodes], forest.nodes["hessian"][nodes] = totals[nodes].T

    def _build(self, build: Build) -> Reduction:
        if self._begun:
            return self._scan.run(Plan(build=build))
        seed, subsample = self._options.seed, float(self._options.subsample)
        keys = [key_of(Purpose.ROWS, seed, self._round, output) for output in range(build.forest.outputs)]
        dither = int(key_of(Purpose.ROUNDING, self._round))

        def begin(scale: Scale) -> Reduction:
            return self._settle(begin=Begin(scale, subsample, keys, dither), build=build)

        scale, reduction = self._with_suitable_scale(begin, self._scan.view.rows)
        build.forest.units, self._begun = 1 / scale.factors, True
        return reduction

    def _with_suitable_scale(self, scan: Callable[[Scale], Reduction], rows: float) -> tuple[Scale, Reduction]:
        while True:  # twice at most: the second time the magnitudes are known
            assert self._magnitudes is not None
            scale = Scale.of(self._magnitudes, rows)
            reduction = scan(scale)
            self._magnitudes = reduction.magnitudes
            if self._magnitudes and scale.suits(self._magnitudes):
                return scale, reduction

    def _settle(self, **steps: Any) -> Reduction:
        """Bring the margins up to date, and take further `steps` in the same scan."""
        plan, self._owed = dataclasses.replace(self._owed, **steps), Plan()
        return self._scan.run(plan)

    def _label_total(self, function: Callable[[Targets], np.ndarray]) -> np.ndarray:
        return self._scan.run(Plan(measures=[lambda targets, _: function(targets)], labels_only=True)).measures[0]

    def _margin_total(self, function: Measure) -> np.ndarray:
        return self.totals([function])[0]

    def totals(self, measures: Sequence[Measure]) -> list[np.ndarray]:
        """Each one's sum over the training blocks, with the latest round in their margins."""
        return self._settle(measures=measures).measures

    def _sweeper(self) -> Sweeper | None:
        store, swept = self._scan.view, np.flatnonzero(self._bin_map.features["is_swept"]).tolist()
        if not swept:
            return None
        placed = np.empty((self._objective.outputs, store.rows), PLACED_ROW)

        def sort(feature: int) -> SortedColumn:
            return SortedColumn.of(feature, column_codes(store, feature), store.bins.code_counts[feature] - 1)

        def place(forest: Forest) -> np.ndarray:
            self._scan.run(Plan(place=Place(forest, placed)))
            return placed

        return Sweeper(list(map_ahead(sort, swept, self._scan.team.size)), place, self._scan.team)
