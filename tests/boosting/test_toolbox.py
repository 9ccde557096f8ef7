"""Constraints, sampling, tree methods, callbacks and continued training."""

import numpy as np
import pyarrow as pa
import pytest

import extboost
from tests import tables

METHODS = [
    {},
    {"tree_method": "approx", "sketch_eps": 0.1},
    {"tree_method": "approx", "proposal": "local", "sketch_eps": 0.2},
    {"tree_method": "exact", "gamma": 0.5},
]
SAMPLING = {"subsample": 0.6, "colsample_bytree": 0.8, "colsample_bylevel": 0.8, "colsample_bynode": 0.8}


def split_names(model, tree):
    return [model.features[feature].name for feature in tree.feature if feature >= 0]


@pytest.mark.parametrize("method", METHODS, ids=str)
@pytest.mark.parametrize("seed", range(12))
def test_no_monotone_constraint_is_ever_violated(method, seed):
    rng = np.random.default_rng(seed)
    rows, signs = int(rng.integers(50, 3_000)), [1, -1, *rng.integers(-1, 2, 2).tolist()]
    x = rng.normal(size=(rows, 4)).round(rng.integers(0, 4))
    y = np.sin(3 * x) @ rng.normal(size=4) + x @ signs * 0.5 + x[:, 0] * x[:, 2] + rng.normal(size=rows)
    x[rng.random(x.shape) < rng.choice([0, 0.2])] = np.nan
    options = method | (SAMPLING if seed % 2 else {}) | {"max_depth": int(rng.integers(1, 10))}
    objective = ["reg:squarederror", "binary:logistic", "reg:absoluteerror"][seed % 3]
    y = y > 0 if seed % 3 == 1 else y
    model = extboost.train((x, y), objective=objective, rounds=12, monotone_constraints=signs, **options)
    moved = 0
    for column in np.flatnonzero(signs):
        probes = np.repeat(x[:40], 120, axis=0)
        probes[:, column] = np.tile(np.linspace(-4, 4, 120), 40)
        steps = np.diff(model.predict(probes).reshape(40, 120)) * signs[column]
        assert steps.min() >= 0
        moved += steps.sum()
    assert moved > 0


def test_constraints_mean_the_same_however_they_are_written(saved_bytes):
    x, y = tables.few_valued(2_000, columns=8)
    spellings = [
        ({"f0": 1, "f2": -1}, [["f0", "f1"], ["f2", "f3"]]),
        (["f2=-1", "f0=+1"], ["f0,f1", "f2,f3"]),
        ("(1, 0, -1)", "[[0, 1], [2, 3]]"),
        ((1, 0, -1, 0), [[0, 1], [3, 2]]),
    ]
    models = [extboost.train((x, y), rounds=2, monotone_constraints=m, interaction_constraints=i) for m, i in spellings]
    assert len(set(map(saved_bytes, models))) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone_constraints": "smoth=1"}, "Did you mean 'smooth'"),
        ({"monotone_constraints": "city=1"}, "have no order"),
        ({"monotone_constraints": "smooth=2"}, "takes 1, -1 or 0"),
        ({"monotone_constraints": [1] * 8 + [0] * 20}, "reaches past the 13 features"),
        ({"interaction_constraints": "[0, 1]"}, "takes groups"),
        ({"tree_method": "exact"}, "--max-bin all"),
        ({"tree_method": "approx", "sketch_eps": 0.001}, "--max-bin 4000"),
        ({"sketch_eps": 0.1}, "Add --tree-method approx"),
    ],
    ids=str,
)
def test_what_cannot_be_honoured_is_refused(mixed_store, options, message):
    with pytest.raises(extboost.UsageError, match=message):
        extboost.train(mixed_store, rounds=1, **options)


def test_a_sample_has_its_share_of_the_rows_and_all_rows_move():
    x = np.tile(np.arange(4.0), 50_000)[:, None]
    model = extboost.train((x, 3 * x[:, 0]), rounds=30, subsample=0.25)
    covers = [tree.cover[0] for tree in model.trees]
    assert covers == pytest.approx([50_000] * 30, rel=0.02)
    assert len(set(covers)) > 20
    assert model.predict(x[:4]) == pytest.approx([0, 3, 6, 9], abs=1e-3)


def test_samples_with_hardly_any_rows_train():
    x = np.random.default_rng(0).random((2**16 + 1, 1))
    model = extboost.train((x, x[:, 0]), rounds=40, subsample=0.001)
    assert np.std(model.predict(x) - x[:, 0]) < 0.02
    empty = extboost.train((x[:5], x[:5, 0]), rounds=3, subsample=1e-6)
    assert empty.predict(x[:2]) == pytest.approx([x[:5].mean()] * 2)


