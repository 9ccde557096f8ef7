import numpy as np
import pytest
import scipy.sparse

from extboost.binning.cuts import Rules
from extboost.binning.numbers import NumberProfile, SparseProfile


def cuts_of(values, weights=None, bins=255, **rules):
    profile = NumberProfile(Rules(bins, **rules))
    values = np.asarray(values)
    for start in range(0, len(values), 20_000):
        rows = slice(start, start + 20_000)
        profile.add([values[rows]], None if weights is None else weights[rows])
    return profile.finish()[0]


def test_each_of_few_values_gets_a_bin_however_rare_or_late():
    values = np.append(np.random.default_rng(0).integers(0, 254, 300_000), 17.5)
    np.testing.assert_array_equal(cuts_of(values).values, np.unique(values)[1:])


@pytest.mark.parametrize("weighted", [False, True])
def test_bins_hold_even_weight(weighted):
    rng = np.random.default_rng(1)
    values = np.sort(rng.lognormal(size=400_000))
    weights = values**0.5 if weighted else None
    totals = np.bincount(np.searchsorted(cuts_of(values, weights).values, values, "right"), weights)
    assert len(totals) == 255
    np.testing.assert_allclose(totals, totals.mean(), rtol=0.25)


def test_a_heavy_value_takes_one_bin_and_has_it_alone():
    rng = np.random.default_rng(2)
    values = np.where(rng.random(400_000) < 0.99, 0, rng.normal(size=400_000)).astype(np.float32)
    cuts = cuts_of(values)
    sizes = np.bincount(np.searchsorted(cuts.values, values, "right"))
    assert len(sizes) == 255
    assert sizes[cuts.usual_code[0]] == np.count_nonzero(values == 0)
    assert np.sort(sizes)[-2] < 25
    assert cuts.unusual_share[0] == pytest.approx(np.mean(values != 0))


@pytest.mark.parametrize("seed", range(30))
def test_all_bins_are_used_and_never_more(seed):
    rng = np.random.default_rng(seed)
    bins, distinct = int(rng.integers(2, 40)), int(rng.integers(1, 120))
    weights = rng.choice([0.0, 1.0, 1000.0], distinct, p=rng.dirichlet([1, 1, 1]))
    assert len(cuts_of(np.arange(distinct) * 1.0, weights, bins).values) == min(bins, distinct) - 1


@pytest.mark.parametrize(
    ("values", "keeps_64_bits"),
    [
        ([20180130, 20180131, 20180132, 20180133], True),
        ([1_700_000_000, 1_700_000_001], True),
        ([0, 1e-49, 2e-49], True),
        ([1, 1e300], True),
        ([-np.inf, 0.1, 0.2, np.inf], False),
    ],
)
def test_64_bits_are_kept_only_where_rounding_would_lose_a_bin(values, keeps_64_bits):
    cuts = cuts_of(np.array(values, float))
    assert cuts.keeps_64_bits[0] == keeps_64_bits
    np.testing.assert_array_equal(cuts.values, np.array(values[1:], float if keeps_64_bits else np.float32))


def test_float32_merges_what_it_cannot_tell_apart():
    cuts = cuts_of([1.7e9, 1.7e9 + 1, 1e300], float32=True)
    assert (cuts.values.tolist(), cuts.keeps_64_bits[0]) == ([np.inf], False)


def test_zeros_of_either_sign_are_one_value():
    cuts = cuts_of([-1.0, -0.0, 0.0]).values
    assert cuts.tobytes() == np.zeros(1).tobytes()


def test_neither_the_float_type_nor_weights_of_one_change_the_cuts():
    values = np.random.default_rng(3).normal(size=100_000).astype(np.float32)
    np.testing.assert_array_equal(cuts_of(values).values, cuts_of(values.astype(float), np.ones(100_000)).values)


@pytest.mark.parametrize("weighted", [False, True])
def test_sparse_cuts_are_the_same_however_the_columns_are_divided(weighted):
    rng = np.random.default_rng(4)
    matrix = scipy.sparse.random(24_000, 9, 0.4, "csr", random_state=4, data_rvs=lambda n: rng.normal(size=n).round(3))
    weights = rng.random(24_000)

    def cuts_from(first, halving):
        profile = SparseProfile(Rules(255), first)
        for start in range(0, 24_000, 2000):
            rows = slice(start, start + 2000)
            profile.add(
                matrix[rows].indptr, matrix[rows].indices, matrix[rows].data, weights[rows] if weighted else None
            )
            if halving and start == 4000:
                profile.halve()
        return profile.finish()[0].values, profile.stop

    lower, stop = cuts_from(0, True)
    assert stop == 4
    np.testing.assert_array_equal(np.append(lower, cuts_from(stop, False)[0]), cuts_from(0, False)[0])
