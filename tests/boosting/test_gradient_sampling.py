"""Gradient-based sampling: fair draws, leaves from all rows, and one model wherever the sample is kept."""

import dataclasses
import logging

import numpy as np
import pytest
import scipy.sparse

import extboost
import extboost.boosting.sample as sample
import extboost.boosting.scans as scans
from extboost.boosting.allotment import allot
from extboost.boosting.picking import pick
from tests import tables

SAMPLED = {"sampling_method": "gradient_based", "subsample": 0.2}
OPTIONS = SAMPLED | {"rounds": 5, "max_depth": 5}


def squeeze(monkeypatch, **limits):
    monkeypatch.setattr(scans, "allot", lambda *given: dataclasses.replace(allot(*given), **limits))


GRADIENTS = {
    "normal": lambda rng: rng.normal(size=500),
    "heavy tails": lambda rng: rng.standard_cauchy(500) ** 3,
    "equal": lambda rng: np.ones(500),
    "tiny": lambda rng: rng.normal(size=500) * 1e-200,
    "mostly zero": lambda rng: rng.normal(size=500) * (rng.random(500) < 0.03),
}


@pytest.mark.parametrize("count", [1, 50, 499, 500])
@pytest.mark.parametrize("case", GRADIENTS)
def test_each_row_stands_for_itself_on_average(case, count):
    gradient = GRADIENTS[case](np.random.default_rng(0))
    hessian, trials = (gradient != 0) * 1.0, 2000
    stood_for = np.zeros((trials, 500))
    for trial in range(trials):
        rows, weights = pick(gradient[None], hessian[None], count, np.uint64(trial * 7919 + 1) ** np.uint64(2), 0)
        assert len(rows) == count
        stood_for[trial] = np.bincount(rows, weights, 500)
    for values in (np.abs(gradient) / np.abs(gradient).max(), hessian, hessian * (np.arange(500) % 10 == 0)):
        totals = stood_for @ values
        assert abs(totals.mean() - values.sum()) <= 4 * totals.std() / trials**0.5 + 1e-3 * values.sum()


def test_large_gradients_are_always_drawn_and_not_weighted_up():
    gradient = np.random.default_rng(0).normal(size=(1, 10_000))
    gradient[0, [7, 5000, 9999]] = [1e5, -1e4, 1e3]
    rows, weights = pick(gradient, np.ones_like(gradient), 100, np.uint64(1), 0)
    assert weights[np.isin(rows, [7, 5000, 9999])].tolist() == [1, 1, 1]
    assert len(set(rows.tolist())) > 95


@pytest.mark.parametrize("drop", [(), ("city", "colour", "flag", "x7")])
def test_leaves_are_fitted_to_all_rows(drop):
    table = tables.mixed(150_000)
    label, weight = table["y"].to_numpy(), table["w"].to_numpy()
    margins = np.full(len(label), np.average(label, weights=weight))
    for rounds in (1, 2, 3):
        options = OPTIONS | {"rounds": rounds, "subsample": 0.01}
        model = extboost.train(table, label="y", weight="w", drop=drop, **options)
        steps = model.predict(table) - margins
        _, leaf = np.unique(steps.round(7), return_inverse=True)
        fitted = 0.3 * np.bincount(leaf, weight * (label - margins)) / (np.bincount(leaf, weight) + 1)
        assert leaf.max() > 15
        np.testing.assert_allclose(steps, fitted[leaf], atol=1e-6)
        assert model.trees[-1].cover[0] == pytest.approx(weight.sum())
        margins += steps


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_fifth_of_the_rows_is_nearly_as_good_as_all(classes):
    options = {"label": "y", "drop": "city", "rounds": 40, "max_depth": 4, "valid": tables.mixed(50_000, 1, classes)}
    options |= {"objective": "multi:softprob"} if classes > 2 else {}
    table = tables.mixed(150_000, 0, classes)
    assert extboost.train(table, **options | SAMPLED).best_score < 1.01 * extboost.train(table, **options).best_score


