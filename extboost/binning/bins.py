"""The table that maps each feature's values to codes. Arrays, not objects, so millions of columns cost little."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from extboost.sources.batch import Field


@dataclass(frozen=True)
class Vocabulary:
    """A category's code is its position in `values`. With `has_rare`, all others share the next code."""

    values: tuple[str, ...]
    has_rare: bool


@dataclass(frozen=True, eq=False)
class Bins:
    """Features are the named `fields`, then the columns of a sparse source that held any entry.

    A number's code is the count of its feature's cuts that are <= it, so a split at a cut sends `x < cut` left.
    The last code of every feature means missing.
    """

    fields: tuple[Field, ...]
    sparse_columns: np.ndarray  # (features - len(fields),) int32, ascending
    cut_starts: np.ndarray  # (features + 1,) int64 into `cuts`; a category has none
    cuts: np.ndarray  # float64, ascending within a feature
    keeps_64_bits: np.ndarray  # (features,) bool; otherwise float32(x) is compared, and the cuts are float32 values
    vocabularies: Mapping[int, Vocabulary]  # by feature
    zero_as_missing: bool

    @property
    def features(self) -> int:
        return len(self.cut_starts) - 1

    @cached_property
    def code_counts(self) -> np.ndarray:
        """(features,) int32: the number of codes, the missing one included."""
        counts = (np.diff(self.cut_starts) + 2).astype(np.int32)
        for feature, vocabulary in self.vocabularies.items():
            counts[feature] = len(vocabulary.values) + vocabulary.has_rare + 1
        return counts

    def name(self, feature: int) -> str:
        named = len(self.fields)
        return self.fields[feature].name if feature < named else f"f{self.sparse_columns[feature - named]}"
