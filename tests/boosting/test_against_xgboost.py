"""On columns of few values both libraries have the same candidates, so they should grow the same trees.

XGBoost computes in float32, which the tolerance allows for.
"""

import numpy as np
import pytest
import xgboost
from sklearn.metrics import ndcg_score

import extboost
from tests import tables

LABELS = {
    "reg:squarederror": lambda rng, signal: signal + rng.normal(size=len(signal)),
    "binary:logistic": lambda rng, signal: (signal + rng.logistic(size=len(signal)) > 0).astype(int),
    "multi:softprob": lambda rng, signal: np.digitize(signal + rng.normal(size=len(signal)), [-1, 0, 1]),
    "count:poisson": lambda rng, signal: rng.poisson(np.exp(signal / 2)),
    "reg:gamma": lambda rng, signal: rng.gamma(2, np.exp(signal / 2) / 2),
    "reg:tweedie": lambda rng, signal: rng.poisson(np.exp(signal / 2)) * rng.gamma(2, 0.5, len(signal)),
}


def both_predictions(objective, rows, seed, jitter=0.0, **options):
    rng = np.random.default_rng([seed, 7])
    x, signal = tables.few_valued(rows, seed)
    x[:, ::2] += jitter * rng.random(x[:, ::2].shape)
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
    ("rows", "options"),
    [
        (100_000, {}),
        (3_000, {"reg_alpha": 2, "gamma": 3, "reg_lambda": 5, "min_child_weight": 20, "eta": 0.1}),
        (30_000, {"reg_alpha": 1, "gamma": 1, "monotone_constraints": (1, 0, 1, -1, 0, 0, -1, 0)}),
        (30_000, {"monotone_constraints": (1, 0, 1, -1, 0, 0, -1, 0)}),
    ],
    ids=["plain", "penalised", "penalised and monotone", "monotone"],
)
def test_training_predictions_match(objective, options, rows):
    ours, theirs = both_predictions(objective, rows, 0, **options)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"max_delta_step": 0.4},
        {"max_leaves": 11},
        {"max_leaves": 20, "max_depth": 0},
        {"interaction_constraints": "[[0, 1], [1, 2, 3], [4, 6]]"},
        {"scale_pos_weight": 3},
    ],
    ids=str,
)
def test_limits_on_trees_match(options):
    np.testing.assert_allclose(*both_predictions("binary:logistic", 20_000, 1, **options), atol=1e-3)


@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic"])
@pytest.mark.parametrize("options", [{}, {"gamma": 4, "reg_alpha": 1}], ids=str)
def test_exact_matches_on_continuous_columns(objective, options):
    ours, theirs = both_predictions(objective, 70_000, 2, jitter=0.01, tree_method="exact", **options)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_query_longer_than_a_block_is_one_query(threads):
    sizes = [30, 150_000, 40, 2**16, 70_000]
    x, signal = tables.few_valued(sum(sizes))
    label, query = np.digitize(signal, [0, 1, 2]), np.repeat(np.arange(len(sizes)), sizes)
    table = {f"f{j}": column for j, column in enumerate(x.T)} | {"y": label, "q": query}
    options = {"objective": "rank:pairwise", "max_depth": 3, "min_child_weight": 0}
    model = extboost.train(
        table, label="y", group="q", rounds=1, valid=table, metric="ndcg", threads=threads, **options
    )
    theirs = xgboost.train(options | {"base_score": 0}, xgboost.DMatrix(x, label, qid=query), 1)
    ours = model.predict(x)
    np.testing.assert_allclose(ours, theirs.inplace_predict(x), atol=1e-3)
    by_query = [ndcg_score([2.0 ** label[query == q] - 1], [ours[query == q]]) for q in range(len(sizes))]
    assert model.history["valid"]["ndcg"][0] == pytest.approx(np.mean(by_query))
    assert model.evaluate(table, metric="ndcg")["metrics"]["ndcg"] == pytest.approx(np.mean(by_query))