@pytest.mark.parametrize("subsample", [0.001, 0.2, 0.9])
@pytest.mark.parametrize(
    "limits",
    [
        {"threads": 1, "resident_bytes": [0]},
        {"holds_sample": False},
        {"holds_sample": False, "resident_bytes": [0], "histograms": 3},
    ],
)
def test_one_model_wherever_the_sample_is(mixed_store, saved_bytes, monkeypatch, limits, subsample):
    options = OPTIONS | {"subsample": subsample, "threads": 3}
    reference = extboost.train(mixed_store, **options)
    squeeze(monkeypatch, **limits)
    model = extboost.train(mixed_store, **options)
    assert saved_bytes(model) == saved_bytes(reference)
    assert (model.summary["passes"] <= OPTIONS["rounds"] + 3) == ("holds_sample" not in limits)


def test_sparse_entries_may_outgrow_the_sample(saved_bytes, monkeypatch, caplog):
    x = scipy.sparse.random(150_000, 300, 0.01, "csr", rng=0)
    data = x, np.asarray(x[:, :40].sum(axis=1)).ravel()
    reference = extboost.train(data, **OPTIONS | {"subsample": 0.9})
    monkeypatch.setattr(sample, "_ENTRY_ROOM", 0.5)
    with caplog.at_level(logging.INFO, "extboost"):
        model = extboost.train(data, **OPTIONS | {"subsample": 0.9})
    assert saved_bytes(model) == saved_bytes(reference)
    assert reference.summary["passes"] <= OPTIONS["rounds"] + 3 < model.summary["passes"]
    assert "too many entries" in caplog.text


@pytest.mark.parametrize("seed", range(6))
def test_monotone_constraints_hold_after_the_leaves_are_refitted(seed):
    rng = np.random.default_rng(seed)
    x = rng.random((20_000, 3)).astype("f4")
    label = np.sin(9 * x[:, 0]) + np.cos(7 * x[:, 1]) * x[:, 2] + rng.normal(size=len(x))
    model = extboost.train((x, label), monotone_constraints=(1, -1, 0), **OPTIONS | {"subsample": 0.01, "rounds": 20})
    for column, sign in enumerate((1, -1)):
        grid = np.repeat(x[:200, None], 100, axis=1)
        grid[:, :, column] = np.linspace(0, 1, 100)
        slopes = sign * np.diff(model.predict(grid.reshape(-1, 3)).reshape(200, 100))
        assert slopes.min() >= -1e-12 and slopes.max() > 0


@pytest.mark.parametrize(
    ("options", "lengths"),
    [
        ({"objective": "reg:absoluteerror"}, None),
        ({"objective": "count:poisson"}, None),
        ({"tree_method": "approx", "sketch_eps": 0.1}, None),
        ({"group": "query", "objective": "rank:ndcg"}, [20] * 4000),
        ({"group": "query", "objective": "rank:pairwise", "metric": "ndcg@1000"}, [10] * 1000 + [70_000]),
    ],
)
def test_other_losses_learn_alike_wherever_the_sample_is(saved_bytes, monkeypatch, options, lengths):
    x, signal = tables.few_valued(80_000)
    table = {f"x{j}": column for j, column in enumerate(x.T)} | {"y": np.clip(signal + 1, 0, 4).round()}
    table |= {"query": np.repeat(np.arange(len(lengths)), lengths)} if lengths else {}
    options = OPTIONS | options | {"label": "y", "valid": table}
    model = extboost.train(table, **options)
    whole = extboost.train(table, **options | {"sampling_method": "uniform", "subsample": 1})
    assert model.best_score == pytest.approx(whole.best_score, rel=0.05)
    squeeze(monkeypatch, holds_sample=False, resident_bytes=[0, 0])
    assert saved_bytes(extboost.train(table, **options)) == saved_bytes(model)


def test_a_training_that_waits_for_its_disks_names_the_option(mixed_store, monkeypatch, caplog):
    extboost.train(mixed_store, rounds=1, max_depth=2, max_read_rate="20M")
    assert not caplog.records  # reading once is no reason
    squeeze(monkeypatch, resident_bytes=[0])
    extboost.train(mixed_store, rounds=1, max_depth=2, max_read_rate="5M")
    assert "--sampling-method gradient_based" in caplog.text


def test_it_needs_a_share_to_draw():
    with pytest.raises(extboost.UsageError, match="Add --subsample"):
        extboost.train("unread.csv", sampling_method="gradient_based")
