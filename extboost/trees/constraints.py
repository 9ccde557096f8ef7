"""Monotone and interaction constraints: from the ways users write them to feature numbers."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from extboost.binning.bins import Bins
from extboost.errors import UsageError, suggestion
from extboost.options.training import TreeOptions

_MONOTONE, _INTERACTION = "--monotone-constraints", "--interaction-constraints"


@dataclass(frozen=True)
class Constraints:
    monotone: Mapping[int, int]  # by feature: 1 or -1
    groups: tuple[frozenset[int], ...]  # features that may share a path from root to leaf

    @classmethod
    def of(cls, options: TreeOptions, bins: Bins, sparse_width: int | None) -> Constraints:
        columns = _Columns(bins, sparse_width)
        monotone: dict[int, int] = {}
        for column, sign in _signs(options.monotone_constraints):
            feature = columns.feature(column, _MONOTONE)
            if feature is None:
                continue
            if sign and feature in bins.vocabularies:
                raise UsageError(f"{_MONOTONE}: {bins.name(feature)!r} holds categories, which have no order.")
            if monotone.setdefault(feature, sign) != sign:
                raise UsageError(f"{_MONOTONE} gives {bins.name(feature)!r} two directions.")
        groups = [
            [columns.feature(c, _INTERACTION) for c in group] for group in _groups(options.interaction_constraints)
        ]
        return cls(
            {feature: sign for feature, sign in sorted(monotone.items()) if sign},
            tuple(frozenset(feature for feature in group if feature is not None) for group in groups),
        )

    def by_name(self, bins: Bins) -> dict[str, Any]:
        """As the model file records them, however they were written."""
        return {
            "monotone_constraints": {bins.name(feature): sign for feature, sign in self.monotone.items()},
            "interaction_constraints": [[bins.name(feature) for feature in sorted(group)] for group in self.groups],
        }


class _Columns:
    def __init__(self, bins: Bins, sparse_width: int | None) -> None:
        self._bins, self._is_sparse = bins, sparse_width is not None
        self._named = {field.name: feature for feature, field in enumerate(bins.fields)}

    def feature(self, column: Any, option: str) -> int | None:
        """The feature with this name or position. None is a column of a sparse source that had no entries."""
        if column in self._named:
            return self._named[column]
        position = re.fullmatch(r"f?(\d+)" if self._is_sparse else r"(\d+)", str(column))
        if not position:
            raise UsageError(f"{option}: there is no feature {column!r}.{suggestion(str(column), self._named)}")
        if self._is_sparse:
            found = np.flatnonzero(self._bins.sparse_columns == int(position[1]))
            return len(self._named) + int(found[0]) if len(found) else None
        if int(position[1]) >= len(self._named):
            raise UsageError(f"{option} reaches past the {len(self._named):,} features. Name them, as in price=-1.")
        return int(position[1])


def _signs(given: Iterable[Any]) -> Iterator[tuple[Any, int]]:
    """(name or position, sign) from a dict, `name=sign` texts, numbers, or the text of XGBoost's tuple."""
    named: list[tuple[Any, Any]] = []
    positional: list[Any] = []
    for item in given:
        if isinstance(item, Mapping):
            named += item.items()
        elif isinstance(item, str) and "=" in item:
            named.append(item.rpartition("=")[::2])
        else:
            positional += re.findall(r"[^\s,()\[\]]+", item) if isinstance(item, str) else np.ravel(item).tolist()
    for column, sign in [*named, *enumerate(positional)]:
        if not re.fullmatch(r"[-+]?[01](\.0)?", str(sign).strip()):
            raise UsageError(f"{_MONOTONE} takes 1, -1 or 0 for a column, as in price=-1, not {sign!r}.")
        yield column, int(float(sign))


def _groups(given: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """From lists, `a,b` texts, or XGBoost's text of nested lists."""
    for item in given:
        try:
            if isinstance(item, str) and item.lstrip().startswith("["):
                yield from (list(group) for group in json.loads(item))
            else:
                yield [name.strip() for name in item.split(",")] if isinstance(item, str) else list(item)
        except TypeError, ValueError:
            raise UsageError(f"{_INTERACTION} takes groups, as in a,b c,d or [[0,1],[2,3]], not {item!r}.") from None
