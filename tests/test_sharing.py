"""Jobs that share a process, a store or a folder."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import extboost
from extboost.boosting import scans
from extboost.runtime import files
from extboost.store import store as store_module
from tests import tables
from tools.faults import nothing_resident


@pytest.fixture
def store(tmp_path):
    return extboost.ingest(tables.mixed(140_000), label="y", shards=[tmp_path / "a", tmp_path / "b"])


def trained(data, path, **options):
    extboost.train(data, model=path, rounds=5, subsample=0.7, threads=2, **options)
    return path.read_bytes()


def test_trainings_in_threads_of_one_process(store, tmp_path):
    jobs = [(store, {"seed": 1}), (store, {"seed": 2}), (tables.mixed(70_000, classes=2), {"label": "y"})]

    def run(number):
        return trained(jobs[number][0], tmp_path / f"{number}.json", **jobs[number][1])

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == list(map(run, range(3)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("from_rows", [False, True])
def test_training_after_a_fork(store, tmp_path, from_rows):
    data, options = (tables.mixed(140_000), {"label": "y"}) if from_rows else (store, {})
    expected = trained(data, tmp_path / "parent.json", **options)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=trained, args=(data, tmp_path / "child.json"), kwargs=options, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
    assert (tmp_path / "child.json").read_bytes() == expected


@pytest.mark.parametrize("mode", ["overwrite", "append"])
def test_a_training_keeps_its_rows_while_the_store_is_written_to(store, tmp_path, monkeypatch, mode):
    def write(end):
        extboost.ingest(tables.mixed(100), label="y", shards=store.shards, **{mode: True})

    monkeypatch.setattr(scans, "allot", nothing_resident)
    assert trained(store, tmp_path / "m.json") == trained(store, tmp_path / "m.json", callbacks=write)


def test_a_store_opens_although_it_is_replaced_meanwhile(store, monkeypatch):
    locate = store_module.locate

    def overtaken(folders):
        monkeypatch.undo()
        found = locate(folders)
        extboost.ingest(tables.mixed(100), label="y", shards=folders, overwrite=True)
        return found

    monkeypatch.setattr(store_module, "locate", overtaken)
    assert extboost.open_store(store.shards).rows == 100


def test_a_read_only_store_trains_with_its_scratch_in_the_cache_folder(store, tmp_path, monkeypatch):
    expected, used, make = trained(store, tmp_path / "m.json"), set(), files.tempfile.TemporaryFile
    monkeypatch.setattr(scans, "allot", nothing_resident)
    monkeypatch.setattr(files.tempfile, "TemporaryFile", lambda **given: used.add(given["dir"]) or make(**given))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert trained(store, tmp_path / "m.json") == expected
    assert used == set(store.shards)
    used.clear()
    monkeypatch.setattr(os, "access", lambda path, mode: path not in store.shards)  # permissions do not bind root
    assert trained(store, tmp_path / "m.json") == expected
    assert used == {tmp_path / "cache" / "extboost"}


def test_a_dead_runs_scratch_is_reclaimed_and_a_live_ones_is_not(tmp_path):
    (dead := tmp_path / "extboost-scratch-dead").mkdir()
    (dead / "block").touch()
    with files.scratch_tree(tmp_path) as first:
        (first / "block").touch()
        with files.scratch_tree(tmp_path) as second:
            assert set(tmp_path.iterdir()) == {first, second}
    assert not list(tmp_path.iterdir())
