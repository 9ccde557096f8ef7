"""Boosting with gradient-based sampling: one pass over all rows for each round."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from extboost.binning.bins import Bins
from extboost.boosting.booster import Booster
from extboost.boosting.fixed_point import Magnitudes, Scale, refuse_overflow
from extboost.boosting.plan import Build, Draw, Finish, Plan, Reduction, Refit, Scanning, Start
from extboost.boosting.standing import Drawn
from extboost.runtime.progress import log
from extboost.trees.draws import Purpose, key_of
from extboost.trees.export import trees_of
from extboost.trees.forest import Forest


class SampledBooster(Booster):
    """A forest grows on the sample. One pass then fits its leaves to all rows and draws the next sample.

    That draw cannot wait for the fitted leaves, so it uses the *provisional* ones that the sample gave.
    """

    def __init__(self, scan: Scanning, sample_scan: Scanning | None, *settings: Any) -> None:
        """Without a `sample_scan` the drawn rows stay in place, and each level takes a pass. The model is the same."""
        super().__init__(scan, *settings)
        self._grown_on = sample_scan or scan
        self._scale: Scale | None = None  # of the sample, once there is one
        self._provisional = np.empty(0)
        if sample_scan:
            self._owed = dataclasses.replace(self._owed, index=None)

    def replay(self, finishes: Iterator[Finish], rounds: int, drawn: tuple[Finish, Scale] | None = None) -> None:
        """`drawn` is the last round with its provisional values, and the scale of the sample that those drew."""
        super().replay(finishes, rounds)
        if not drawn:
            self._settle()
            return
        (last,), self._owed, self._scale = self._owed.finishes, Plan(), drawn[1]
        self._magnitudes = self._drawing_scan(self._scale, drawn[0].values, last.forest, []).magnitudes
        self._owed = Plan(finishes=[dataclasses.replace(last, start=Start.LEAVES)])

    def drawn(self, bins: Bins) -> Drawn | None:
        assert self._scale is not None
        return Drawn(trees_of(self._owed.finishes[0].forest, bins, self._provisional), self._scale)

    def next_round(self, eta: float) -> Finish:
        self._prepare()
        if self._scale is None:
            self._draw(None)
        forest = self._grow()
        self._round += 1
        self._provisional = forest.values(eta)
        sums = self._draw(self._provisional, forest)
        refuse_overflow(sums)
        forest.refit(sums, self._grower.rules)
        finish = Finish(forest, forest.values(eta), Start.LEAVES)
        self._owed = Plan(finishes=[finish])
        return finish

    def _step(self, scale: Scale, provisional: np.ndarray | None) -> Draw:
        key = key_of(Purpose.ROWS, self._options.seed, self._round)
        return Draw(scale, float(self._options.subsample), key, provisional)

    def _first_magnitudes(self, scale: Scale) -> Magnitudes | None:
        return self._settle(draw=self._step(scale, None)).magnitudes

    def _draw(self, provisional: np.ndarray | None, refitted: Forest | None = None) -> np.ndarray:
        """Draw the sample of the next forest, and return the sums of the leaves of the `refitted` one."""
        sums: list[np.ndarray] = []
        self._scale, _ = self._with_suitable_scale(
            lambda scale: self._drawing_scan(scale, provisional, refitted, sums),
            self._scan.view.rows * self._options.subsample,
        )
        return sums[0] if sums else np.zeros((0, 2))

    def _drawing_scan(
        self, scale: Scale, provisional: np.ndarray | None, refitted: Forest | None, sums: list[np.ndarray]
    ) -> Reduction:
        """The first scan to be given `sums` also refits, and adds to them."""
        refit = Refit(refitted) if refitted and not sums else None
        reduction = self._settle(refit=refit, draw=self._step(scale, provisional))
        sums.extend(reduction.measures)
        if self._scan.sample and self._scan.sample.overflowed:
            log.info("The sampled rows have too many entries to be kept in memory, so each level takes a pass.")
            self._scan.sample, self._grown_on, self._owed = None, self._scan, Plan(index=self._bin_map)
            return self._drawing_scan(scale, provisional, refitted, sums)
        return reduction

    def _build(self, build: Build) -> Reduction:
        assert self._scale is not None
        build.forest.units = 1 / self._scale.factors
        return self._grown_on.run(Plan(build=build))
