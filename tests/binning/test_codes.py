import numpy as np
import pytest

from extboost.binning.codes import number_codes


@pytest.mark.parametrize("count", [0, 1, 2, 3, 4, 5, 254, 70_000])
@pytest.mark.parametrize("keeps_64_bits", [False, True])
@pytest.mark.parametrize("shape", ["normal", "skewed", "extreme"])
def test_codes_match_searchsorted(count, keeps_64_bits, shape):
    rng = np.random.default_rng(count)
    values = rng.normal(size=100_000)
    extremes = [np.inf, -1.7e308, 1.7e308, 5e-324, -1e308, 1e308, -np.inf, 0.0, -0.0]
    values = {"normal": values, "skewed": np.exp(9 * values), "extreme": np.append(extremes, values)}[shape]
    with np.errstate(over="ignore"):
        compared = values if keeps_64_bits else values.astype(np.float32).astype(float)
    cuts = np.unique(compared[:count])
    expected = np.append(np.searchsorted(cuts, compared, "right"), len(cuts) + 1)
    np.testing.assert_array_equal(number_codes(np.append(values, np.nan), cuts, keeps_64_bits, False), expected)
