import numpy as np
import pyarrow as pa
import pytest

import extboost
from extboost.boosting.shape import Shape
from extboost.ingestion import survey
from tests import tables

KEPT = ["smooth", "colour", "customer", "day", "kind", "amount", "years"]
NO_FEATURES = ["customer", "day", "kind", "amount", "years"]
QUICK = {"rounds": 4, "max_depth": 4}


def trees(model):
    arrays = ("left", "threshold", "missing_left", "value")
    return [
        ([model.features[f].name for f in tree.feature if f >= 0], *(getattr(tree, a).tolist() for a in arrays))
        for tree in model.trees
    ]


@pytest.fixture(autouse=True)
def short_blocks(monkeypatch):
    monkeypatch.setattr(survey, "block_rows", lambda *_: 1024)


@pytest.fixture(scope="session")
def table():
    table, rng = tables.mixed(9000), np.random.default_rng(5)
    rows, y = len(table), table["y"].to_numpy()
    columns = {
        "customer": pa.array([f"k{n}" for n in rng.integers(0, 400, rows)]),
        "day": np.datetime64("2023-01-01", "s") + np.arange(rows) * 600,
        "kind": np.array(["low", "mid", "high"])[np.digitize(y, [0, 1.5])],
        "amount": pa.array(np.exp(y / 2), mask=rng.random(rows) < 0.1),
        "years": rng.uniform(0.1, 1, rows),
    }
    columns |= {f"rare{n}": np.where(rng.random(rows) < 0.03, y + n, np.nan) for n in range(20)}
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


@pytest.fixture
def store_of(tmp_path_factory):
    def make(source, **options):
        shards = [tmp_path_factory.mktemp("shard") for _ in range(2)]
        usual = {} if "reference" in options else {"label": "y", "weight": "w", "keep": KEPT, "drop": NO_FEATURES}
        return extboost.ingest(source, shards=shards, **usual | options)

    return make


@pytest.fixture
def store(store_of, table):
    return store_of(table)


@pytest.fixture
def streamed(monkeypatch):
    return lambda: monkeypatch.setattr(Shape, "resident_within", lambda shape, _: shape.sizes == 0)


@pytest.fixture
def ranked(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "block_rows", lambda *_: 128)
    rng = np.random.default_rng(1)
    query = np.repeat(np.arange(120), rng.choice([5, 20, 300], 120, p=[0.45, 0.45, 0.1]))
    x = rng.normal(size=len(query))
    y = np.digitize(x + rng.normal(size=len(x)), [0, 1]) + np.arange(len(x)) * 1e-9
    table = pa.table({"q": query, "x": x, "y": y, "user": query // 3, "luck": rng.random(len(x))})
    return table, extboost.ingest(
        table, label="y", group="q", features="x", keep=["user", "luck"], shards=tmp_path / "s"
    )
