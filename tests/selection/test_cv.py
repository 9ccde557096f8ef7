"""Folds that share their passes must score as trainings of their own do."""

import numpy as np
import pytest

import extboost
from extboost import DataError, UsageError
from extboost.folds import group
from tests.selection.conftest import QUICK, trees


def test_two_folds_are_a_split_in_halves(store):
    for options in (
        {},
        {"split_by": "customer", "where": "smooth > 0", "drop": ["x0"]},
        {"label": "kind", "metric": ["mlogloss", "merror"]},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]},
        {"label": "amount", "exposure": "years"},
        {"tree_method": "approx"},
        {"max_leaves": 5},
    ):
        expected = extboost.train(store, valid_fraction=0.5, **options, **QUICK).history["valid"]
        fold = extboost.cv(store, folds=2, **options, **QUICK).folds[1]
        assert fold == {name: pytest.approx(curve, rel=1e-6) for name, curve in expected.items()}, options


def test_ranking_folds_keep_long_queries_whole(ranked):
    (expected,) = extboost.train(ranked[1], valid_fraction=0.5, **QUICK).history["valid"].values()
    assert list(extboost.cv(ranked[1], folds=2, **QUICK).folds[1].values()) == [pytest.approx(expected)]


def test_each_row_is_scored_once_and_with_its_entity(store, table):
    scored = []

    def note(label, prediction):
        scored.append(label.copy())
        return prediction

    extboost.cv(store, folds=4, split_by="customer", rounds=1, metric=note, threads=1)
    customer = dict(zip(table["y"].to_pylist(), table["customer"].to_pylist(), strict=True))
    assert sorted(np.concatenate(scored)) == sorted(customer)
    folds = [{customer[label] for some in scored[fold::4] for label in some} for fold in range(4)]
    assert sum(map(len, folds)) == len(set(customer.values()))


def test_forward_folds_learn_only_from_the_past(store, table):
    result, days = extboost.cv(store, folds=2, forward="day", **QUICK), table["day"].to_pylist()
    for fold, (start, end) in zip(result.folds, [(2999, 5999), (5999, 8999)], strict=True):
        model = extboost.train(store, where=f"day <= '{days[end]}'", valid_where=f"day > '{days[start]}'", **QUICK)
        assert fold["rmse"] == pytest.approx(model.history["valid"]["rmse"])


@pytest.mark.parametrize("together", [True, False])
def test_it_stops_by_the_mean_and_refits(store, tmp_path, monkeypatch, together):
    if not together:
        monkeypatch.setattr(group, "MOST_BLOCK_MARGINS", 2048)
    options = {"folds": 3, "eta": 0.4, "max_depth": 8}
    whole = extboost.cv(store, rounds=40, **options)
    curves = np.array([fold["rmse"] for fold in whole.folds])
    assert whole.mean["rmse"] == pytest.approx(curves.mean(axis=0))
    assert whole.spread["rmse"] == pytest.approx(curves.std(axis=0, ddof=1))
    result = extboost.cv(store, rounds=40, early_stopping_rounds=1, refit=True, model=tmp_path / "m.json", **options)
    best = int(np.argmax(np.diff(whole.mean["rmse"]) >= 0))
    assert 4 < result.best_round == best
    assert extboost.load(tmp_path / "m.json").history == {"cv": result.mean}
    assert result.mean["rmse"] == whole.mean["rmse"][: best + 2]
    assert trees(extboost.load(tmp_path / "m.json")) == trees(
        extboost.train(store, rounds=best + 1, eta=0.4, max_depth=8)
    )


def test_folds_share_their_passes_and_the_budget_changes_no_score(store, streamed):
    options = {"subsample": 0.7, "colsample_bytree": 0.7, **QUICK}
    resident = extboost.cv(store, threads=1, **options)
    streamed()
    result = extboost.cv(store, threads=3, **options)
    assert result.folds == resident.folds
    assert result.summary["passes"] <= 1.5 * extboost.train(store, **options).summary["passes"]


def test_gradient_sampling_scores_near_all_rows(store):
    sampled = extboost.cv(store, folds=3, sampling_method="gradient_based", subsample=0.4, **QUICK)
    assert sampled.best_score == pytest.approx(extboost.cv(store, folds=3, **QUICK).best_score, rel=0.05)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"split_by": "colour"}, DataError, "none may be empty"),
        ({"forward": "customer"}, UsageError, "needs dates or numbers"),
        ({"forward": "amount"}, DataError, "is not null"),
        ({"model": "m.json"}, UsageError, "--refit"),
        ({"valid_fraction": 0.2}, UsageError, "no option"),
    ],
    ids=range(5),
)
def test_folds_that_cannot_be_made_are_refused(store, options, error, message):
    with pytest.raises(error, match=message):
        extboost.cv(store, **options, **QUICK)
