"""A stopped training, resumed, writes the bytes of an unbroken one."""

import numpy as np
import pytest
from scipy import sparse

import extboost
from extboost.boosting import checkpoint_file, checkpoints
from extboost.runtime.budget import Budget
from tests import forging, tables

SAMPLED = {"sampling_method": "gradient_based", "subsample": 0.2}
VARIANTS = {
    "plain": {},
    "uniform": {"subsample": 0.5, "colsample_bynode": 0.5},
    "sampled": SAMPLED,
    "sampled quantiles": SAMPLED | {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]},
    "sampled and deep": SAMPLED | {"max_depth": 10, "monotone_constraints": {"smooth": 1}},
    "absolute": {"objective": "reg:absoluteerror"},
    "approx": {"tree_method": "approx", "max_leaves": 9},
}


def stopping_at(number):
    def stop(end):
        if end.round == number:
            raise KeyboardInterrupt

    return stop


def cool_down(end):
    end.eta *= 0.9


def interrupt(data, number, callbacks=(), **options):
    with pytest.raises(KeyboardInterrupt):
        extboost.train(data, callbacks=[*callbacks, stopping_at(number)], **options)


def assert_resumes(data, folder, stops, **options):
    whole = extboost.train(data, model=folder / "whole.json", **options)
    for number in stops:
        interrupt(data, number, model=folder / "m.json", resume=True, **options)
        assert checkpoint_file.read_heading(folder / "m.json.checkpoint").rounds == number
    resumed = extboost.train(data, model=folder / "m.json", resume=True, **options | {"threads": 3})
    assert (folder / "m.json").read_bytes() == (folder / "whole.json").read_bytes()
    assert resumed.summary["rounds"] < whole.summary["rounds"]
    assert not [path for path in folder.iterdir() if path.suffix in (".checkpoint", ".partial")]
    return whole


@pytest.mark.parametrize("name", VARIANTS)
def test_the_same_bytes(mixed_store, tmp_path, name):
    options = {"rounds": 6, "valid": tables.mixed(2000, 1), "callbacks": [cool_down]} | VARIANTS[name]
    assert_resumes(mixed_store, tmp_path, [1, 2, 4], **options)


@pytest.mark.parametrize("sampling", [{"subsample": 0.5}, SAMPLED])
def test_early_stopping_remembers_its_best_round(tmp_path, sampling):
    data, options = tables.mixed(1500, classes=3), {"label": "y", "objective": "multi:softprob", "eta": 0.8} | sampling
    options |= {"valid": tables.mixed(1000, 1, classes=3), "early_stopping_rounds": 20}
    best = extboost.train(data, **options).best_round
    assert assert_resumes(data, tmp_path, [best + 19], **options).rounds == best + 1


def test_sparse_ranking_from_an_initial_model(tmp_path):
    rng = np.random.default_rng(0)
    x = sparse.random_array((5000, 300), density=0.02, rng=rng, format="csr")
    data = (x, x @ rng.normal(size=300))
    assert_resumes(data, tmp_path, [4], rounds=4, init_model=extboost.train(data, rounds=2), **SAMPLED)
    ranked = {"x": rng.normal(size=5000), "q": np.arange(5000) // 20, "y": rng.integers(0, 4, 5000)}
    assert_resumes(ranked, tmp_path, [2], rounds=4, label="y", group="q", **SAMPLED)


def test_the_same_rows_may_be_stored_another_way_and_given_more_rounds(tmp_path, saved_bytes):
    table = tables.mixed(3000)
    interrupt(table, 2, label="y", rounds=3, model=tmp_path / "m.json")
    store = extboost.ingest(table, label="y", shards=[tmp_path / "a", tmp_path / "b"], compression="zstd")
    resumed = extboost.train(store, rounds=5, model=tmp_path / "m.json", resume=True)
    assert resumed.summary["rounds"] == 3
    assert saved_bytes(resumed) == saved_bytes(extboost.train(store, rounds=5))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": tables.mixed(500, 5)}, "other data"),
        ({"drop": "x0"}, "other data"),
        ({"valid": tables.mixed(100, 2)}, "other validation data"),
        ({"eta": 0.1}, "--eta 0.3, not 0.1"),
        ({"seed": 1}, "--seed 0, not 1"),
        ({"objective": "reg:absoluteerror"}, "--objective reg:squarederror, not"),
        ({"early_stopping_rounds": 3}, "--early-stopping-rounds None, not 3"),
        ({"rounds": 1}, "2 rounds already"),
    ],
)
def test_other_data_or_options_are_refused(tmp_path, change, cause):
    options = {"data": tables.mixed(500), "label": "y", "valid": tables.mixed(100, 1), "model": tmp_path / "m.json"}
    interrupt(number=2, **options)
    kept = (tmp_path / "m.json.checkpoint").read_bytes()
    with pytest.raises(extboost.UsageError, match=cause):
        extboost.train(**options | change, resume=True)
    assert (tmp_path / "m.json.checkpoint").read_bytes() == kept


def test_long_work_is_not_lost_by_forgetting_resume(tmp_path, monkeypatch):
    options = {"data": tables.mixed(500), "label": "y", "rounds": 4, "model": tmp_path / "m.json"}
    interrupt(number=2, **options)
    with monkeypatch.context() as patch, pytest.raises(extboost.UsageError, match=r"2 rounds.*Add --resume"):
        patch.setattr(checkpoints, "_SECONDS_WORTH_KEEPING", 0)
        extboost.train(**options)
    assert extboost.train(**options).summary["rounds"] == 4


def test_a_second_training_to_the_same_path_is_refused(tmp_path):
    options = {"data": tables.mixed(500), "label": "y", "rounds": 1, "model": tmp_path / "m.json"}

    def compete(end):
        with pytest.raises(extboost.ExtboostError, match="another run is writing it"):
            extboost.train(**options)

    assert extboost.train(**options, callbacks=compete).rounds == extboost.load(tmp_path / "m.json").rounds == 1


def test_a_model_that_outgrows_the_budget_stops_with_a_checkpoint_and_a_figure(tmp_path, monkeypatch):
    options = {"data": tables.mixed(20_000), "label": "y", "max_depth": 20, "model": tmp_path / "m.json"}
    monkeypatch.setattr(Budget, "spare", lambda _: 0)
    with pytest.raises(extboost.BudgetError, match=r"100,000 rounds.*--memory \d+M"):
        extboost.train(**options, rounds=100_000, memory="512M", eta=0.001)
    assert checkpoint_file.read_heading(tmp_path / "m.json.checkpoint").rounds > 1


def test_a_forged_checkpoint_is_an_error_or_a_model(tmp_path):
    store = extboost.ingest(tables.mixed(600), label="y", shards=tmp_path / "store")
    options = {"rounds": 3, "max_depth": 3, "valid": store, "model": tmp_path / "m.json", "resume": True} | SAMPLED
    interrupt(store, 2, **options)
    original = (tmp_path / "m.json.checkpoint").read_bytes()
    refused = 0
    for forged in forging.forgeries(original, 300):
        (tmp_path / "m.json.checkpoint").write_bytes(forged)
        try:
            assert extboost.train(store, **options).rounds == 3
        except extboost.ExtboostError:
            refused += 1
    assert 150 < refused < 300
