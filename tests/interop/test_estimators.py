import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost
from sklearn.base import clone
from sklearn.metrics import log_loss, ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import extboost
from extboost.interop.estimators import ExtBoostClassifier, ExtBoostRanker, ExtBoostRegressor

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3))
Y = 2 * X[:, 2] + RANDOM.normal(0, 0.5, 400)
GRADES = np.digitize(Y, [-1, 1])
QUERIES = np.arange(400) // 10
FRAME = pd.DataFrame({"weight": X[:, 0], "label": np.where(X[:, 1] > 0, "up", "down"), "size": X[:, 2]})


# On 15 rows by 30 columns, many splits divide the weighted rows alike, and the check asks for the same one of them.
UNSETTLED_TIES = (
    "A row of weight 0 still adds a cut, so a threshold may lie elsewhere in the same gap; and splits of equal gain "
    "are told apart by the rounding of weight times gradient. The next test has the equivalence without ties."
)
EXPECTED_FAILURES = {f"check_sample_weight_equivalence_on_{kind}_data": UNSETTLED_TIES for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [ExtBoostRegressor(n_estimators=4, n_jobs=1), ExtBoostClassifier(n_estimators=4, n_jobs=1)],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
    xfail_strict=True,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("estimator", "method"), [(ExtBoostRegressor, "predict"), (ExtBoostClassifier, "predict_proba")]
)
def test_a_weight_counts_as_that_many_rows(kind, estimator, method):
    features, counts = X.round(), np.arange(400) % 4
    weighted = estimator(n_estimators=4, max_depth=2).fit(kind(features), GRADES, counts)
    repeated = clone(weighted).fit(kind(features.repeat(counts, axis=0)), GRADES.repeat(counts))
    np.testing.assert_allclose(getattr(weighted, method)(features), getattr(repeated, method)(features), atol=1e-7)


def test_names_of_columns_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("ExtBoostRegressor", ExtBoostRegressor(n_estimators=2))


def test_the_model_is_that_of_train_and_of_xgboost():
    weights, features = np.linspace(0, 1, 400) + 0.5, X.round(1)
    theirs = xgboost.XGBRegressor(n_estimators=5, learning_rate=0.2, max_depth=3, reg_lambda=3, n_jobs=1)
    ours = ExtBoostRegressor(**theirs.get_params()).fit(features, Y, weights)
    direct = extboost.train((features, Y, weights), rounds=5, eta=0.2, max_depth=3, reg_lambda=3)
    np.testing.assert_array_equal(ours.predict(features), direct.predict(features))
    theirs.fit(features, Y, sample_weight=weights)
    np.testing.assert_allclose(ours.predict(features), theirs.predict(features), atol=1e-5)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_may_have_text_and_columns_named_like_roles(kind):
    frame = kind(FRAME.to_dict("list"))
    fitted = ExtBoostRegressor(n_estimators=10, max_depth=2).fit(frame, Y, np.ones(400))
    assert list(fitted.feature_names_in_) == list(FRAME) and fitted.score(frame, Y) > 0.9
    assert fitted.feature_importances_.sum() == pytest.approx(1) and fitted.feature_importances_[2] > 0.9
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(FRAME), fitted.predict(frame))


def test_columns_without_names_go_by_position():
    named, bare = pd.DataFrame(X, columns=["c", "b", "a"]), ExtBoostRegressor(n_estimators=3).fit(X, Y)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(bare.predict(named), bare.predict(X))
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(clone(bare).fit(named, Y).predict(X), bare.predict(X))


@pytest.mark.parametrize("classes", [["no", "yes"], ["b", "a"], ["a ", "a", ""], ["True", "1.0"], [2**53, 2**53 + 1]])
def test_labels_come_back_as_they_were_given(classes):
    labels = np.array(classes)[np.minimum(GRADES, len(classes) - 1)]
    fitted = ExtBoostClassifier(n_estimators=10).fit(X, labels, eval_set=[(X, labels)])
    assert fitted.classes_.tolist() == sorted(classes) and fitted.score(X, labels) > 0.9
    (curve,) = fitted.model_.history["validation_0"].values()
    assert curve[-1] == pytest.approx(log_loss(labels, fitted.predict_proba(X)))


