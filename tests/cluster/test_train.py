"""On any number of workers, and whatever happens to them, the model is that of one machine."""

import os
import shutil
import signal
import threading

import pytest

import extboost
from extboost import StoreError, UsageError
from extboost.cluster import messages
from tests.cluster.conftest import reading, saved

QUICK = {"rounds": 3, "max_depth": 4}
JOBS = {
    "logistic, sampled": (reading("liked", weight="w"), {"subsample": 0.6, "colsample_bytree": 0.7}),
    "logistic, by gradient": (reading("liked"), {"sampling_method": "gradient_based", "subsample": 0.1}),
    "softmax": (reading("kind"), {"objective": "multi:softprob", "tree_method": "approx"}),
    "ranking": (reading("kind", group="query"), {"valid_fraction": 0.3}),
    "quantiles": (reading("y"), {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]}),
    "chosen": (
        reading("y") | {"keep": ["liked", "colour", "w"]},
        {"label": "liked", "weight": "w", "where": "y > -1", "split_by": "w", "drop": ["x0"], "metric": ["auc"]},
    ),
}


@pytest.fixture(scope="module")
def local(cluster, files, tmp_path_factory):
    """Each job's store, and the bytes of its model."""
    made = {}
    for name, (columns, options) in JOBS.items():
        folder = tmp_path_factory.mktemp("store")
        store = extboost.ingest(files, shards=[folder / "a", folder / "b"], **columns)
        made[name] = store, saved(extboost.train(store, **options, **QUICK), folder)
    return made


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_a_shared_store_gives_the_local_model(cluster, local, tmp_path, workers):
    client = cluster.keep(*range(workers))
    for name, (store, expected) in local.items():
        model = extboost.train(store, client=client, **JOBS[name][1], **QUICK)
        assert saved(model, tmp_path) == expected, name
        assert model.summary["workers"] == workers


def test_files_ingested_on_the_cluster_give_it_too(cluster, local, files, tmp_path):
    client = cluster.keep(0, 1, 2)
    for name, (here, expected) in local.items():
        store = extboost.ingest(files, shards="own", overwrite=True, client=client, **JOBS[name][0])
        assert store.contents.table.digests.tolist() == here.contents.table.digests.tolist(), name
        assert saved(extboost.train(store, **JOBS[name][1], **QUICK), tmp_path) == expected, name
    gathered = [cluster.home(number) / "own" for number in range(3)]
    assert all(len(list(folder.iterdir())) == 2 for folder in gathered)
    assert extboost.verify(gathered)["damaged"] == []


def test_sums_may_pass_through_other_workers(cluster, local, tmp_path, monkeypatch):
    monkeypatch.setattr(messages, "FAN_IN", 1)
    for name in ("logistic, by gradient", "chosen"):
        model = extboost.train(local[name][0], client=cluster.keep(0, 1, 2), **JOBS[name][1], **QUICK)
        assert saved(model, tmp_path) == local[name][1]


def spread(cluster, store, name, *homes):
    """Put each shard in these workers' own folders, under one name."""
    for shard, numbers in zip(store.shards, homes, strict=True):
        for number in numbers:
            shutil.copytree(shard, cluster.home(number) / f"{name}-{shard.name}")
    return [f"{name}-{shard.name}" for shard in store.shards]


def test_separate_folders_and_a_worker_without_blocks(cluster, local, tmp_path):
    client = cluster.keep(0, 1, 2)
    for number, name in enumerate(("logistic, sampled", "softmax")):
        store = extboost.open_store(spread(cluster, local[name][0], f"apart{number}", [0], [2]), client=client)
        model = extboost.train(store, **JOBS[name][1], **QUICK)
        assert (saved(model, tmp_path), model.summary["workers"]) == (local[name][1], 2)
    store = extboost.open_store(spread(cluster, local["ranking"][0], "ranked", [0, 2], [0, 2]), client=client)
    assert saved(extboost.train(store, **JOBS["ranking"][1], **QUICK), tmp_path) == local["ranking"][1]
    with pytest.raises(StoreError, match="no one worker can reach"):
        extboost.train(extboost.open_store(spread(cluster, local["ranking"][0], "torn", [0], [1]), client=client))
    with pytest.raises(UsageError, match="only `train`"):
        extboost.cv(store)


def test_a_source_is_trained_on_and_validated_on(cluster, files, table, tmp_path):
    options = reading("liked") | QUICK | {"valid": {"files": files / "0.parquet", "table": table[:5000]}}
    expected = saved(extboost.train(files, **options), tmp_path)
    assert (
        saved(extboost.train(files, scheduler=cluster.keep(0, 1, 2).scheduler.address, **options), tmp_path) == expected
    )


def killing(cluster, number, at_pass, monkeypatch):
    """Kill a worker while a pass is under way."""
    from extboost.boosting.remote.scans import RemoteScan

    passes, run = iter(range(10**6)), RemoteScan.run

    def counted(scan, plan):
        if next(passes) == at_pass:
            threading.Timer(0.002, cluster.kill, [number]).start()
        return run(scan, plan)

    monkeypatch.setattr(RemoteScan, "run", counted)


@pytest.mark.parametrize(("name", "at_pass"), [("logistic, sampled", 9), ("logistic, by gradient", 9), ("chosen", 15)])
def test_a_worker_killed_in_mid_tree_changes_nothing(cluster, local, tmp_path, monkeypatch, caplog, name, at_pass):
    client, rounds = cluster.keep(0, 1, 2), []
    killing(cluster, 2, at_pass, monkeypatch)
    model = extboost.train(
        local[name][0], client=client, callbacks=lambda end: rounds.append(end.round), **JOBS[name][1], **QUICK
    )
    assert saved(model, tmp_path) == local[name][1]
    assert (rounds, model.summary["workers"]) == ([0, 1, 2], 2)
    assert "was lost after" in caplog.text


def test_a_shard_out_of_reach_stops_it_with_a_checkpoint(cluster, local, tmp_path, monkeypatch):
    (store, expected), options = local["logistic, sampled"], JOBS["logistic, sampled"][1] | QUICK
    options |= {"model": tmp_path / "m.json", "resume": True}
    remote = extboost.open_store(spread(cluster, store, "lost", [0], [1]), client=cluster.keep(0, 1))
    killing(cluster, 1, 9, monkeypatch)
    with pytest.raises(StoreError, match=f"No worker can reach what was written to {store.shards[1]}"):
        extboost.train(remote, **options)
    cluster.keep(0, 1)
    assert extboost.train(remote, **options).summary["rounds"] < QUICK["rounds"]
    assert (tmp_path / "m.json").read_bytes() == expected


def test_a_nanny_is_given_time_to_replace_the_only_worker(cluster, local, tmp_path):
    (store, expected), client = local["softmax"], cluster.keep()

    def kill_once(end):
        if end.round == 1:
            (pid,) = client.run(os.getpid).values()
            os.kill(pid, signal.SIGKILL)

    with cluster.nannied_worker():
        model = extboost.train(store, client=client, callbacks=kill_once, **JOBS["softmax"][1], **QUICK)
    assert saved(model, tmp_path) == expected
