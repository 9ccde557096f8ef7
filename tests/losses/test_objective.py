import json

import numpy as np
import pytest

from extboost.errors import DataError, UsageError
from extboost.losses.robust import label_quantiles
from extboost.losses.targets import Targets

ROWS = 600
STARTS = np.array([0, 1, 3, 20, 36, 69, 200, 330, ROWS])
random = np.random.default_rng(0)
X = random.integers(0, 20, (ROWS, 4)).astype(float)
SIGNAL = (X[:, 0] - X[:, 1]) / 8 + random.normal(size=ROWS)
WEIGHT = random.uniform(0.5, 2, ROWS)
BINARY, GRADES, COUNTS = (SIGNAL > 0.7) * 1.0, np.digitize(SIGNAL, [0, 1, 2]) * 1.0, np.floor(np.exp(SIGNAL / 2))

SAME_INTERCEPT = [
    ("reg:squarederror", SIGNAL, {}),
    ("binary:logistic", BINARY, {}),
    ("binary:logistic", BINARY, {"scale_pos_weight": 4}),
    ("reg:logistic", GRADES / 3, {}),
    ("multi:softprob", GRADES, {"num_class": 4}),
    ("count:poisson", COUNTS, {"max_delta_step": 0.7}),
    ("count:poisson", COUNTS, {"max_delta_step": 0.2}),
    ("reg:gamma", np.exp(SIGNAL), {}),
    ("reg:tweedie", COUNTS, {"tweedie_variance_power": 1.3}),
]
OTHERS = [
    ("reg:pseudohubererror", SIGNAL, {"huber_slope": 2}),
    ("reg:absoluteerror", SIGNAL, {}),
    ("reg:quantileerror", SIGNAL, {"quantile_alpha": [0.1, 0.8]}),
    ("rank:pairwise", GRADES, {}),
    ("rank:ndcg", GRADES, {}),
    ("rank:ndcg", GRADES, {"ndcg_exp_gain": False, "lambdarank_num_pair_per_sample": 5}),
    ("rank:map", BINARY, {}),
]


def in_blocks(label, weight=None, offset=None):
    def piece(values, rows):
        return None if values is None else values[rows]

    blocks = [Targets(label[rows], piece(weight, rows), piece(offset, rows)) for rows in np.s_[:7, 7:]]
    return lambda function: sum(map(function, blocks))


def gradients(objective, targets, margins):
    pair = np.empty((2, *margins.shape))
    if objective.needs_preparing:
        objective.prepare(lambda function: function(targets, margins))
    objective.gradients(targets, margins, *pair)
    return pair if targets.weight is None else pair * targets.weight


@pytest.mark.parametrize(("name", "label", "options"), SAME_INTERCEPT + OTHERS)
@pytest.mark.parametrize("spread", [0, 1])
def test_gradients_grow_the_trees_of_xgboost(task_for, name, label, options, spread):
    xgboost = pytest.importorskip("xgboost", minversion="3.5")
    ranks = name.startswith("rank")
    objective = task_for(label, ["group"] * ranks, objective=name, **options).objective
    targets = Targets(label, None if ranks else WEIGHT, None, STARTS)
    start = spread * np.random.default_rng(1).normal(size=(ROWS, objective.outputs))
    data = xgboost.DMatrix(X, label, weight=targets.weight, base_margin=start, group=np.diff(STARTS) if ranks else None)
    parameters = {"objective": name, "max_depth": 3, "min_child_weight": 0.01, "nthread": 1, **options}

    def ours(margins, _):
        pair = gradients(objective, targets, margins.reshape(ROWS, -1).T.astype(float, order="C"))
        return pair[0].T, pair[1].T

    built_in, custom = (xgboost.train(parameters, data, 3, obj=function) for function in (None, ours))
    # XGBoost computes in float32.
    np.testing.assert_allclose(*(each.predict(data, output_margin=True) for each in (custom, built_in)), atol=2e-5)


@pytest.mark.parametrize(("name", "label", "options"), SAME_INTERCEPT)
def test_intercept_is_that_of_xgboost(task_for, name, label, options):
    xgboost = pytest.importorskip("xgboost", minversion="3.5")
    booster = xgboost.train({"objective": name, **options}, xgboost.DMatrix(X, label, weight=WEIGHT), 1)
    expected = json.loads(json.loads(booster.save_config())["learner"]["learner_model_param"]["base_score"])
    objective = task_for(label, objective=name, **options).objective
    intercept = objective.intercept(in_blocks(label, WEIGHT))
    np.testing.assert_allclose(
        intercept if len(intercept) > 1 else objective.transform(intercept[None]), expected, atol=1e-5
    )


@pytest.mark.parametrize(("name", "label", "options"), [case for case in SAME_INTERCEPT if "multi" not in case[0]])
@pytest.mark.parametrize("size", [1, 10])
def test_intercept_balances_the_gradients_on_top_of_an_offset(task_for, name, label, options, size):
    objective = task_for(label, ["offset"], objective=name, **options).objective
    offset = size * (X[:, 2] / 5 - 3)
    margins = objective.intercept(in_blocks(label, WEIGHT, offset))[:, None] + offset
    assert gradients(objective, Targets(label, WEIGHT), margins)[0].mean() == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("label", [SIGNAL, SIGNAL + 1e9, COUNTS, -COUNTS, SIGNAL * 1e-200])
@pytest.mark.parametrize("weight", [None, WEIGHT * (X[:, 3] > 4)])
def test_quantiles_are_exact(label, weight):
    levels = [0.001, 0.3333, 0.9012]
    expected = np.quantile(label, levels, method="inverted_cdf", weights=weight)
    np.testing.assert_array_equal(label_quantiles(in_blocks(label, weight), levels), expected)


@pytest.mark.parametrize("name", ["reg:absoluteerror", "reg:quantileerror"])
def test_a_perfect_fit_has_no_gradient(task_for, name):
    gradient, hessian = gradients(task_for(SIGNAL, objective=name).objective, Targets(SIGNAL), SIGNAL[None])
    assert np.abs(gradient).max() < 1e-90
    assert np.isfinite(hessian).all()


@pytest.mark.parametrize("name", ["reg:squarederror", "multi:softprob", "reg:absoluteerror"])
def test_weights_that_are_all_zero_are_refused(task_for, name):
    with pytest.raises(DataError, match="weight"):
        task_for(GRADES, objective=name).objective.intercept(in_blocks(GRADES, np.zeros(ROWS)))


def test_custom_objective_with_several_outputs(task_for):
    objective = task_for(GRADES, objective=lambda y, m: (m - y[:, None], m**2), num_class=2).objective
    margins = np.stack([SIGNAL, WEIGHT])
    np.testing.assert_array_equal(gradients(objective, Targets(GRADES), margins), [margins - GRADES, margins**2])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, m: m, "two arrays"),
        (lambda y, m: (m[1:], m), "shape"),
        (lambda y, m: (m * np.nan, m), "NaN"),
        (lambda y, m: (m, m), "negative hessian"),
    ],
)
def test_bad_custom_objectives_are_refused(task_for, function, message):
    with pytest.raises(UsageError, match=message):
        gradients(task_for(SIGNAL, objective=function).objective, Targets(SIGNAL), SIGNAL[None])
