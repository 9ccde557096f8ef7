"""The stores that a training reads: the user's, and scratch ones for everything that comes as a source."""

import dataclasses
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from extboost.errors import UsageError
from extboost.ingestion.scratch import scratch_store
from extboost.options.base import flag
from extboost.options.ingest import StoreOptions
from extboost.options.reading import Reading
from extboost.options.resources import Resources
from extboost.options.training import TrainOptions
from extboost.runtime.budget import Budget
from extboost.store.store import Store


def training_store(data: Any, options: TrainOptions, budget: Budget, held: ExitStack) -> Store:
    if not isinstance(data, Store):
        return held.enter_context(scratch_store(data, options, budget))
    # Reading options still apply to validation files.
    usable = {field.name for kind in (Reading, Resources) for field in dataclasses.fields(kind)}
    for field in dataclasses.fields(StoreOptions):
        if field.name not in usable and getattr(options, field.name) not in (field.default, data.roles.get(field.name)):
            raise UsageError(
                f"{flag(field.name)} is settled when a store is made. Leave it out here, and give it to ingest."
            )
    return data


def validation_stores(store: Store, options: TrainOptions, budget: Budget, held: ExitStack) -> dict[str, Store]:
    """Each validation set, by name, binned as the training rows were."""
    stores = {}
    for name, data in _named_sets(options.valid).items():
        if isinstance(data, Store) and data is not store:
            raise UsageError("Another store has its own cuts, and cannot be validated on. Pass its source as `valid`.")
        binned = (
            data if data is store else held.enter_context(scratch_store(data, options, budget, store, store.shards))
        )
        stores[name] = binned
    return stores


def _named_sets(valid: Any) -> Mapping[str, Any]:
    if valid is None:
        return {}
    if isinstance(valid, Mapping) and not any(map(_is_column, valid.values())):
        return valid
    return {"valid": valid}


def _is_column(value: Any) -> bool:
    """A dict is either named sets or one set's columns."""
    if isinstance(value, list):
        return all(item is None or isinstance(item, int | float) for item in value)
    return getattr(value, "ndim", None) == 1