@pytest.mark.parametrize("labels", [GRADES, GRADES > 0, np.where(GRADES > 0, "often", "a few")], ids=["3", "2", "text"])
def test_files_and_stores_give_the_model_of_the_frame(labels):
    table = FRAME.assign(y=labels)
    table.to_parquet("rows.parquet")
    store = extboost.ingest("rows.parquet", label="y", shards="store")
    expected = ExtBoostClassifier(n_estimators=3).fit(FRAME, labels)
    for data, label in (("rows.parquet", "y"), (store, None), (table, "y")):
        fitted = ExtBoostClassifier(n_estimators=3, label=label).fit(data)
        np.testing.assert_array_equal(fitted.classes_, expected.classes_)
        np.testing.assert_array_equal(fitted.feature_importances_[:3], expected.feature_importances_)
        for new in ("rows.parquet", FRAME):
            np.testing.assert_array_equal(fitted.predict_proba(new), expected.predict_proba(FRAME))


def test_a_search_in_a_pipeline_reaches_options_that_are_not_listed():
    pipeline = make_pipeline(StandardScaler(), ExtBoostRegressor(rounds=5))
    search = GridSearchCV(pipeline, {"extboostregressor__max_delta_step": [0.01, 10]}, cv=2).fit(X, Y)
    model = search.best_estimator_[-1].model_
    assert (model.rounds, model.parameters["max_delta_step"]) == (5, 10)


def test_early_stopping_follows_the_weighted_validation_set():
    weights = np.linspace(0, 1, 200)
    fitted = ExtBoostRegressor(n_estimators=200, early_stopping_rounds=3, eval_metric="mae")
    fitted.fit(X[:200], Y[:200], eval_set=[(X[200:], Y[200:])], sample_weight_eval_set=[weights])
    assert fitted.model_.rounds < 100
    errors = np.abs(fitted.predict(X[200:]) - Y[200:])
    assert fitted.model_.best_score == pytest.approx(np.average(errors, weights=weights))


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csc_array])
def test_ranking(kind):
    ranker = ExtBoostRanker(n_estimators=5, ndcg_exp_gain=False)
    ranker.fit(kind(X), GRADES, qid=QUERIES, eval_set=[(kind(X), GRADES)], eval_qid=[QUERIES])
    expected = ndcg_score(GRADES.reshape(-1, 10), ranker.predict(kind(X)).reshape(-1, 10))
    assert ranker.score(kind(X), GRADES, QUERIES) == pytest.approx(expected) == ranker.model_.best_score
    assert expected > 0.95 and ranker.feature_importances_.argmax() == 2


def test_a_search_over_rankers():
    search = GridSearchCV(ExtBoostRanker(n_estimators=3, group="query"), {"gamma": [1e9, 0]}, cv=GroupKFold(2))
    search.fit(FRAME.assign(query=QUERIES), GRADES, groups=QUERIES)
    assert search.best_params_ == {"gamma": 0} and search.best_estimator_.feature_importances_[3] == 0


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (ExtBoostRegressor(max_dept=3), (X, Y), "Did you mean 'max_depth'"),
        (ExtBoostRegressor(eta=0.1, learning_rate=0.2), (X, Y), "one option"),
        (ExtBoostRegressor(label="size"), (FRAME, Y), "both give the label"),
        (ExtBoostRegressor(), ("rows.csv", Y), "label="),
        (ExtBoostRegressor(), (X, np.where(Y > 0, Y, np.nan)), "NaN"),
        (ExtBoostClassifier(objective="reg:gamma"), (X, GRADES), "classifier's objective"),
        (ExtBoostClassifier(), (iter([(X, GRADES)]),), "Name the objective"),
        (ExtBoostRanker(), (X, GRADES), "Pass qid"),
    ],
)
def test_mistakes_are_named(estimator, arguments, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*arguments)
