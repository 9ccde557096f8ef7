"""The rows that a training reads: views of the user's stores, and of scratch ones for all that comes as a source."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np

from extboost.boosting.site import Site
from extboost.errors import UsageError
from extboost.options.base import flag
from extboost.options.ingest import MOST_BINS, ROLES, SETTLED_AT_INGEST, StoreOptions
from extboost.options.reading import MEANINGS
from extboost.options.training import BoostOptions, TrainOptions
from extboost.selection.selection import Selection, alike, dividing_columns, select
from extboost.store.store import Store, given_store
from extboost.store.view import View

_CHOICES: dict[str, Any] = {**dict.fromkeys([*ROLES, "where"]), "features": (), "drop": ()}


def training_rows(data: Any, options: BoostOptions, site: Site) -> Selection:
    valid, left_out = list(_given_sets(options.valid).values()) if isinstance(options, TrainOptions) else [], 0
    _refuse_second_reading([data, *valid])
    if isinstance(data, Store):
        _refuse_ingest_options(data, options, reads_files=not all(isinstance(each, Store) for each in valid))
        store = site.opened(data)
    else:
        finer = options.max_bin == StoreOptions.max_bin and not _is_fine_enough(options.max_bin, options)
        binning = dataclasses.replace(options, max_bin=_bins_to_advise(options)) if finer else options
        store = site.ingested(data, binning, keep=dividing_columns(options))
        options = dataclasses.replace(options, **_CHOICES)  # the store has made them
        left_out = store.contents.census.rows_filtered + store.contents.census.rows_left_out
    selection = select(store, options, site.workspace(store))
    _refuse_coarse_bins(selection.training, options)
    return dataclasses.replace(selection, rows_left_out=left_out + selection.rows_left_out)


def _refuse_second_reading(sources: list[Any]) -> None:
    items = [item for source in sources for item in (source if isinstance(source, list) else [source])]
    iterators = [id(item) for item in items if isinstance(item, Iterator)]
    piped = sum(isinstance(item, str) and item == "-" for item in items)
    if piped > 1 or len(set(iterators)) < len(iterators):
        raise UsageError(
            f"{'Standard input' if piped > 1 else 'An iterator'} is given twice, and would be already read the second "
            "time. Give --valid its own data: a file, or a function that returns a new iterator."
        )


def _refuse_ingest_options(store: Store, options: BoostOptions, *, reads_files: bool) -> None:
    for name in (*SETTLED_AT_INGEST, *(() if reads_files else MEANINGS)):
        value, remembered = getattr(options, name), store.coding.reading.get(name)
        if value not in (
            getattr(StoreOptions, name),
            tuple(remembered) if isinstance(remembered, list) else remembered,
        ):
            raise UsageError(f"{flag(name)} is settled when a store is made. Leave it out here, and give it to ingest.")


def _is_fine_enough(max_bin: int | str, options: BoostOptions) -> bool:
    """Approx wants two bins or more between candidates, so that it has cuts to choose from."""
    if isinstance(max_bin, str) or options.tree_method == "hist":
        return True
    return options.tree_method == "approx" and max_bin * options.sketch_eps >= 2


def _bins_to_advise(options: BoostOptions) -> int | Literal["all"]:
    bins = math.ceil(4 / options.sketch_eps)
    return bins if options.tree_method == "approx" and bins <= MOST_BINS else "all"


def _refuse_coarse_bins(store: View, options: BoostOptions) -> None:
    if options.tree_method == "hist":
        return
    max_bin, bins = store.coding.max_bin, store.bins
    method = "--tree-method exact" if options.tree_method == "exact" else f"--sketch-eps {options.sketch_eps:g}"
    remedy = f"Ingest all the data with --max-bin {_bins_to_advise(options)}."
    if options.tree_method == "exact" and store.store.contents.census.last_append:
        raise UsageError(f"{method} needs a bin for every value, which appended rows may lack. {remedy}")
    if not _is_fine_enough(max_bin, options):
        for feature in np.flatnonzero(bins.code_counts == max_bin).tolist():
            if feature not in bins.vocabularies:
                raise UsageError(f"{bins.name(feature)!r} is in {max_bin} bins, too few for {method}. {remedy}")


def validation_rows(selection: Selection, options: TrainOptions, site: Site) -> dict[str, View]:
    """Each validation set, by name, binned and filtered as the training rows were."""
    training, sets = selection.training, _named_sets(options)
    where = training.picks.where if training.picks else ()
    views = {}
    for name, data in sets.items():
        if isinstance(data, Store):
            store = site.opened(data)
        else:
            reading = dataclasses.replace(options, where=None)  # the view has the whole filter
            store = site.ingested(data, reading, training.reference, training.shards)
        if store.shards == training.shards:
            store.paces = training.paces  # the same disks, and so the same allowance
        if isinstance(data, Store):
            views[name] = alike(store, training, where, site.workspace(store))
        else:
            views[name] = View(store)
    return _adding(views, "held-out", selection.held_out) if selection.held_out else views


def _named_sets(options: TrainOptions) -> Mapping[str, Any]:
    sets = _given_sets(options.valid)
    return _adding(sets, "shards", given_store(options.valid_shards, options)) if options.valid_shards else sets


def _given_sets(valid: Any) -> Mapping[str, Any]:
    if isinstance(valid, Mapping) and not any(map(_is_column, valid.values())):
        return valid
    return {} if valid is None else {"valid": valid}


def _adding(sets: Mapping[str, Any], name: str, data: Any) -> dict[str, Any]:
    """A set that is alone is called `valid`."""
    if name in sets:
        raise UsageError(f"--valid: the name {name!r} is taken by another validation set. Choose another.")
    return {**sets, name if sets else "valid": data}


def _is_column(value: Any) -> bool:
    """A dict is either named sets or one set's columns."""
    if isinstance(value, list):
        return all(item is None or isinstance(item, int | float) for item in value)
    return getattr(value, "ndim", None) == 1
