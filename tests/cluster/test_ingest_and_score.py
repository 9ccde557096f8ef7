import json
import subprocess
import sys
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from distributed import Client
from sklearn.base import clone

import extboost
from extboost import ClusterError, DataError, ExtBoostClassifier, StoreError, UsageError
from tests.cluster.conftest import reading, saved

QUICK = {"rounds": 3, "max_depth": 4}


@pytest.fixture
def client(cluster):
    return cluster.keep(0, 1)


def digests(store):
    return store.coding.digest, store.contents.table.digests.tolist(), store.label.counts, store.missing_counts.tolist()


def test_workers_share_a_folder(client, files, tmp_path):
    options = reading("kind") | {"where": "smooth > 0", "keep": ["city"]}
    shards = [tmp_path / "a", tmp_path / "b"]
    extboost.ingest(files, shards=shards, client=client, **options)
    here = extboost.ingest(files, shards=tmp_path / "here", **options)
    assert digests(extboost.open_store(shards)) == digests(here)
    with pytest.raises(StoreError, match="holds a store already"):
        extboost.ingest(files, shards=shards, client=client, **options)
    extboost.ingest(files / "0.parquet", shards=tmp_path / "valid", reference=shards, client=client)
    expected = extboost.train(here, valid=files / "0.parquet", **QUICK).history
    assert extboost.train(here, valid_shards=tmp_path / "valid", client=client, **QUICK).history == expected