def test_columns_are_sampled_by_tree_and_by_level():
    x = np.random.default_rng(0).random((5_000, 10))
    by_tree = extboost.train((x, x.sum(axis=1)), rounds=20, colsample_bytree=0.3)
    assert {len(set(split_names(by_tree, tree))) for tree in by_tree.trees} == {3}
    assert len(by_tree.features) == 10
    by_level = extboost.train((x, x.sum(axis=1)), rounds=10, max_depth=2, colsample_bylevel=0.1)
    names = [split_names(by_level, tree) for tree in by_level.trees]
    assert all(left == right for _, left, right in names) and any(root != left for root, left, _ in names)
    by_node = extboost.train((x, x.sum(axis=1)), rounds=10, max_depth=2, colsample_bynode=0.1)
    assert any(left != right for _, left, right in (split_names(by_node, tree) for tree in by_node.trees))


def test_the_seed_decides_the_sample(mixed_store):
    first, again, other = (extboost.train(mixed_store, rounds=1, seed=seed, **SAMPLING) for seed in (1, 1, 2))
    assert first.trees[0].cover[0] == again.trees[0].cover[0] != other.trees[0].cover[0]


def test_a_global_proposal_follows_the_hessian_and_a_local_one_refines():
    x = np.arange(200.0).repeat(10)
    table = {"x": x, "y": x**1.5, "w": np.where(x < 100, 1, 4)}
    options = {"label": "y", "weight": "w", "rounds": 1, "reg_lambda": 0, "tree_method": "approx", "sketch_eps": 0.2}
    thresholds = {
        proposal: set(tree.threshold[tree.feature >= 0])
        for proposal in ("global", "local")
        for tree in extboost.train(table, proposal=proposal, **options).trees
    }
    assert thresholds["global"] == {100, 125, 150, 175}  # each fifth of the weight
    assert len(thresholds["local"]) > 30


def test_callbacks_see_scores_set_eta_and_stop():
    table, seen = tables.mixed(2_000), []

    def watch(end):
        seen.append(end.scores["valid"]["rmse"])
        end.eta = 1e-9
        return end.round == 2

    model = extboost.train(table, label="y", valid=table, callbacks=[watch])
    assert model.rounds == 3
    assert seen == model.history["valid"]["rmse"] == pytest.approx([seen[0]] * 3)


def test_the_stop_metric_names_a_set_and_a_metric():
    training, held_out = tables.mixed(1_500, 0, classes=2), tables.mixed(1_500, 1, classes=2)
    sets = {"held": held_out, "train": training}
    model = extboost.train(training, label="y", valid=sets, stop_metric="held:auc", early_stopping_rounds=3)
    assert list(model.history["held"]) == ["logloss", "auc"]
    assert model.best_score == max(model.history["held"]["auc"]) < 0.99
    assert model.rounds == np.argmax(model.history["held"]["auc"]) + 1


@pytest.mark.parametrize(
    ("classes", "objective"), [(0, "reg:squarederror"), (0, "reg:absoluteerror"), (3, "multi:softprob")]
)
@pytest.mark.parametrize("first", [1, 19])
def test_a_continued_model_is_the_unbroken_one(saved_bytes, tmp_path, classes, objective, first):
    store = extboost.ingest(tables.mixed(70_000, 0, classes), label="y", weight="w", shards=tmp_path / "s")
    options = {"valid": tables.mixed(2_000, 1, classes), **SAMPLING}
    extboost.train(store, objective=objective, rounds=first, **options).save(tmp_path / "first.json")
    continued = extboost.train(store, init_model=tmp_path / "first.json", rounds=2, **options)
    unbroken = extboost.train(store, objective=objective, rounds=first + 2, **options)
    assert saved_bytes(continued) == saved_bytes(unbroken)


def test_a_model_continues_on_an_appended_store_but_not_on_other_cuts(tmp_path):
    old, new = tables.mixed(5_000, 0), tables.mixed(5_000, 1)
    model = extboost.train(extboost.ingest(old, label="y", shards=tmp_path / "s"), rounds=3)
    store, both = extboost.ingest(new, append=True, shards=tmp_path / "s"), pa.concat_tables([old, new])
    continued = extboost.train(store, init_model=model, rounds=1, eta=1, reg_lambda=0, max_depth=1)
    steps, leaf = np.unique((continued.predict(both) - model.predict(both)).round(9), return_inverse=True)
    assert steps == pytest.approx(np.bincount(leaf, both["y"] - model.predict(both)) / np.bincount(leaf), abs=1e-6)
    with pytest.raises(extboost.UsageError, match="cannot be continued exactly"):
        extboost.train(new, label="y", init_model=model)


def test_early_stopping_never_cuts_into_the_initial_model():
    x, y = tables.few_valued(1_000)
    model = extboost.train((x, y), rounds=10)
    assert extboost.train((x, y), init_model=model, valid=(x, -y), early_stopping_rounds=2).rounds == 10


def test_a_model_without_splits_is_warned_about(caplog):
    x, y = tables.few_valued(1_000)
    extboost.train((x, y * 1e-6), rounds=2)
    assert "No tree has a split" in caplog.text
