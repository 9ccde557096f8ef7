"""The model file does not depend on how the work was divided."""

import dataclasses
import threading

import pytest

import extboost
import extboost.boosting.scans as scans
from extboost.boosting.allotment import allot
from tests import tables

OPTIONS = {"rounds": 4, "max_depth": 7, "threads": 1}
SQUEEZES = {
    "nothing resident": {"resident_bytes": [0, 0]},
    "one queue buffer": {"resident_bytes": [0, 0], "queue_depths": [1, 1]},
    "some row state resident": {"resident_bytes": [2_000_000, 0]},
    "some pages resident": {"resident_bytes": [7_000_000, 1_000_000]},
    "shared histograms": {"spare_histograms": 0},
    "few histograms": {"histograms": 5, "spare_histograms": 3},
    "one histogram": {"histograms": 1, "spare_histograms": 0},
}


def squeeze(monkeypatch, limits):
    monkeypatch.setattr(scans, "allot", lambda *given: dataclasses.replace(allot(*given), **limits))


@pytest.fixture(scope="module")
def held_out():
    return tables.mixed(150_000, 1)


@pytest.fixture(scope="module")
def reference(mixed_store, held_out):
    return extboost.train(mixed_store, valid=held_out, **OPTIONS)


@pytest.mark.parametrize("threads", [2, 3, 16])
def test_threads(mixed_store, held_out, reference, saved_bytes, threads):
    model = extboost.train(mixed_store, valid=held_out, **OPTIONS | {"threads": threads})
    assert saved_bytes(model) == saved_bytes(reference)


@pytest.mark.parametrize("name", SQUEEZES)
def test_budgets(mixed_store, held_out, reference, saved_bytes, monkeypatch, name):
    squeeze(monkeypatch, SQUEEZES[name])
    model = extboost.train(mixed_store, valid=held_out, **OPTIONS | {"threads": 3})
    assert saved_bytes(model) == saved_bytes(reference)
    assert (model.summary["resident_share"] < 1) == ("resident_bytes" in SQUEEZES[name])
    assert (model.summary["passes"] > reference.summary["passes"]) == ("histograms" in SQUEEZES[name])


@pytest.mark.parametrize(("folders", "ingest"), [(1, {}), (5, {"compression": "zstd"}), (2, {"layout": "dense"})])
def test_folders_batches_and_storage(mixed_table, held_out, reference, saved_bytes, tmp_path, folders, ingest):
    shards = [tmp_path / str(number) for number in range(folders)]
    store = extboost.ingest(iter(mixed_table.to_batches(7_777)), label="y", weight="w", shards=shards, **ingest)
    assert saved_bytes(extboost.train(store, valid=held_out, **OPTIONS)) == saved_bytes(reference)


def test_classes_in_groups(saved_bytes, monkeypatch):
    table, options = tables.mixed(150_000, classes=5), {"label": "y", "objective": "multi:softprob", "rounds": 2}
    whole = saved_bytes(extboost.train(table, **options))
    squeeze(monkeypatch, {"histograms": 3, "resident_bytes": [0]})
    assert saved_bytes(extboost.train(table, **options)) == whole


def test_a_damaged_block_stops_every_thread(mixed_table, tmp_path, monkeypatch):
    store = extboost.ingest(mixed_table, label="y", shards=[tmp_path / "a", tmp_path / "b"])
    path = store.files[1].path
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    squeeze(monkeypatch, {"resident_bytes": [0], "queue_depths": [1]})
    with pytest.raises(extboost.StoreError, match=f"{path.name} is damaged"):
        extboost.train(store, rounds=2, threads=4)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("extboost")]