def test_sparse_files_and_a_dask_frame(client, files, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(3):
        rows = (
            f"{rng.integers(2)} "
            + " ".join(f"{c}:{rng.random():.3f}" for c in np.unique(rng.integers(0, 90 * (number + 1), 6)))
            for _ in range(5000)
        )
        (tmp_path / f"{number}.svm").write_text("\n".join(rows))
    sparse = sorted(tmp_path.glob("*.svm"))
    remote = extboost.ingest(sparse, shards="entries", zero_as_missing=True, client=client)
    assert digests(remote) == digests(extboost.ingest(sparse, shards=tmp_path / "s", zero_as_missing=True))
    assert remote.sparse_width == 270
    expected = digests(extboost.ingest(files, shards=tmp_path / "f", **reading("liked")))
    frame = dd.read_parquet(files)
    assert digests(extboost.ingest(frame, shards="frame", client=client, **reading("liked"))) == expected
    assert digests(extboost.ingest(frame, shards=tmp_path / "no cluster", **reading("liked"))) == expected


def test_bad_rows_are_named_and_leave_the_old_store(client, cluster, files, tmp_path):
    store = extboost.ingest(files, shards="kept", client=client, **reading("y"))
    for name, rows in {"a": "1,1,1\n2,2,2\n", "b": "3,3,1\n", "c": "4,oops,3\n"}.items():
        (tmp_path / f"{name}.csv").write_text("x,y,q\n" + rows)
    paths = sorted(tmp_path.glob("*.csv"))
    with pytest.raises(DataError, match=r"c\.csv, line 2"):
        extboost.ingest(paths, label="x", weight="y", shards="kept", overwrite=True, client=client)
    with pytest.raises(DataError, match="appears again"):
        extboost.ingest(paths[:2], label="y", group="q", shards="kept", overwrite=True, client=client)
    assert digests(extboost.open_store("kept", client=client)) == digests(store)
    assert [len(list((cluster.home(number) / "kept").iterdir())) for number in range(2)] == [2, 2]
    with pytest.raises(UsageError, match="files that all its workers can reach"):
        extboost.ingest(iter([]), label="y", shards="never", client=client)
    assert not (cluster.home(0) / "never").exists()


def test_scores_are_those_of_one_machine(client, files, table, tmp_path):
    model = extboost.train(table[:20_000], **reading("liked", weight="w"), **QUICK)
    for options in ({}, {"contributions": True}, {"leaves": True}):
        np.testing.assert_array_equal(model.predict(files, client=client, **options), model.predict(files, **options))
    asked = {"metric": ["auc", "logloss"], "where": "smooth > 0"}
    here, there = model.evaluate(files, **asked), model.evaluate(dd.read_parquet(files), client=client, **asked)
    assert there == here | {"metrics": pytest.approx(here["metrics"])}
    for name, read in {"p.parquet": pd.read_parquet, "p.csv.gz": pd.read_csv}.items():
        model.write_predictions(files, output=tmp_path / name, keep=["city"])
        expected = read(tmp_path / name)
        model.write_predictions(files, output=tmp_path / name, keep=["city"], client=client)
        pd.testing.assert_frame_equal(read(tmp_path / name), expected)
    for number in range(2):
        pq.write_table(
            table[:3000].drop("smooth").append_column("smooth", [np.full(3000, 99.0)]),
            tmp_path / f"far{number}.parquet",
        )
    report = model.write_predictions(sorted(tmp_path.glob("far*")), output=tmp_path / "p.csv", client=client)
    assert [(each["column"], each["share"]) for each in report["drift"]] == [("smooth", 1)]


def test_a_query_across_workers_is_not_ranked_in_halves(client, tmp_path):
    rows = pd.DataFrame({"x": np.arange(40) % 7, "y": np.arange(40) % 3, "q": np.arange(40) // 10})
    model, paths = extboost.train(rows, label="y", group="q", **QUICK), [tmp_path / "a.csv", tmp_path / "b.csv"]

    def cut_at(row):
        rows[:row].to_csv(paths[0], index=False)
        rows[row:].to_csv(paths[1], index=False)
        return model.evaluate(paths, client=client)["metrics"]

    assert cut_at(20) == pytest.approx(model.evaluate(rows)["metrics"])
    with pytest.raises(DataError, match="partitions of two workers"):
        cut_at(25)
    rows.loc[30:, "q"] = 0
    with pytest.raises(DataError, match="partitions of two workers"):
        cut_at(20)


def test_an_outdated_store_on_a_returning_worker_is_never_used(cluster, table):
    def ingest(rows, *workers):
        client = cluster.keep(*workers)
        extboost.ingest(table[:rows], shards="dated", overwrite=True, client=client, **reading("y"))
        return client

    client = ingest(100, 0)
    assert extboost.open_store("dated", client=ingest(9000, 1)).rows == 9000
    with pytest.raises(StoreError, match="from another ingest"):
        extboost.open_store("dated", client=cluster.keep(0, 1))
    assert extboost.open_store("dated", client=ingest(8000, 0, 1)).rows == 8000
    (manifest,) = (cluster.home(0) / "dated").glob("*.manifest")
    manifest.rename(manifest.with_suffix(".draft"))  # as if the driver had died while publishing
    with pytest.raises(StoreError, match="No worker finds a store"):
        extboost.open_store("dated", client=client)


def test_estimators_fit_there(client, cluster, table):
    frame = table[:9000].select(["smooth", "colour", "liked"]).to_pandas()
    features, spread = frame[["smooth", "colour"]], dd.from_pandas(frame, 3)
    expected = ExtBoostClassifier(**QUICK).fit(features, frame["liked"]).predict_proba(features)
    for options, data in (({}, (features, frame["liked"])), ({"label": "liked"}, (spread,))):
        fitted = clone(ExtBoostClassifier(scheduler=cluster.address, **options, **QUICK)).fit(*data)
        assert fitted.model_.summary["workers"] == 2
        np.testing.assert_array_equal(fitted.predict_proba(features), expected)


def test_a_worker_with_another_version_is_named(client, files, monkeypatch):
    monkeypatch.setattr(extboost, "__version__", "99")
    with pytest.raises(ClusterError, match="needs extboost 99, but tcp"):
        extboost.train(files, label="y", client=client)


def test_errors_in_a_users_function_reach_the_driver(client, table):
    class Awkward(Exception):
        def __init__(self, first, second):
            super().__init__(first + second)

    def raising(kind, *words):
        def objective(*_):
            raise kind(*words)

        extboost.train(table[:100], objective=objective, client=client, **reading("y"))

    with pytest.raises(ZeroDivisionError, match="plain"):
        raising(ZeroDivisionError, "plain")
    with pytest.raises(ClusterError, match="cannot be pickled"):
        raising(Awkward, "cannot be ", "pickled")


def command(cluster, line):
    return [sys.executable, "-m", "extboost", *line.split(), "--scheduler", cluster.address, "--json", "--quiet"]


def test_the_command_line(client, cluster, files, tmp_path):
    def run(line):
        return json.loads(subprocess.run(command(cluster, line), stdout=subprocess.PIPE, check=True).stdout)

    rows = run(f"ingest {files} --label liked --drop y kind query w --shards typed --memory 512M")["rows"]
    assert run(f"train --shards typed --model {tmp_path}/m.json --rounds 3 --max-depth 4")["workers"] == 2
    assert (tmp_path / "m.json").read_bytes() == saved(extboost.train(files, **reading("liked"), **QUICK), tmp_path)
    assert run(f"evaluate {files} --model {tmp_path}/m.json")["rows"] == rows
    assert run(f"predict {files} --model {tmp_path}/m.json --output {tmp_path}/p.parquet")["rows"] == rows


def test_a_killed_driver_leaves_the_workers_free(client, cluster, files):
    def desks():
        return sum(client.run(lambda dask_worker: len(dask_worker.state.actors)).values())

    def wait_until(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    folders = [cluster.home(number) / "killed" for number in range(2)]
    with subprocess.Popen(command(cluster, f"ingest {files} --label y --shards killed")) as driver:
        wait_until(lambda: all(list(folder.glob("*.pages")) for folder in folders))
        driver.kill()
    wait_until(lambda: not desks() and not any(folder.exists() for folder in folders))
    assert extboost.ingest(files, label="y", shards="killed", client=client).rows


def test_a_closed_client_or_a_cluster_without_workers_is_an_error(cluster, files):
    (closed := Client(cluster.address, set_as_default=False)).close()
    with pytest.raises(ClusterError, match="has been closed"):
        extboost.train(files, label="y", client=closed)
    with pytest.raises(ClusterError, match="no workers"):
        extboost.train(files, label="y", client=cluster.keep())
