"""One round of boosting after another, each as a few scans."""

import dataclasses
from collections.abc import Callable

import numpy as np

from extboost.boosting import fixed_point
from extboost.boosting.plan import Begin, Build, Finish, Measure, Plan, Reduction
from extboost.boosting.scan import Scan
from extboost.losses.objective import Objective
from extboost.losses.targets import Targets
from extboost.options.training import TrainOptions
from extboost.trees.bin_map import BinMap
from extboost.trees.forest import Forest
from extboost.trees.grower import Grower


class Booster:
    """A round takes at most `max_depth` passes, since its first also adds the round before to the margins."""

    def __init__(self, scan: Scan, objective: Objective, bin_map: BinMap, options: TrainOptions) -> None:
        self._scan, self._objective, self._bin_map, self._options = scan, objective, bin_map, options
        self._grower = Grower(bin_map, scan.pool, scan.team, options)
        self._words = np.arange(len(bin_map.lane_bits))
        self.intercept = objective.intercept(self._label_total)
        self._owed = Plan(intercept=self.intercept)  # what the margins still lack
        self._magnitudes: np.ndarray | None = None
        self._begun = False

    def next_round(self) -> Finish:
        objective, options = self._objective, self._options
        if objective.needs_preparing:
            objective.prepare(self._margin_total)
        if self._magnitudes is None:
            self._magnitudes = self._settle(begin=Begin(np.ones((objective.outputs, 2)))).magnitudes
        step = objective.default_max_delta_step if options.max_delta_step is None else options.max_delta_step
        forest = Forest(self._bin_map, objective.outputs, step)
        self._begun = False
        self._grower.grow(forest, self._fill)
        finish = Finish(forest, forest.nodes["weight"][: forest.count] * options.eta)
        self._owed = Plan(finish=finish)
        return finish

    def _fill(self, forest: Forest, nodes: np.ndarray) -> None:
        build = Build(forest, nodes, self._words)
        totals = (self._scan.run(Plan(build=build)) if self._begun else self._begin(build)).totals
        if nodes[0] < forest.outputs:
            forest.nodes["gradient"][nodes], forest.nodes["hessian"][nodes] = totals[nodes].T

    def _begin(self, build: Build) -> Reduction:
        assert self._magnitudes is not None
        scales = fixed_point.scales_for(self._magnitudes)
        reduction = self._settle(begin=Begin(scales), build=build)
        self._magnitudes = reduction.magnitudes
        if not fixed_point.suits(scales, self._magnitudes):
            scales = fixed_point.scales_for(self._magnitudes)
            reduction = self._settle(begin=Begin(scales), build=build)
        build.forest.units, self._begun = 1 / scales, True
        return reduction

    def _settle(self, **steps: object) -> Reduction:
        """Bring the margins up to date, and take further `steps` in the same scan."""
        plan, self._owed = dataclasses.replace(self._owed, **steps), Plan()  # type: ignore[arg-type]
        return self._scan.run(plan)

    def _label_total(self, function: Callable[[Targets], np.ndarray]) -> np.ndarray:
        return self._scan.run(Plan(measures=[lambda targets, _: function(targets)], labels_only=True)).measures[0]

    def _margin_total(self, function: Measure) -> np.ndarray:
        return self._settle(measures=[function]).measures[0]
