"""Starting from an earlier model."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from extboost.boosting.plan import Finish, Start
from extboost.losses.classification import Logistic
from extboost.losses.custom import Custom
from extboost.losses.task import Task
from extboost.model.model import Model, given_model
from extboost.model.tree import Tree
from extboost.options.base import flag
from extboost.options.losses import LossOptions
from extboost.options.training import TrainOptions
from extboost.store.store import Store
from extboost.store.view import View
from extboost.trees.bin_map import BinMap
from extboost.trees.replay import cannot_continue, forests_of, with_store_features


def initial_model(options: TrainOptions) -> Model | None:
    return None if options.init_model is None else given_model(options.init_model)


def continued(model: Model, data: Any, options: TrainOptions) -> TrainOptions:
    """The options, with what the model was trained by where they say nothing else."""
    options = _with_loss_of(model, options)
    if not isinstance(data, Store):
        return options.following(model.reading)
    if model.task.label_name not in data.coding.kept_pages or options.label is not None:
        return options
    roles = {role: model.roles.get(role, "") for role in ("label", "weight", "offset", "exposure")}
    unsaid: dict[str, Any] = {role: name for role, name in roles.items() if getattr(options, role) is None}
    return dataclasses.replace(options, **unsaid)


def _with_loss_of(model: Model, options: TrainOptions) -> TrainOptions:
    objective, classes = model.task.objective, model.task.classes
    inherited = {name: getattr(objective.options, name) for name in objective.own_options}
    if not isinstance(objective, Custom):
        inherited["objective"] = objective.name
    if classes and isinstance(objective, Logistic):
        inherited["positive_label"] = classes[1]
    unsaid = {name: value for name, value in inherited.items() if getattr(options, name) == getattr(LossOptions, name)}
    return dataclasses.replace(options, **unsaid)


def trees_for(store: View, task: Task, model: Model) -> list[Tree]:
    """The model's trees in the store's terms, if they mean there what they meant before."""
    old, new = model.task.objective, task.objective
    if (old.name, old.outputs) != (new.name, new.outputs):
        raise cannot_continue(f"it has {old.outputs} outputs of {old.name}, not {new.outputs} of {new.name}")
    if model.task.classes != task.classes:
        raise cannot_continue(f"its classes are {model.task.classes}, not {task.classes}")
    if model.zero_as_missing != store.bins.zero_as_missing:
        raise cannot_continue("it differs from the data in --zero-as-missing")
    for role in ("offset", "exposure"):
        if model.roles.get(role) != store.roles.get(role):
            raise cannot_continue(f"it differs from the data in {flag(role)}")
    return with_store_features(model, store.bins)


def finishes_of(trees: list[Tree], outputs: int, store: View, bin_map: BinMap) -> Iterator[Finish]:
    return (Finish(*each, Start.ROOTS) for each in forests_of(trees, outputs, store.bins, bin_map))
