"""What a training is asked to do, checked against its store before any memory is spent."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from extboost.boosting import continuing
from extboost.boosting.recipe import parameters_of, recipe_of
from extboost.boosting.validation import metrics_with
from extboost.losses.task import choose_task
from extboost.model.model import Model
from extboost.options.training import BoostOptions
from extboost.store.view import View
from extboost.trees.bin_map import BinMap
from extboost.trees.constraints import Constraints


class Job[Options: BoostOptions]:
    def __init__(self, store: View, options: Options, initial: Model | None) -> None:
        self.store, self.options, self.initial = store, options, initial
        self.task = choose_task(store.label, store.roles, options)
        self.metrics, self.outputs = metrics_with(options, self.task), self.task.objective.outputs
        self.constraints = Constraints.of(options, store.bins, store.sparse_width)
        self.initial_trees = continuing.trees_for(store, self.task, initial) if initial else []
        self.last_round = len(self.initial_trees) // self.outputs + options.rounds
        self.parameters = parameters_of(options) | self.constraints.by_name(store.bins)

    def repeated(self, options: BoostOptions) -> Job:
        """The same job from its start, under options that differ only in the rounds and the scoring."""
        again: Job = copy.copy(self)
        again.options, again.last_round = options, options.rounds
        return again

    @cached_property
    def bin_map(self) -> BinMap:
        store, exact = self.store, self.options.tree_method == "exact"
        return BinMap.of(store.bins, store.layout, store.missing_counts, self.constraints.monotone, exact=exact)

    def recipe(self, valid: Mapping[str, View]) -> dict[str, Any]:
        settled = {
            "objective": self.task.objective.name,
            "positive_label": self.task.classes and self.task.classes[-1],
            "metric": [metric.name for metric in self.metrics],
        }
        return recipe_of(self.options, self.parameters | settled, self.store, valid, self.initial)
