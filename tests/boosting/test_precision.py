"""Awkward magnitudes cost nothing against a boosting loop in plain float64."""

import numpy as np
import pytest

import extboost

ROWS, GROUPS, ROUNDS, ETA = 300_000, 8, 12, 0.5


def in_float64(group, label, weight, l2, *, logistic=False):
    """Boosting with a leaf for each group, which a deep enough tree on the group number amounts to."""
    mean = np.average(label, weights=weight)
    margin = np.full(len(label), np.log(mean / (1 - mean)) if logistic else mean)
    for _ in range(ROUNDS):
        predicted = 1 / (1 + np.exp(-margin)) if logistic else margin
        hessian = predicted * (1 - predicted) if logistic else 1
        sums = np.bincount(group, weight * (predicted - label)), np.bincount(group, weight * hessian)
        margin -= ETA * (sums[0] / (sums[1] + l2))[group]
    return 1 / (1 + np.exp(-margin)) if logistic else margin


def trained(group, label, weight, l2):
    x = group[:, None].astype("f4")
    options = {"rounds": ROUNDS, "eta": ETA, "reg_lambda": l2, "min_child_weight": 0, "max_depth": GROUPS}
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
    ours, exact = trained(group, label, weight, 0), in_float64(group, label, weight, 0)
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
