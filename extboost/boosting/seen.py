"""What each feature looked like in training, for `predict` to compare new data with."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from extboost.model.feature import Feature, Seen
from extboost.store.decoded import codes_by_block
from extboost.store.remote import DealtStore, parts_of, view_at
from extboost.store.view import View
lazy from extboost.cluster.desk import Desk

_STRETCHES, _STRETCH_ROWS = 32, 2048
_GOLDEN = (5**0.5 - 1) / 2


def with_what_was_seen(features: tuple[Feature, ...], view: View) -> tuple[Feature, ...]:
    """The numbered columns of a sparse source are left as they are."""
    used, bins = {feature.name for feature in features}, view.bins
    numbers = {field.name: number for number, field in enumerate(bins.fields) if field.name in used}
    has_rare = {number for number, vocabulary in bins.vocabularies.items() if vocabulary.has_rare}
    # The store has counted the missing values, but of all its rows.
    uncounted = [n for n in numbers.values() if n in has_rare or (view.picks and view.missing_counts[n])]
    shares = _last_code_shares(view, uncounted) if uncounted else {}

    def seen(feature: Feature) -> Seen:
        number = numbers[feature.name]
        rare, missing = shares.get(number, (0.0, 0.0))
        with np.errstate(over="ignore"):
            extremes = view.coding.ranges[number].astype(np.float64 if feature.keeps_64_bits else np.float32)
        low, high = extremes.tolist() if np.isfinite(extremes).all() else (None, None)
        missing = missing if view.picks else view.missing_counts.item(number) / view.rows
        return Seen(missing, rare * (number in has_rare), low, high)

    return tuple(replace(feature, seen=seen(feature)) if feature.name in numbers else feature for feature in features)


def _last_code_shares(view: View, features: list[int]) -> dict[int, list[float]]:
    """Of each feature's last two codes, in stretches of rows that do not depend on where blocks end."""
    edges = np.arange(_STRETCHES + 1) * view.rows // _STRETCHES
    lengths = np.minimum(np.diff(edges), _STRETCH_ROWS)
    jitter = np.arange(_STRETCHES) * _GOLDEN % 1  # even steps would keep time with files of one size
    starts = edges[:-1] + ((np.diff(edges) - lengths) * jitter).astype(np.int64)
    rows = np.concatenate(list(map(np.arange, starts, starts + lengths, strict=True)))
    homes = view.block_starts.searchsorted(rows, "right") - 1
    within = {block: rows[homes == block] - view.block_starts[block] for block in np.unique(homes).tolist()}
    if isinstance(store := view.store, DealtStore):
        work = {
            address: (part, features, {at: within[block] for at, block in enumerate(own.tolist()) if block in within})
            for address, (own, part) in parts_of(view).items()
        }
        counts = sum(store.crew.each(_count_on_a_worker, work).values())
    else:
        counts = _count_last_codes(view, features, within)
    return dict(zip(features, np.divide(counts, len(rows)).tolist(), strict=True))


def _count_on_a_worker(desk: Desk, part: tuple, features: list[int], within: dict[int, np.ndarray]) -> np.ndarray:
    return _count_last_codes(view_at(desk, *part), features, within)


def _count_last_codes(view: View, features: list[int], within: dict[int, np.ndarray]) -> np.ndarray:
    """(features, 2), in these rows of these blocks."""
    counts = {feature: np.zeros(2) for feature in features}
    with closing(codes_by_block(view, features, list(within))) as columns:
        for block, feature, codes in columns:
            own, last = codes[within[block]], view.bins.code_counts.item(feature) - 1
            counts[feature] += np.count_nonzero(own == last - 1), np.count_nonzero(own == last)
    return np.array(list(counts.values()))
