"""On columns of few values both libraries have the same candidates, so they should grow the same trees.

XGBoost computes in float32, which the tolerance allows for.
"""

import numpy as np
import pytest
import xgboost

import extboost
from tests import tables

LABELS = {
    "reg:squarederror": lambda rng, signal: signal + rng.normal(size=len(signal)),
    "binary:logistic": lambda rng, signal: (signal + rng.logistic(size=len(signal)) > 0).astype(int),
    "multi:softprob": lambda rng, signal: np.digitize(signal + rng.normal(size=len(signal)), [-1, 0, 1]),
}


def both_predictions(objective, rows, seed, **options):
    rng = np.random.default_rng([seed, 7])
    x, signal = tables.few_valued(rows, seed)
    label, weight = LABELS[objective](rng, signal), rng.uniform(0.2, 3, rows).astype("f4")
    ours = extboost.train((x, label, weight), objective=objective, rounds=10, **options)
    classes = {"num_class": 4} if objective == "multi:softprob" else {}
    matrix = xgboost.DMatrix(x, label, weight=weight)
    intercept = ours.intercept[:, None].repeat(rows, axis=1).T
    matrix.set_base_margin(intercept)  # XGBoost before 3.1 starts elsewhere; the intercept has its own tests
    theirs = xgboost.train({"objective": objective, "max_bin": 4096, **classes, **options}, matrix, 10)
    return ours.predict(x), theirs.predict(matrix)


@pytest.mark.parametrize("objective", LABELS)
@pytest.mark.parametrize(
    "options", [{}, {"reg_alpha": 2, "gamma": 3, "reg_lambda": 5, "min_child_weight": 20, "eta": 0.1}], ids=str
)
@pytest.mark.parametrize("rows", [3_000, 100_000])
def test_training_predictions_match(objective, options, rows):
    ours, theirs = both_predictions(objective, rows, 0, **options)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
