"""Exported models, scored by XGBoost and Treelite. They add in float32, which is what the tolerance allows for."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
import treelite
import xgboost

import extboost

ROWS = 1500
TOWNS = ["Zürich", "東京", "a", "ab", "Ærø", 'say "hi"', "back\\slash", "(other)", "🙂", "z"]


def agree(theirs, ours):
    assert np.ptp(ours) > 0
    np.testing.assert_allclose(np.reshape(theirs, ours.shape), ours, rtol=1e-5, atol=1e-5)


def exported(model):
    extboost.export(model, "xgb.json")
    json.loads(Path("xgb.json").read_text("utf-8"), parse_constant=pytest.fail)
    mapping = json.loads(Path("xgb.mapping.json").read_text())
    extboost.export(model, "lite.json", format="treelite")
    has_categories = any(feature.vocabulary for feature in model.features)
    assert (Path("lite.json").read_bytes() != Path("xgb.json").read_bytes()) == has_categories
    return xgboost.Booster(model_file="xgb.json"), treelite.frontend.load_xgboost_model("lite.json"), mapping


def codes(frame):
    columns = [each.cat.codes.where(each.notna()) if each.dtype == "category" else each for _, each in frame.items()]
    return np.column_stack(columns).astype(np.float32)


def mixed(seed, towns=TOWNS):
    """A frame with all kinds of column, and a signal that depends on each."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "flat": "same",
            "größe": random.normal(size=ROWS),
            "town": random.choice(towns, ROWS),
            "count": random.integers(-2, 3, ROWS).astype(float),
            "shop": (random.zipf(1.3, ROWS) % 500).astype(str).astype(object) + "s",
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 10**8, ROWS), "s"),
            "mark": np.where(random.random(ROWS) < 0.5, 1.0, np.nan),
            "note": np.where(random.random(ROWS) < 0.5, "seen", None),
        }
    )
    signal = frame["größe"] + frame["town"].str.len() % 3 + (frame["count"] == 0) + frame["shop"].str.len() % 2
    signal += frame["when"].dt.year % 2 + frame["mark"].isna() - frame["note"].isna()
    for name in ("größe", "town", "count", "shop", "when"):
        absent = random.random(ROWS) < 0.1
        frame[name], signal = frame[name].mask(absent), signal + absent
    return frame, ((signal - signal.mean()) / signal.std()).to_numpy() + random.normal(0, 0.3, ROWS)


def squared(label, margin):
    return margin - (label if margin.ndim == 1 else label[:, None] * [1, -1]), np.ones_like(margin)


def grades(signal):
    return np.digitize(signal, [-0.5, 0.5])


RANKING = {"group": "query"}
CASES = {
    "squared": (lambda signal: signal + 1000, {}),
    "deep": (np.array, {"max_depth": 30, "min_child_weight": 0, "reg_lambda": 0, "eta": 0.5}),
    "long": (np.array, {"rounds": 150, "max_depth": 3, "eta": 0.1}),
    "zero as missing": (np.array, {"zero_as_missing": True}),
    "absolute": (np.array, {"objective": "reg:absoluteerror"}),
    "huber": (np.array, {"objective": "reg:pseudohubererror", "huber_slope": 2}),
    "median": (np.array, {"objective": "reg:quantileerror"}),
    "quantiles": (np.array, {"objective": "reg:quantileerror", "quantile_alpha": [0.4, 0.5, 0.6]}),
    "poisson": (grades, {"objective": "count:poisson"}),
    "gamma": (np.exp, {"objective": "reg:gamma"}),
    "tweedie": (grades, {"objective": "reg:tweedie", "tweedie_variance_power": 1.2}),
    "binary": (lambda signal: np.where(signal > 1, "früh", "spät"), {"scale_pos_weight": 3}),
    "shares": (lambda signal: 1 / (1 + np.exp(-signal)), {"objective": "reg:logistic"}),
    "multiclass": (lambda signal: np.array(["c", "a", "é"])[grades(signal)], {}),
    "softmax of two": (lambda signal: signal > 0, {"objective": "multi:softprob"}),
    "ndcg": (grades, {"objective": "rank:ndcg", **RANKING}),
    "pairwise": (grades, {"objective": "rank:pairwise", "ndcg_exp_gain": False, **RANKING}),
    "map": (lambda signal: 1 * (signal > 0), {"objective": "rank:map", **RANKING}),
    "custom": (np.array, {"objective": squared}),
    "custom outputs": (np.array, {"objective": squared, "num_class": 2}),
}


