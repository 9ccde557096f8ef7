import numpy as np
import pyarrow as pa
import pytest
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

import extboost
from tests import tables


def test_reproduces_the_published_diabetes_run():
    x_train, x_test, y_train, y_test = train_test_split(*load_diabetes(return_X_y=True), test_size=0.2, random_state=42)
    model = extboost.train(
        (x_train, y_train),
        valid={"train": (x_train, y_train), "test": (x_test, y_test)},
        **dict(rounds=200, max_depth=3, eta=0.05, reg_lambda=2, reg_alpha=0.5),  # noqa: C408
    )
    train_rmse = np.array(model.history["train"]["rmse"])
    assert train_rmse[[0, 1, 10, 50]] == pytest.approx([76.08309, 74.34324, 62.44810, 45.84480], abs=0.05)
    assert min(model.history["test"]["rmse"]) == pytest.approx(52.02, rel=0.01)


@pytest.mark.parametrize(("classes", "objective"), [(0, None), (2, None), (4, "multi:softprob")])
@pytest.mark.parametrize("max_bin", [256, 2000])
def test_validation_on_bins_agrees_with_prediction_on_values(classes, objective, max_bin):
    training, held_out = tables.mixed(80_000, 0, classes), tables.mixed(30_000, 1, classes)
    model = extboost.train(
        training, label="y", weight="w", objective=objective, max_bin=max_bin, valid=held_out, rounds=8, max_depth=7
    )
    ((metric, scores),) = model.history["valid"].items()
    assert scores[-1] == pytest.approx(model.evaluate(held_out)["metrics"][metric], rel=1e-9)
    assert scores[-1] < 0.85 * scores[0]
    assert {"city", "colour", "flag", "x7", "smooth"} <= set(model.importance())


def test_each_leaf_is_the_newton_step_of_the_rows_that_reach_it(mixed_table, mixed_store):
    model = extboost.train(mixed_store, rounds=1, max_depth=9, eta=1, reg_lambda=3)
    label, weight = mixed_table["y"].to_numpy(), mixed_table["w"].to_numpy()
    mean = np.average(label, weights=weight)
    steps, leaf = np.unique(model.predict(mixed_table) - mean, return_inverse=True)
    assert len(steps) > 300
    expected = np.bincount(leaf, weight * (label - mean)) / (np.bincount(leaf, weight) + 3)
    assert steps == pytest.approx(expected, abs=5e-4)  # a row's 16-bit gradient has steps of 1e-3


def test_a_round_takes_at_most_max_depth_passes(mixed_store):
    assert extboost.train(mixed_store, rounds=5, max_depth=4).summary["passes"] == 20


def test_early_stopping_keeps_the_best_round():
    training, held_out = tables.mixed(1_000, 0), tables.mixed(1_000, 1)
    model = extboost.train(training, label="y", valid=held_out, rounds=500, early_stopping_rounds=4)
    scores = model.history["valid"]["rmse"]
    assert model.best_round == np.argmin(scores) == len(scores) - 5
    assert model.rounds == model.best_round + 1
    assert model.evaluate(held_out)["metrics"]["rmse"] == pytest.approx(model.best_score)


def test_missing_values_learn_their_own_side():
    x = np.tile([0.0, 1.0, np.nan], 100)
    for label in ([0, 1, 0], [0, 1, 1], [0, 0, 1]):
        model = extboost.train({"x": x, "y": np.tile(label, 100)}, label="y", rounds=5, max_depth=1)
        assert (model.predict({"x": x[:3]}) > 0.5).tolist() == label


def test_one_split_separates_categories_that_no_order_of_names_would():
    names = np.array(list("abcdefghijkl") * 50)
    label = np.isin(names, list("adehl")) * 10.0
    model = extboost.train(
        {"c": names, "y": label}, label="y", objective="reg:squarederror", rounds=1, eta=1, max_depth=1
    )
    assert model.predict({"c": names}) == pytest.approx(label, abs=0.05)


@pytest.mark.parametrize("rows", [1, 2, 2**16 + 1])
def test_tiny_data_and_a_last_block_of_one_row(rows):
    table = pa.table({"x": np.zeros(rows), "y": np.arange(rows) + 3.0})
    model = extboost.train(table, label="y", objective="reg:squarederror", rounds=2)
    assert model.predict(table) == pytest.approx(np.full(rows, (rows + 5) / 2))


def test_an_ingest_option_is_refused_on_a_store(mixed_store):
    with pytest.raises(extboost.UsageError, match="--max-bin is settled"):
        extboost.train(mixed_store, max_bin=16)
