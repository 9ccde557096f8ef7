"""Noticing columns whose share of missing, unseen or out-of-range values is far from training's.

Rows are sampled. A category is read as its code, so an unseen value is one beyond the range of the known codes.
"""

import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from extboost.model.feature import Feature
from extboost.runtime.progress import log
from extboost.sources.arrays import present
from extboost.sources.batch import Kind
from extboost.sources.convert import shown

LEAST_ROWS = 50
_SAMPLED_ROWS, _SAMPLED_VALUES = 1024, 2**17  # of each batch
_FALSE_ALARMS = 1e-6  # the most that sampling may cause in one run
_MOST_WARNINGS = 10
# A row is drawn from each stretch of a batch. Even steps would keep time with periodic data.
_JITTER = np.arange(_SAMPLED_ROWS) ** 2 * math.sqrt(2) % 1
_MISSING, _OUTSIDE = range(2)

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]  # where each sparse row starts; each entry's feature and value


def sampled_rows(rows: int, columns: int, most: int = _SAMPLED_ROWS) -> np.ndarray:
    count = min(rows, most, max(rows // 32, _SAMPLED_ROWS // 4), max(_SAMPLED_VALUES // max(columns, 1), 16))
    return np.arange(rows) if count == rows else ((np.arange(count) + _JITTER[:count]) * (rows / count)).astype(np.intp)


class Expected:
    """What training saw, by feature, with a last entry for sparse entries that no tree reads."""

    def __init__(self, features: Sequence[Feature], zero_as_missing: bool) -> None:
        self.features, self.zero_as_missing = features, zero_as_missing
        self.low, self.high = np.array([*map(_bounds, features), (-np.inf, np.inf)]).T.copy()
        shares = [(each.seen.missing_share, each.seen.rare_share) if each.seen else (np.nan,) * 2 for each in features]
        self.shares = np.array([*shares, (np.nan,) * 2]).T.copy()

    def is_plain(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whether each row of (features, n) `values` is surely all present and in range."""
        in_range = (values.min(axis=1) >= self.low[features]) & (values.max(axis=1) <= self.high[features])
        return in_range & (not self.zero_as_missing)

    def classify(self, features: Any, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which values are missing, and which are out of range. The range says nothing of infinities."""
        missing = np.isnan(values)
        if self.zero_as_missing:
            missing |= values == 0
        outside = (values < self.low[features]) | (values > self.high[features])
        return missing, outside & ~missing & ~np.isinf(values) if outside.any() else outside


def _bounds(feature: Feature) -> tuple[float, float]:
    if feature.vocabulary:
        return 1, len(feature.vocabulary.values)  # codes count from 1 here, as 0 may mean missing
    if feature.seen is None or feature.seen.low is None or feature.seen.high is None:
        return -math.inf, math.inf
    bounds = np.array([feature.seen.low, feature.seen.high], np.float64)
    if not feature.keeps_64_bits:  # either side may have been rounded
        with np.errstate(over="ignore"):
            bounds = np.nextafter(bounds.astype(np.float32), np.array([-np.inf, np.inf], np.float32))
    return bounds[0], bounds[1]


class Drift:
    """The counts of one run. Threads may share it."""

    def __init__(self, expected: Expected) -> None:
        self._expected, self._lock = expected, threading.Lock()
        self._counts = np.zeros(expected.shares.shape)  # estimated rows
        self._rows, self._squared_weights = 0, 0.0
        self._examples: dict[int, str | float] = {}

    def counts(self) -> tuple[np.ndarray, int, float, dict[int, str | float]]:
        return self._counts, self._rows, self._squared_weights, self._examples

    def absorb(self, counts: np.ndarray, rows: int, squared_weights: float, examples: dict[int, str | float]) -> None:
        """Take in the `counts` of later rows."""
        self._counts += counts
        self._rows, self._squared_weights = self._rows + rows, self._squared_weights + squared_weights
        self._examples = examples | self._examples

    def add_columns(self, rows: int, columns: Mapping[int, Any], cells: np.ndarray, entries: Entries | None) -> None:
        """`columns` by feature, each with a row of `cells`; the other features are in `entries`, as for `add`."""
        chosen = sampled_rows(rows, len(columns))
        values, picked = np.empty((len(columns), len(chosen))), chosen if len(chosen) < rows else slice(rows)
        for sample, (feature, column), own in zip(values, columns.items(), cells, strict=True):
            if not isinstance(column, pa.Array):
                sample[:] = column[picked]
                continue
            sample[:] = np.where(present(column)[picked], own.view(np.uint32)[picked] + 1, np.nan)
            if feature not in self._examples and (unseen := sample > self._expected.high[feature]).any():
                self._examples[feature] = column[int(chosen[unseen.argmax()])].as_py()
        self.add(rows, chosen, np.array(list(columns), np.intp), values, entries)

    def add(
        self,
        rows: int,
        chosen: np.ndarray,
        features: np.ndarray,
        values: np.ndarray,
        entries: Entries | None = None,
    ) -> None:
        """Count a batch of `rows` from those `chosen`.

        values   (features, chosen) of the dense features
        entries  all other features, for the whole batch
        """
        counts = np.zeros(self._counts.shape)
        if entries:
            self._count_entries(chosen, *entries, counts)
        suspect = ~self._expected.is_plain(features, values)  # as few are, which spares counting the others
        features, values = features[suspect], values[suspect]
        missing, outside = self._expected.classify(features[:, None], values)
        counts[:, features] = missing.sum(axis=1), outside.sum(axis=1)
        for index in np.flatnonzero(counts[_OUTSIDE, features]):
            self._examples.setdefault(int(features[index]), float(values[index, outside[index].argmax()]))
        with self._lock:
            self._counts += counts * (rows / len(chosen))
            self._rows, self._squared_weights = self._rows + rows, self._squared_weights + rows**2 / len(chosen)

    def _count_entries(
        self, chosen: np.ndarray, starts: np.ndarray, features: np.ndarray, values: np.ndarray, counts: np.ndarray
    ) -> None:
        sizes, width = starts[chosen + 1] - starts[chosen], counts.shape[1]
        taken = np.repeat(starts[chosen + 1] - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        features, values = features[taken], values[taken]
        absent = len(chosen) - np.bincount(features, minlength=width)
        flags, zeros = self._expected.classify(features, values), self._expected.classify(..., np.zeros(width))
        for own, flagged, zero in zip(counts, flags, zeros, strict=True):
            own[:] = np.bincount(features[flagged], minlength=width) + absent * zero
        found, first = np.unique(features[flags[_OUTSIDE]], return_index=True)
        for feature, value in zip(found.tolist(), values[flags[_OUTSIDE]][first].tolist(), strict=True):
            self._examples.setdefault(feature, value)

    def report(self, source_name: str) -> list[dict[str, Any]]:
        """The findings, gravest first, which are also logged."""
        if self._rows < LEAST_ROWS:
            return []
        shares, trained = np.minimum(self._counts / self._rows, 1), self._expected.shares
        gaps = np.abs(shares - trained)
        far = _is_far(shares, trained, self._rows**2 / self._squared_weights)
        far[_OUTSIDE] &= shares[_OUTSIDE] > trained[_OUTSIDE]
        places = sorted(np.argwhere(far).tolist(), key=lambda place: -gaps[*place])
        findings = [self._finding(what, index, float(shares[what, index])) for what, index in places]
        for finding, (_, index) in zip(findings[:_MOST_WARNINGS], places, strict=False):
            log.warning("%s: %s", source_name, _sentence(finding, self._expected.features[index]))
        if len(findings) > _MOST_WARNINGS:
            log.warning("%s differs from training in %d more such ways.", source_name, len(findings) - _MOST_WARNINGS)
        return findings

    def _finding(self, what: int, index: int, share: float) -> dict[str, Any]:
        feature = self._expected.features[index]
        return {
            "column": feature.name,
            "values": "missing" if what == _MISSING else "unseen" if feature.vocabulary else "out of range",
            "share": share,
            "training_share": float(self._expected.shares[what, index]),
            "example": None if what == _MISSING else _spelled(self._examples.get(index, 0.0), feature),
        }


def _is_far(shares: np.ndarray, trained: np.ndarray, sampled: float) -> np.ndarray:
    """Whether each share is beyond a tolerance by more than chance explains, going by Chernoff's bound."""
    tolerance = 0.1 + 0.4 * trained * (1 - trained)
    far = np.abs(shares - trained) > tolerance
    if far.any():
        share = shares[far].clip(1e-12, 1 - 1e-12)
        edge = (trained + np.sign(shares - trained) * tolerance)[far].clip(1e-12, 1 - 1e-12)
        divergence = share * np.log(share / edge) + (1 - share) * np.log((1 - share) / (1 - edge))
        far[far.copy()] = sampled * divergence > math.log(shares.size / _FALSE_ALARMS)
    return far


def _spelled(value: Any, feature: Feature) -> str:
    if isinstance(value, str):
        return value
    if feature.kind is Kind.TIME and abs(value) < 2**53:
        return str(np.datetime64(round(value), "s")).replace("T", " ")
    return f"{value:.15g}" if feature.keeps_64_bits else f"{value:.7g}"


def _sentence(finding: Mapping[str, Any], feature: Feature) -> str:
    assert feature.seen is not None
    rows, before = f"in {finding['share']:.0%} of rows", f"against {finding['training_share']:.0%} in training"
    if finding["values"] == "missing":
        return f"{feature.name!r} is missing {rows}, {before}. Check how the column was filled and read."
    if vocabulary := feature.vocabulary:
        known = ", ".join([*map(shown, vocabulary.values[:3]), *["..."] * (feature.codes > 3)])
        return (
            f"{feature.name!r} is not among the model's categories ({known}) {rows}, {before}. Such values, like "
            f"{shown(finding['example'])}, are scored as {'rare' if vocabulary.has_rare else 'missing'}. "
            "Check their spelling."
        )
    low, high = _spelled(feature.seen.low, feature), _spelled(feature.seen.high, feature)
    return (
        f"{feature.name!r} is outside training's range ({low} to {high}) {rows}. Such values, like "
        f"{finding['example']}, are scored as the nearer end of it. Check the units, or train on such rows."
    )
