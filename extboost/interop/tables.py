"""scikit-learn's `X`, `y` and other arrays as one source."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.memory import TablePart, is_table
from extboost.sources.open import is_dask_frame
from extboost.sources.source import Listed, Source


def is_array(data: Any) -> bool:
    """Whether this is an `X` as scikit-learn knows it, and not a store, a path or a run of batches."""
    if isinstance(data, list | tuple):
        return not any(isinstance(first, str | os.PathLike) or is_table(first) for first in data[:1])
    if is_dask_frame(data):
        return False
    return hasattr(type(data), "__array__") or hasattr(type(data), "tocsr")


def is_frame(data: Any) -> bool:
    return is_array(data) and is_table(data) and hasattr(type(data), "columns")


def renamed(features: Any, names: Iterable[str] | None) -> Any:
    """The columns in order under `names`, or numbered if there are none: scikit-learn goes by position."""
    if not is_frame(features):
        return features if names is None or hasattr(features, "tocsr") else dict(zip(names, features.T, strict=True))
    own = list(features.column_names if hasattr(type(features), "column_names") else features.columns)
    wanted = [f"f{index}" for index in range(len(own))] if names is None else list(names)
    return features if own == wanted else {new: features[old] for new, old in zip(wanted, own, strict=True)}


def source_of(features: Any, roles: Mapping[str, np.ndarray], reading: Reading, name: str = "X") -> Source:
    """The features, with a column for each of `roles`: label, weight or group."""
    return Source(name, Listed([partial(_Annotated, features, roles, reading, name)]))


def feature_names(source: Source) -> list[str]:
    """The names of the columns that `source_of` was given as features."""
    roles = (source.default_label, source.default_weight, source.default_group)
    return [name for name in source.names if name not in roles]


class _Annotated(TablePart):
    """Unlike an (X, y, weights) tuple, it takes query ids, and leaves X free to have a column named `weight`."""

    def __init__(self, features: Any, roles: Mapping[str, np.ndarray], reading: Reading, name: str) -> None:
        super().__init__(features, name, reading)
        names = {role: role for role in roles}
        for role, values in roles.items():
            if values.shape != (self.rows,):
                raise DataError(f"{name} has {self.rows:,} rows, but the {role} has shape {values.shape}.")
            while names[role] in self.names:
                names[role] += "_"
            self._columns[names[role]] = values
        self.roles = names
        del self.positions  # cached for the features alone
        self.set_names([*self.names, *names.values()])
