"""What each feature looked like in training, for `predict` to compare new data with."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from extboost.model.feature import Feature, Seen
from extboost.store.decoded import codes_by_block
from extboost.store.view import View

# Shares are counted in evenly spaced stretches of rows, which do not depend on where blocks end.
_STRETCHES, _STRETCH_ROWS = 8, 8192


def with_what_was_seen(features: tuple[Feature, ...], view: View) -> tuple[Feature, ...]:
    """The numbered columns of a sparse source are left as they are."""
    used = {feature.name for feature in features}
    numbers = {field.name: number for number, field in enumerate(view.bins.fields) if field.name in used}
    if not numbers:
        return features
    starts = np.arange(_STRETCHES) * view.rows // _STRETCHES
    ends = np.minimum(starts + _STRETCH_ROWS, [*starts[1:], view.rows])
    stretches: dict[int, list[slice]] = {}
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        for block in range(view.block_starts.searchsorted(start, "right") - 1, view.block_starts.searchsorted(end)):
            first = view.block_starts.item(block)
            stretches.setdefault(block, []).append(slice(max(start - first, 0), end - first))
    missing, rare = dict.fromkeys(numbers.values(), 0), dict.fromkeys(numbers.values(), 0)
    with closing(codes_by_block(view, list(numbers.values()), list(stretches))) as columns:
        for block, number, codes in columns:
            last = view.bins.code_counts.item(number) - 1
            for stretch in stretches[block]:
                missing[number] += int(np.count_nonzero(codes[stretch] == last))
                if number in view.bins.vocabularies and view.bins.vocabularies[number].has_rare:
                    rare[number] += int(np.count_nonzero(codes[stretch] == last - 1))
    rows = int((ends - starts).sum())

    def seen(feature: Feature) -> Seen:
        number = numbers[feature.name]
        with np.errstate(over="ignore"):
            extremes = view.coding.ranges[number].astype(np.float64 if feature.keeps_64_bits else np.float32)
        low, high = extremes.tolist() if np.isfinite(extremes).all() else (None, None)
        return Seen(missing[number] / rows, rare[number] / rows, low, high)

    return tuple(replace(feature, seen=seen(feature)) if feature.name in numbers else feature for feature in features)
