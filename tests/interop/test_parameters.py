"""XGBoost's parameters, given to extboost."""

import numpy as np
import pytest
import xgboost

import extboost

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(500, 3)).round(1)
Y = np.digitize(X[:, 0] + X[:, 1] + RANDOM.normal(size=500), [-1, 1])


def test_a_pasted_dictionary_gives_xgboosts_model():
    params = {
        "objective": "multi:softprob",
        "num_class": 3,
        "learning_rate": 0.2,
        "lambda": 3,
        "alpha": 0.5,
        "min_split_loss": 0.2,
        "max_depth": 2,
        "eval_metric": ["mlogloss", "merror"],
        "booster": "gbtree",
        "tree_method": "auto",
        "device": "cpu",
        "grow_policy": "depthwise",
        "verbosity": 0,
        "nthread": -1,
        "random_state": 7,
    }
    model = extboost.train((X, Y), num_boost_round=4, **params)
    theirs = xgboost.train(params, xgboost.DMatrix(X, Y), 4).inplace_predict(X)
    np.testing.assert_allclose(model.predict(X, n_jobs=1), theirs, atol=1e-5)
    assert model.parameters["seed"] == 7
    scored = extboost.train((X, Y), rounds=1, valid=(X, Y), **params)
    assert list(scored.history["valid"]) == params["eval_metric"]


def test_the_parameters_of_xgboosts_estimator():
    model = extboost.train((X, Y > 0), **xgboost.XGBClassifier(n_estimators=2, missing=0).get_params())
    assert (model.rounds, model.parameters["max_depth"], model.zero_as_missing) == (2, 6, True)


def test_two_names_may_agree():
    assert extboost.train((X, Y), rounds=2, n_estimators=2, num_boost_round=None).rounds == 2


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"booster": "dart"}, "booster='dart' cannot be honoured"),
        ({"device": "cuda"}, "device='cuda'"),
        ({"grow_policy": "lossguide"}, "grow_policy='lossguide'"),
        ({"base_score": 0.5}, "base_score=0.5"),
        ({"num_parallel_tree": 4}, "num_parallel_tree=4"),
        ({"feature_weights": np.ones(3)}, "feature_weights="),
        ({"missing": -999}, "missing=-999.*na_values"),
        ({"eta": 0.1, "learning_rate": 0.2}, "eta=0.1 and learning_rate=0.2"),
        ({"n_jobs": 1, "nthread": 2}, "n_jobs=1 and nthread=2"),
        ({"learning_rate": -1, "eval_metric": "rmse"}, "--eta is set by learning_rate"),
        ({"metric": "rmse"}, "needs data to score"),
        ({"learning_rat": 0.1}, "Did you mean 'learning_rate'"),
        ({"max_dept": None}, "Did you mean 'max_depth'"),
        ({"num_leaves": 31}, "Did you mean 'max_leaves'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(params, message):
    with pytest.raises(extboost.UsageError, match=message):
        extboost.train((X, Y), **params)


def test_training_parameters_are_only_for_training():
    with pytest.raises(extboost.UsageError, match="no option 'booster'"):
        extboost.ingest((X, Y), shards="store", booster="gbtree")
