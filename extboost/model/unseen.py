"""Noticing a column whose categories are mostly new to the model."""

import threading
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from extboost.model.feature import Feature
from extboost.runtime.progress import log
from extboost.sources.arrays import present
from extboost.sources.convert import shown

# The share, and the least rows, at which to warn. With a rare code, training itself had values outside the list.
_ALARMS = {False: (0.2, 20), True: (0.99, 200)}


class UnseenCategories:
    """Counts by feature. Threads may share it."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features, self._lock = features, threading.Lock()
        self._given: Counter[int] = Counter()
        self._unseen: Counter[int] = Counter()
        self._examples: dict[int, str] = {}

    def add(self, feature: int, column: pa.Array, cells: np.ndarray) -> None:
        """`cells` are those that the forest made of `column`."""
        vocabulary = self._features[feature].vocabulary
        if vocabulary is None:
            return
        is_other = cells.view(np.uint32) == len(vocabulary.values)
        unseen = int(np.count_nonzero(is_other)) - (0 if vocabulary.has_rare else column.null_count)
        with self._lock:
            self._given[feature] += len(column) - column.null_count
            self._unseen[feature] += unseen
            if unseen and feature not in self._examples:
                self._examples[feature] = column[int((is_other & present(column)).argmax())].as_py()

    def warn(self, source_name: str) -> None:
        for index, example in sorted(self._examples.items()):
            feature, share = self._features[index], self._unseen[index] / self._given[index]
            assert feature.vocabulary is not None
            most, least_rows = _ALARMS[feature.vocabulary.has_rare]
            if share > most and self._given[index] >= least_rows:
                log.warning(
                    "%s: %.0f%% of the values of %r, such as %s, are not among the model's categories (%s), "
                    "and are scored as %s. Check their spelling.",
                    source_name,
                    100 * share,
                    feature.name,
                    shown(example),
                    ", ".join([*map(shown, feature.vocabulary.values[:3]), *["..."] * (feature.codes > 3)]),
                    "rare" if feature.vocabulary.has_rare else "missing",
                )
