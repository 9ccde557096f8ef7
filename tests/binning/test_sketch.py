import numpy as np
import pytest

from extboost.binning.sketch import SLOTS, Sketch, summarise_column

SIZE = 64


def sketch_of(values, weights, range_rows=500):
    sketch = Sketch(SIZE)
    for start in range(0, len(values), range_rows):
        order = start + np.argsort(values[start : start + range_rows])
        sketch.add(summarise_column(values[order], None if weights is None else weights[order], SIZE))
    return sketch


def worst_rank_error(summary, values, weights):
    order = np.argsort(values)
    true = np.append(0, np.cumsum(weights[order]))
    estimate = np.append(0, np.cumsum(summary.weights))
    errors = [
        true[np.searchsorted(values[order], values, side)] - estimate[np.searchsorted(summary.values, values, side)]
        for side in ("left", "right")
    ]
    return np.abs(errors).max() / true[-1]


@pytest.mark.parametrize("seed", range(48))
def test_rank_error_is_within_the_stated_bound(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(100, 60_000))
    normal = rng.normal(size=rows)
    values = [normal, np.exp(5 * normal), np.round(normal * 50), np.where(normal > 1, normal, 0)][seed % 4]
    values = [values, np.sort(values), np.sort(values)[::-1]][seed // 4 % 3]
    weights = [None, None, rng.exponential(size=rows), rng.choice([0, 1, 1e6], rows, p=[0.1, 0.89, 0.01])][seed // 12]
    edges = [0, *np.sort(rng.integers(0, rows, rng.integers(4))), rows]
    sketch = Sketch(SIZE)
    for part in map(slice, edges[:-1], edges[1:], strict=True):
        sketch.merge(sketch_of(values[part], None if weights is None else weights[part]))

    summary = sketch.summary()
    assert worst_rank_error(summary, values, np.ones(rows) if weights is None else weights) <= sketch.rank_error + 1e-9
    assert sketch.rank_error <= 5 / (2 * SIZE)
    assert (summary.values[0], summary.values[-1]) == (values.min(), values.max())


@pytest.mark.parametrize(("ranges", "depth"), [(8, 1), (9, 2), (10, 2), (153, 4), (1200, 6)])
def test_memory_is_fixed_and_depth_grows_slowly(ranges, depth):
    sketch = sketch_of(np.random.default_rng(0).normal(size=ranges * 100), None, 100)
    assert len(sketch.summary().values) <= SLOTS * (2 * SIZE + 2)
    assert sketch.rank_error <= depth / (2 * SIZE)


def test_few_distinct_values_are_counted_exactly():
    values = np.random.default_rng(0).integers(0, SIZE - 1, 30_000).astype(float)
    values[-1] = 999
    summary = sketch_of(values, None).summary()
    np.testing.assert_array_equal((summary.values, summary.weights), np.unique(values, return_counts=True))
