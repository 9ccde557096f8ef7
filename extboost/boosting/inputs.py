"""The stores that a training reads: the user's, and scratch ones for everything that comes as a source."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any, Literal

import numpy as np

from extboost.errors import UsageError
from extboost.ingestion.scratch import scratch_store
from extboost.options.base import flag
from extboost.options.ingest import MOST_BINS, StoreOptions
from extboost.options.reading import Reading
from extboost.options.resources import Resources
from extboost.options.training import TrainOptions
from extboost.runtime.budget import Budget
from extboost.store.store import Store


def training_store(data: Any, options: TrainOptions, budget: Budget, held: ExitStack) -> Store:
    _refuse_second_reading([data, *_named_sets(options.valid).values()])
    if not isinstance(data, Store):
        finer = options.max_bin == StoreOptions.max_bin and not _is_fine_enough(options.max_bin, options)
        binning = dataclasses.replace(options, max_bin=_bins_to_advise(options)) if finer else options
        store = held.enter_context(scratch_store(data, binning, budget))
    else:
        _refuse_ingest_options(data, options)
        store = data
    _refuse_coarse_bins(store, options)
    return store.limited(options.max_read_rate).held_open(held)


def _refuse_second_reading(sources: list[Any]) -> None:
    items = [item for source in sources for item in (source if isinstance(source, list) else [source])]
    iterators = [id(item) for item in items if isinstance(item, Iterator)]
    piped = sum(isinstance(item, str) and item == "-" for item in items)
    if piped > 1 or len(set(iterators)) < len(iterators):
        raise UsageError(
            f"{'Standard input' if piped > 1 else 'An iterator'} is given twice, and would be already read the second "
            "time. Give --valid its own data: a file, or a function that returns a new iterator."
        )


def _refuse_ingest_options(data: Store, options: TrainOptions) -> None:
    # Reading options still apply to validation files.
    usable = {field.name for kind in (Reading, Resources) for field in dataclasses.fields(kind)} | {"max_read_rate"}
    for field in dataclasses.fields(StoreOptions):
        if field.name not in usable and getattr(options, field.name) not in (field.default, data.roles.get(field.name)):
            raise UsageError(
                f"{flag(field.name)} is settled when a store is made. Leave it out here, and give it to ingest."
            )


def _is_fine_enough(max_bin: int | str, options: TrainOptions) -> bool:
    """Approx wants two bins or more between candidates, so that it has cuts to choose from."""
    if isinstance(max_bin, str) or options.tree_method == "hist":
        return True
    return options.tree_method == "approx" and max_bin * options.sketch_eps >= 2


def _bins_to_advise(options: TrainOptions) -> int | Literal["all"]:
    bins = math.ceil(4 / options.sketch_eps)
    return bins if options.tree_method == "approx" and bins <= MOST_BINS else "all"


def _refuse_coarse_bins(store: Store, options: TrainOptions) -> None:
    if options.tree_method == "hist":
        return
    max_bin, bins = store.contents.coding.max_bin, store.bins
    method = "--tree-method exact" if options.tree_method == "exact" else f"--sketch-eps {options.sketch_eps:g}"
    remedy = f"Ingest all the data with --max-bin {_bins_to_advise(options)}."
    if options.tree_method == "exact" and store.contents.census.last_append:
        raise UsageError(f"{method} needs a bin for every value, which appended rows may lack. {remedy}")
    if not _is_fine_enough(max_bin, options):
        for feature in np.flatnonzero(bins.code_counts == max_bin).tolist():
            if feature not in bins.vocabularies:
                raise UsageError(f"{bins.name(feature)!r} is in {max_bin} bins, too few for {method}. {remedy}")


def validation_stores(store: Store, options: TrainOptions, budget: Budget, held: ExitStack) -> dict[str, Store]:
    """Each validation set, by name, binned as the training rows were."""
    stores = {}
    for name, data in _named_sets(options.valid).items():
        if isinstance(data, Store) and data.contents is not store.contents:
            raise UsageError("Another store has its own cuts, and cannot be validated on. Pass its source as `valid`.")
        if isinstance(data, Store):
            stores[name] = store
            continue
        stores[name] = binned = held.enter_context(scratch_store(data, options, budget, store, store.shards))
        if binned.shards == store.shards:
            binned.paces = store.paces  # the same disks, and so the same allowance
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
