"""What an exported model expects of its input, and what its output means: all that XGBoost's format cannot say."""

from typing import Any

import numpy as np

from extboost.ingestion.columns import column_number
from extboost.losses.robust import Quantile
from extboost.model.feature import Feature
from extboost.model.model import Model
from extboost.model.tree import LEAF

FORMAT = "extboost-xgboost-mapping"
VERSION = 1


def width_of(model: Model) -> int:
    return (model.sparse_width or 0) + len(model.input_names)


def positions_of(model: Model) -> list[int]:
    """Each feature's column in the exported model. A sparse source's columns keep their numbers, so they come first."""
    named = {name: position for position, name in enumerate(model.input_names, model.sparse_width or 0)}
    return [named[each.name] if each.sparse_column is None else each.sparse_column for each in model.features]


def names_of(model: Model) -> list[str]:
    """The names that XGBoost is to check, or none if the columns were numbered or it could not take their names."""
    names = model.input_names
    is_numbered = model.sparse_width is not None or all(column_number(name) is not None for name in names)
    is_refused = any(mark in "[]<" or mark < " " for name in names for mark in name)
    return [] if is_numbered or is_refused else list(names)


def rare_name(feature: Feature) -> str | None:
    """The category that stands for all that are not listed; None if those are missing."""
    if not (feature.vocabulary and feature.vocabulary.has_rare):
        return None
    name = "(other)"
    while name in feature.vocabulary.values:
        name = f"({name})"
    return name


def categories_of(feature: Feature) -> list[str]:
    """By code."""
    rare = rare_name(feature)
    return [*(feature.vocabulary.values if feature.vocabulary else ()), *([rare] if rare else [])]


def dense_only(model: Model) -> list[str]:
    """The columns in which 0 and missing part ways. XGBoost takes an absent sparse entry as missing, and we as 0."""
    parts = np.array([bool(feature.vocabulary) for feature in model.features], bool)
    for tree in () if model.zero_as_missing else model.trees:
        parts[tree.feature[(tree.feature != LEAF) & ((tree.threshold > 0) != tree.missing_left)]] = True
    return [feature.name for feature, is_parted in zip(model.features, parts, strict=True) if is_parted]


def mapping_of(model: Model) -> dict[str, Any]:
    """The document that goes beside an exported model. docs/from-xgboost.md describes it."""
    used, objective = {feature.name: feature for feature in model.features}, model.task.objective
    return {
        "format": FORMAT,
        "version": VERSION,
        "sparse_width": model.sparse_width,
        "columns": [_column(name, used.get(name)) for name in model.input_names],
        "named": bool(names_of(model)),
        "zero_as_missing": model.zero_as_missing,
        "dense_only": dense_only(model),
        "reading": model.reading,
        "offset": model.roles.get("offset"),
        "exposure": model.roles.get("exposure"),
        "classes": model.task.classes,
        "quantiles": objective.levels if isinstance(objective, Quantile) else None,
    }


def _column(name: str, feature: Feature | None) -> dict[str, Any]:
    if feature is None:
        return {"name": name, "kind": "unused"}
    coding = {"categories": categories_of(feature), "other": rare_name(feature)} if feature.vocabulary else {}
    return {"name": name, "kind": feature.kind.value, **coding}
