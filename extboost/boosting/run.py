"""One model in the making: its scans, its booster, its validation and its trees."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from extboost.boosting.allotment import MODEL_SHARE
from extboost.boosting.booster import Booster
from extboost.boosting.continuing import finishes_of
from extboost.boosting.job import Job
from extboost.boosting.plan import Finish
from extboost.boosting.rounds import boost
from extboost.boosting.sampled_booster import SampledBooster
from extboost.boosting.scans import Scans
from extboost.boosting.standing import Standing
from extboost.boosting.validation import Validation
from extboost.losses.objective import Objective
from extboost.model.model import Model
from extboost.model.tree import Tree
from extboost.runtime.budget import Budget
from extboost.runtime.progress import log
from extboost.store.remote import DealtStore
from extboost.store.view import View
from extboost.trees.export import with_own_features
lazy from extboost.boosting.remote.scans import remote_scans


def booster_for(job: Job, objective: Objective, scans: Scans) -> Booster:
    settings = (objective, job.bin_map, job.constraints, job.options, job.initial.intercept if job.initial else None)
    if job.options.draws_by_gradient:
        return SampledBooster(scans.training, scans.sample, *settings)
    return Booster(scans.training, *settings)


class Run:
    def __init__(
        self, job: Job, valid: Mapping[str, View], resumed: Standing | None, budget: Budget, held: ExitStack
    ) -> None:
        self._job, self._budget, options, objective = job, budget, job.options, job.task.objective
        views, store = [job.store, *valid.values()], job.store.store
        if isinstance(store, DealtStore):
            self.scans = scans = remote_scans(store.crew, views, job, budget, held)
        else:
            self.scans = scans = Scans.of(views, job.task, job.bin_map, options, budget, held)
        self._booster = booster_for(job, objective, scans)
        objective.centre = float(self._booster.intercept[0])
        named = dict(zip(valid, scans.validation, strict=True))
        self._validation = Validation(named, job.metrics, self._booster.intercept, options.stop_metric)
        self._start = self._resume(resumed) if resumed else self._begin()

    def _finishes(self, trees: list[Tree]) -> Iterator[Finish]:
        return finishes_of(trees, self._job.outputs, self._job.store, self._job.bin_map)

    def _begin(self) -> Standing:
        trees, validation = list(self._job.initial_trees), self._validation
        if rounds := len(trees) // self._job.outputs:
            self._booster.replay(self._finishes(trees), rounds)
            for finish in self._finishes(trees if validation.history else []):
                validation.score(finish, is_first_choice=True)  # the initial model is never cut short
        return Standing(rounds, trees, validation.history, validation.best_round, self._job.options.eta, None)

    def _resume(self, standing: Standing) -> Standing:
        drawn = (next(self._finishes(standing.drawn.trees)), standing.drawn.scale) if standing.drawn else None
        self._booster.replay(self._finishes(standing.trees), standing.rounds, drawn)
        self._validation.resume(self._finishes(standing.trees), standing)
        return standing

    def rounds(self) -> Generator[Standing]:
        job, grown = self._job, 0
        for standing in boost(
            self._booster, self._validation, job.store.bins, job.options, self._start, job.last_round
        ):
            yield standing
            latest = sum(tree.nbytes for tree in standing.trees[-job.outputs :])
            grown, to_come = grown + latest, job.last_round - standing.rounds
            # How large trees grow is not known beforehand, so this is the one refusal that comes late.
            if to_come and grown + latest > self.scans.model_bytes and self._budget.spare() < latest:
                needed = grown + MODEL_SHARE * latest * to_come
                self._budget.require(needed, f"A model of {job.last_round:,} rounds of trees this large")

    @property
    def rounds_run(self) -> int:
        return len(self._start.trees) // self._job.outputs - self._start.rounds

    def model(self, summary: dict[str, Any]) -> Model:
        job, store, validation, trees = self._job, self._job.store, self._validation, self._start.trees
        if job.options.early_stopping_rounds and validation.best_round is not None:
            trees = trees[: (validation.best_round + 1) * job.outputs]
        trees, features = with_own_features(trees, store.bins)
        if not features:
            log.warning(
                "No tree has a split, so every prediction is the same. If the labels or weights are tiny, scale them "
                "up: a split needs a gain over 1e-6, and a hessian of --min-child-weight on each side."
            )
        return Model(
            task=job.task,
            intercept=self._booster.intercept,
            features=features,
            trees=trees,
            input_names=tuple(field.name for field in store.bins.fields),
            sparse_width=store.sparse_width,
            width=store.coding.width,
            reading=store.coding.reading,
            roles=store.roles,
            zero_as_missing=store.bins.zero_as_missing,
            parameters=job.parameters,
            history=validation.history,
            best_round=validation.best_round,
            best_score=validation.best_score,
            summary=summary,
        )
