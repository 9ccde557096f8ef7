"""Awkward magnitudes cost nothing against a boosting loop in plain float64."""

import numpy as np
import pytest

import extboost
from extboost.boosting.fixed_point import Scale

ROWS, GROUPS, ROUNDS, ETA = 300_000, 8, 12, 0.5


def in_float64(group, label, weight, l2, *, logistic=False, rounds=ROUNDS):
    """Boosting with a leaf for each group, which a deep enough tree on the group number amounts to."""
    mean = np.average(label, weights=weight)
    margin = np.full(len(label), np.log(mean / (1 - mean)) if logistic else mean)
    for _ in range(rounds):
        predicted = 1 / (1 + np.exp(-margin)) if logistic else margin
        hessian = predicted * (1 - predicted) if logistic else 1
        sums = np.bincount(group, weight * (predicted - label)), np.bincount(group, weight * hessian)
        margin -= ETA * (sums[0] / (sums[1] + l2))[group]
    return 1 / (1 + np.exp(-margin)) if logistic else margin


def trained(group, label, weight, l2, rounds=ROUNDS):
    x = group[:, None].astype("f4")
    options = {"rounds": rounds, "eta": ETA, "reg_lambda": l2, "min_child_weight": 0, "max_depth": GROUPS}
    return extboost.train((x, label, weight), **options).predict(x)


CASES = {
    "tiny weights": lambda rng, group, label: (label, np.full(ROWS, 5e-7)),
    "zero weights": lambda rng, group, label: (label, rng.integers(0, 2, ROWS).astype(float)),
    "huge weights": lambda rng, group, label: (label, np.full(ROWS, 1e40)),
    "one heavy group": lambda rng, group, label: (label, np.where(group == 0, 1e6, 1.0)),
    "labels around 1e9": lambda rng, group, label: (label + 1e9, np.ones(ROWS)),
    "one group at 1e9": lambda rng, group, label: (label + 1e9 * (group == 0), np.ones(ROWS)),
    "a few huge labels": lambda rng, group, label: (
        label * np.where((group == 0) & (rng.random(ROWS) < 1e-3), 1e6, 1),
        np.ones(ROWS),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_regression(case):
    rng = np.random.default_rng(0)
    group = rng.integers(0, GROUPS, ROWS)
    label, weight = CASES[case](rng, group, np.sin(group * 2.0) * 2 + rng.normal(size=ROWS))
    rounds = 40 if case == "one group at 1e9" else ROUNDS  # until the other groups' errors are down to the noise
    ours, exact = trained(group, label, weight, 0, rounds), in_float64(group, label, weight, 0, rounds=rounds)
    for rows in (group == 0, group != 0):  # the ordinary rows must not drown in the others
        assert np.std((ours - label)[rows]) == pytest.approx(np.std((exact - label)[rows]), rel=0.01)
        assert np.mean((ours - label)[rows] ** 2) == pytest.approx(np.mean((exact - label)[rows] ** 2), rel=0.01)


def test_one_positive_in_a_hundred_thousand():
    group = np.random.default_rng(0).integers(0, GROUPS, ROWS)
    label, weight = np.zeros(ROWS), np.ones(ROWS)
    label[np.flatnonzero(group == 5)[:3]] = 1
    losses = [
        -np.log(np.where(label, p, 1 - p)).mean()
        for p in (trained(group, label, weight, 0), in_float64(group, label, weight, 0, logistic=True))
    ]
    assert losses[0] == pytest.approx(losses[1], rel=0.01)


@pytest.mark.parametrize(("share", "is_short"), [(0.004, True), (1e-4, False)])
def test_short_gradients_keep_rare_classes_calibrated(monkeypatch, share, is_short):
    rng, forms, suits = np.random.default_rng(0), [], Scale.suits
    monkeypatch.setattr(Scale, "suits", lambda scale, seen: forms.append(scale.is_short) or suits(scale, seen))
    group, weight = rng.integers(0, GROUPS, ROWS), np.ones(ROWS)
    label = (rng.random(ROWS) < share * (1 + group / 8)) * 1.0
    exact = in_float64(group, label, weight, 0, logistic=True)
    np.testing.assert_allclose(trained(group, label, weight, 0), exact, rtol=1e-3)
    assert set(forms) == {is_short}


@pytest.mark.parametrize("threads", [1, 2])
def test_packed_bins_do_not_overflow_when_every_row_is_at_the_limit(threads):
    group = (np.arange(4 * ROWS) >= 2 * ROWS).astype("f4")[:, None]
    options = {"objective": "reg:squarederror", "rounds": 1, "eta": 1, "reg_lambda": 0, "threads": threads}
    model = extboost.train((group, 2.5 + 3.07 * group[:, 0]), **options)
    np.testing.assert_allclose(model.predict(group[[0, -1]]), [2.5, 5.57], rtol=1e-6)
