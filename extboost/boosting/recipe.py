"""All that a model depends on, as plain values: its options, and a digest of its data."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import xxhash

from extboost.model.checksum import checksum_of
from extboost.model.model import Model
from extboost.options.losses import LossOptions
from extboost.options.training import BoostOptions, TreeOptions
from extboost.store.view import View

DATA, VALIDATION_DATA = "data", "valid"


def parameters_of(options: BoostOptions) -> dict[str, Any]:
    """The options that shaped the trees. Budgets, threads and paths stay out, so that the file never varies."""
    names = [*(field.name for field in dataclasses.fields(TreeOptions)), "max_delta_step"]
    return {name: _plain(getattr(options, name)) for name in names}


def recipe_of(
    options: BoostOptions, settled: Mapping[str, Any], store: View, valid: Mapping[str, View], initial: Model | None
) -> dict[str, Any]:
    """`settled` has the one spelling of options that have several. The rounds are left out: more may be asked for."""
    names = [*(field.name for field in dataclasses.fields(LossOptions)), "early_stopping_rounds", "stop_metric"]
    recipe = {
        DATA: _digest(store),
        VALIDATION_DATA: [[name, _digest(each)] for name, each in valid.items()],
        "init_model": initial and checksum_of({"intercept": initial.intercept.tolist()}, initial.trees),
        **{name: _plain(getattr(options, name)) for name in names},
        **settled,
    }
    return json.loads(json.dumps(recipe))


def _digest(store: View) -> str:
    """The same for the same rows and bins, whatever their folders and compression."""
    labels = [store.label.values, sorted(store.roles.items())]
    digest = xxhash.xxh3_64(json.dumps([store.coding.digest, labels]).encode())
    digest.update(store.store.contents.table.digests[store.blocks])
    if store.picks:
        digest.update(store.picks.checksums)
    return digest.hexdigest()


def _plain(value: Any) -> Any:
    """One spelling for 1, 1.0 and NumPy's kinds of each, so that the command line and Python write the same bytes."""
    if callable(value):
        return getattr(value, "__qualname__", type(value).__qualname__)
    if isinstance(value, Sequence) and not isinstance(value, str):
        return list(map(_plain, value))
    if not isinstance(value, Real):
        return value
    return int(float(value)) if float(value).is_integer() else float(value)