@pytest.mark.parametrize("case", CASES)
def test_every_objective_on_every_kind_of_column(case, prepared):
    (frame, signal), (label_of, options) = mixed(0), CASES[case]
    table = frame.assign(y=label_of(signal), **({"query": np.arange(ROWS) // 20} if "group" in options else {}))
    model = extboost.train(table, label="y", **{"rounds": 8, "max_bin": 64, **options})
    booster, forest, mapping = exported(model)
    new = pd.concat([frame, mixed(1, [*TOWNS, "never seen"])[0]], ignore_index=True)
    given, ours = prepared(new, mapping), model.predict(new)
    assert booster.feature_names == list(frame) and mapping["classes"] == (model.task.classes and [*model.task.classes])
    agree(booster.predict(xgboost.DMatrix(given, enable_categorical=True)), ours)
    agree(xgboost.Booster(model_file="lite.json").inplace_predict(given), ours)
    scores = treelite.gtil.predict(forest, codes(given)).reshape(len(new), -1)
    agree(np.sort(scores) if mapping["quantiles"] else scores, ours)
    if case == "deep":
        assert max(tree.depth() for tree in model.trees) >= 20
        kinds = [column["kind"] for column in mapping["columns"]]
        assert kinds == ["unused", "number", "category", "number", "category", "time", "number", "category"]
        assert [mapping["columns"][at]["other"] for at in (2, 4)] == [None, "(other)"]


def test_xgboost_recodes_categories_that_come_in_another_order(prepared):
    frame, signal = mixed(0)
    model = extboost.train((frame, signal), rounds=5, max_bin=8)
    booster, _, mapping = exported(model)
    given = prepared(frame, mapping)
    for name in ("town", "shop"):
        given[name] = given[name].cat.reorder_categories(given[name].cat.categories[::-1])
    agree(booster.inplace_predict(given), model.predict(frame))


def test_categories_that_are_not_plain_text(prepared):
    frame = pd.DataFrame({"zip": [1.0, 20.0, np.nan] * 70, "new": [True, False] * 105, "town": [" a", "", "b "] * 70})
    frame["town"] = frame["town"].sample(frac=1, random_state=0).to_numpy()
    label = frame["zip"].fillna(9) + 5 * frame["new"] + 3 * frame["town"].map({" a": 0, "": 2, "b ": 1})
    model = extboost.train((frame, label), rounds=5, categorical=["zip", "new"])
    booster, _, mapping = exported(model)
    agree(booster.inplace_predict(prepared(frame, mapping)), model.predict(frame))


def test_the_name_for_rare_values_is_no_real_one(prepared):
    town = ["(other)"] * 100 + ["b"] * 100 + [f"town {index}" for index in range(100)]
    frame = pd.DataFrame({"town": town})
    model = extboost.train((frame, np.repeat([0.0, 1, 2], 100)), rounds=3, max_bin=4)
    booster, _, mapping = exported(model)
    assert mapping["columns"][0]["other"] == "((other))"
    agree(booster.inplace_predict(prepared(frame, mapping)), model.predict(frame))


@pytest.mark.parametrize(
    ("objective", "link"),
    [("count:poisson", np.exp), ("reg:squarederror", np.array), ("binary:logistic", scipy.special.expit)],
)
def test_offset_and_exposure_are_the_base_margin(objective, link, prepared, caplog):
    frame, signal = mixed(0)
    frame = frame.assign(prior=np.cos(np.arange(ROWS)), years=np.linspace(0.1, 3, ROWS), y=1.0 * (signal > 0.5))
    model = extboost.train(frame, label="y", offset="prior", exposure="years", objective=objective, rounds=8)
    booster, forest, mapping = exported(model)
    assert "'prior' + log('years') as the base_margin" in caplog.text
    given, margin = prepared(frame, mapping), (frame[mapping["offset"]] + np.log(frame[mapping["exposure"]])).to_numpy()
    agree(booster.inplace_predict(given, base_margin=margin), model.predict(frame))
    agree(link(treelite.gtil.predict(forest, codes(given), pred_margin=True).ravel() + margin), model.predict(frame))


@pytest.mark.parametrize("variant", ["plain", "zero_as_missing", "with NaN"])
def test_sparse_input(variant, caplog):
    random = np.random.default_rng(0)
    dense = random.normal(size=(ROWS, 40)) * (random.random((ROWS, 40)) < 0.2)
    dense[:, [0, 7, 39]] = 0
    label = dense[:, 1:20].sum(axis=1) + (dense[:, 3] == 0)
    if variant == "with NaN":
        dense[label > 2, 5] = np.nan
    matrix = scipy.sparse.csr_array(dense)
    model = extboost.train((matrix, label), rounds=15, max_depth=8, zero_as_missing=variant == "zero_as_missing")
    booster, forest, mapping = exported(model)
    ours = model.predict(matrix)
    assert booster.num_features() == mapping["sparse_width"] == 40
    assert mapping["dense_only"] == ["f5"] * (variant == "with NaN") and ("'f5'" in caplog.text) == (
        variant == "with NaN"
    )
    if not mapping["dense_only"]:
        agree(booster.predict(xgboost.DMatrix(matrix)), ours)
        agree(treelite.gtil.predict(forest, scipy.sparse.csr_matrix(matrix, dtype=np.float32)), ours)
    agree(booster.inplace_predict(dense, missing=0 if mapping["zero_as_missing"] else np.nan), ours)


def test_values_at_the_thresholds_and_beyond_all_numbers():
    most = np.finfo(np.float32).max
    values = np.array([-np.inf, -most, -1e-40, 0, 1e-45, 0.1, np.nextafter(np.float32(0.1), 1), most, np.inf, np.nan])
    features = np.repeat(values, 5).astype(np.float32)[:, None]
    model = extboost.train((features, np.repeat(np.arange(10.0) ** 2, 5)), rounds=10, max_depth=10, reg_lambda=0)
    booster, forest, _ = exported(model)
    assert len(np.unique(model.predict(features))) == len(values)
    agree(booster.inplace_predict(features), model.predict(features))
    agree(treelite.gtil.predict(forest, features), model.predict(features))


def test_an_early_stopped_model_ends_at_its_best_round_and_explains_itself(prepared):
    (frame, signal), valid = mixed(0), mixed(1)
    model = extboost.train((frame, signal), valid=valid, rounds=200, eta=0.8, early_stopping_rounds=3)
    booster, _, mapping = exported(model)
    assert booster.num_boosted_rounds() == model.best_round + 1 < 100
    matrix = xgboost.DMatrix(prepared(frame[:200], mapping), enable_categorical=True)
    agree(booster.predict(matrix, pred_contribs=True).sum(axis=1), model.predict(frame[:200]))


@pytest.mark.parametrize("name", ["a<b", "x[0]", "bell\a"])
def test_names_that_xgboost_cannot_take_leave_the_columns_to_their_order(name):
    features = np.random.default_rng(0).normal(size=(200, 2))
    model = extboost.train({"first": features[:, 0], name: features[:, 1], "y": features.sum(1)}, label="y", rounds=3)
    booster, _, mapping = exported(model)
    assert not mapping["named"] and [column["name"] for column in mapping["columns"]] == ["first", name]
    agree(booster.predict(xgboost.DMatrix(features)), model.predict(features))


def test_a_model_without_a_split():
    booster, forest, _ = exported(extboost.train((np.ones((9, 2)), np.arange(9.0)), rounds=2))
    assert booster.inplace_predict(np.ones((1, 2))) == treelite.gtil.predict(forest, np.ones((1, 2))).item() == 4


def test_a_split_finer_than_float32_is_refused_until_the_remedy_is_taken(prepared):
    frame = pd.DataFrame({"day": np.tile(np.arange(20180101, 20180131), 10), "x": np.arange(300.0)})
    data = (frame, frame["day"] % 2 + frame["x"] / 100)
    with pytest.raises(extboost.DataError, match=r"splits 'day' more finely.*--float32"):
        extboost.export(extboost.train(data, rounds=5), "xgb.json")
    assert not list(Path().glob("*xgb*"))
    model = extboost.train(data, rounds=5, float32=True)
    booster, _, mapping = exported(model)
    agree(booster.inplace_predict(prepared(frame, mapping)), model.predict(frame))
