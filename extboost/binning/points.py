"""Kernels over weighted points: parallel arrays (int32 column, float64 value, float64 weight), sorted in that order.

One set of arrays holds one dense column or millions of sparse ones. No value is NaN.
"""

import numpy as np

from extboost.runtime.jit import helper, kernel

_ONE = np.uint64(1)  # unsigned indices spare the check for wraparound


@helper
def _share(weights: np.ndarray, start: int, stop: int, parts: int) -> float:
    """The weight of each of `parts` equal parts, where a *heavy* point, one above that weight, is a part alone."""
    share = np.inf
    heavy_before = -1
    for _ in range(12):  # each round can only lower the share, and any round's is valid
        heavy = 0
        light = 0.0
        for at in range(np.uint64(start), np.uint64(stop)):
            is_heavy = weights[at] > share
            heavy += is_heavy
            light += 0.0 if is_heavy else weights[at]
        if heavy == heavy_before or heavy >= parts:
            break
        share = light / (parts - heavy)
        heavy_before = heavy
    return share


@helper
def _column_end(columns: np.ndarray, start: int, count: int) -> int:
    if columns[count - 1] == columns[start]:
        return count
    stop = start + 1
    while columns[stop] == columns[start]:
        stop += 1
    return stop


@kernel
def collapse_equal(columns: np.ndarray, values: np.ndarray, weights: np.ndarray) -> int:
    """Join equal points, at least one, in place, and return how many are left. -0.0 becomes 0.0."""
    last = np.uint64(0)
    column, value, weight = columns[0], values[0] + 0.0, weights[0]
    for at in range(_ONE, np.uint64(len(values))):
        if values[at] == value and columns[at] == column:
            weight += weights[at]
        else:
            columns[last], values[last], weights[last] = column, value, weight
            last += _ONE
            column, value, weight = columns[at], values[at] + 0.0, weights[at]
    columns[last], values[last], weights[last] = column, value, weight
    return int(last + _ONE)


@kernel
def thin(columns: np.ndarray, values: np.ndarray, weights: np.ndarray, count: int, size: int) -> int:
    """Thin each column that has over `size` of the first `count` distinct points, in place. Returns the new count.

    Heavy points stay as they are. The others are sampled at the middle of each share of their weight, which moves
    no rank by more than half a share. The extremes stay too, and the successor of a heavy point, so that a cut can
    follow it at once; unless sampled, these weigh nothing. At most 2 * size + 2 points remain.
    """
    kept = start = 0
    while start < count:
        stop = _column_end(columns, start, count)
        share = _share(weights, start, stop, size) if stop - start > size else -1.0
        owed = -share / 2
        follows_heavy = True
        for at in range(np.uint64(start), np.uint64(stop)):
            weight = weights[at]
            is_heavy = weight > share
            if not is_heavy:
                owed += weight
                weight = 0.0
                if owed > 0:
                    owed -= share
                    weight = share
            if is_heavy or follows_heavy or weight > 0 or at == np.uint64(stop - 1):
                columns[kept], values[kept], weights[kept] = columns[at], values[at], weight
                kept += 1
            follows_heavy = is_heavy
        start = stop
    return kept


@kernel
def merge(left: tuple, right: tuple, out: tuple) -> int:
    """Merge two (columns, values, weights) of distinct points into `out`, and return the count."""
    left_columns, left_values, left_weights = left
    right_columns, right_values, right_weights = right
    columns, values, weights = out
    i = j = count = 0
    while i < len(left_values) or j < len(right_values):
        from_left, from_right = i < len(left_values), j < len(right_values)
        if from_left and from_right:
            if left_columns[i] == right_columns[j]:
                from_left, from_right = left_values[i] <= right_values[j], right_values[j] <= left_values[i]
            else:
                from_left = left_columns[i] < right_columns[j]
                from_right = not from_left
        weight = 0.0
        if from_left:
            columns[count], values[count] = left_columns[i], left_values[i]
            weight += left_weights[i]
            i += 1
        if from_right:
            columns[count], values[count] = right_columns[j], right_values[j]
            weight += right_weights[j]
            j += 1
        weights[count] = weight
        count += 1
    return count


@kernel
def mark_cuts(columns: np.ndarray, weights: np.ndarray, bins: int, is_cut: np.ndarray) -> None:
    """Set `is_cut` at the distinct points that start a bin, for up to `bins` a column. A column's first is no cut.

    A heavy point is a bin alone, and the light ones share the other bins evenly.
    """
    start = 0
    while start < len(columns):
        stop = _column_end(columns, start, len(columns))
        share = _share(weights, start, stop, bins) if stop - start > bins else -1.0
        heavy_ahead = runs_ahead = 0  # a run is the light points that follow a heavy one
        light_ahead = 0.0
        for at in range(start + 1, stop):
            if weights[at] > share:
                heavy_ahead += 1
            else:
                light_ahead += weights[at]
                runs_ahead += weights[at - 1] > share
        cuts_left = bins - 1
        in_bin = weights[start]
        for at in range(start + 1, stop):
            weight = weights[at]
            if weight > share:
                heavy_ahead -= 1
                cut = cuts_left > 0
            else:
                if weights[at - 1] > share:
                    runs_ahead -= 1
                    cut = cuts_left > heavy_ahead
                else:
                    spare = cuts_left - heavy_ahead - runs_ahead
                    cut = spare > 0 and in_bin + weight / 2 > (in_bin + light_ahead) / (spare + runs_ahead + 1)
                light_ahead -= weight
            if cut or cuts_left >= stop - at:
                is_cut[at] = True
                cuts_left -= 1
                in_bin = 0.0
            in_bin += weight
        start = stop
