"""A stored sample of each version of each format still opens, whole."""

import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import extboost
from extboost.boosting import checkpoint_file
from extboost.model import file
from extboost.store import manifest
from tests.formats.make import HERE, TRAINING

ROWS = pq.read_table(HERE / "rows.parquet")


def store_of(version):
    return extboost.open_store(sorted((HERE / f"store-{version}").iterdir()))


def assert_predicts_as_the_first_model(model):
    np.testing.assert_allclose(model.predict(ROWS), extboost.load(HERE / "model-1.json").predict(ROWS), atol=1e-6)


@pytest.mark.parametrize("version", range(1, manifest.VERSION + 1))
def test_a_store(version):
    store = store_of(version)
    assert extboost.verify(store.shards)["damaged"] == []
    assert np.concatenate([block.label for block in store.blocks()]).tolist() == ROWS["y"].to_pylist()
    assert_predicts_as_the_first_model(extboost.train(store, **TRAINING))


@pytest.mark.parametrize("version", range(1, file.VERSION + 1))
def test_a_model(version):
    model = extboost.load(HERE / f"model-{version}.json")
    assert (model.rounds, len(model.history["valid"]["rmse"])) == (3, 3)
    assert np.corrcoef(model.predict(ROWS), ROWS["y"])[0, 1] > 0.5


@pytest.mark.parametrize("version", range(1, checkpoint_file.VERSION + 1))
def test_a_checkpoint(version, tmp_path):
    shutil.copy(HERE / f"training-{version}.checkpoint", tmp_path / "m.json.checkpoint")
    model = extboost.train(store_of(1), model=tmp_path / "m.json", resume=True, **TRAINING)
    assert model.summary["rounds"] == 1
    assert_predicts_as_the_first_model(model)
