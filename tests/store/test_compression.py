from compression import zstd

import numpy as np
import pyarrow as pa
import pytest

import extboost
from extboost.runtime.budget import Budget
from extboost.store import compression


@pytest.fixture(scope="module")
def pages():
    random = np.random.default_rng(0)
    return [random.integers(0, values, 2**16, dtype=np.uint8) for values in (256, 16, 2, 64)] + [np.empty(0, np.uint8)]


@pytest.mark.parametrize(
    ("rate", "expected"), [(1e8, [1, 2, 3]), (1e9, [1, 2]), (2e9, [2]), (4e9, []), (compression.CACHE_RATE, [])]
)
def test_a_faster_disk_gets_fewer_pages_compressed_and_the_best_first(pages, rate, expected):
    kept = compression.quickest(pages, rate)
    assert [at for at, page in enumerate(pages) if len(kept[at]) < len(page)] == expected
    for at in expected:
        assert zstd.decompress(kept[at].tobytes()) == pages[at].tobytes()


@pytest.fixture
def compresses_labels(tmp_path):
    columns = dict(zip("abcd", np.random.default_rng(0).random((4, 50_000)), strict=True))

    def ingest(**options):
        table = pa.table({"y": np.zeros(50_000), **columns})
        store = extboost.ingest(table, label="y", shards=[tmp_path / "a", tmp_path / "b"], threads=2, **options)
        ((word, sparse, _, label),) = (store.stored_sizes < store.page_sizes).tolist()
        assert not word
        assert not sparse
        return label

    return ingest


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, False),
        ({"max_read_rate": "100MB/s"}, True),
        ({"max_read_rate": "10G"}, False),
        ({"max_read_rate": "100M", "compression": "none"}, False),
        ({"max_read_rate": "10G", "compression": "zstd"}, True),
    ],
)
def test_a_store_that_fits_in_memory_measures_no_disk(compresses_labels, monkeypatch, options, expected):
    monkeypatch.setattr(compression, "cold_read_rate", pytest.fail)
    assert compresses_labels(**options) == expected


@pytest.mark.parametrize(("rates", "expected"), [({"a": 7e9, "b": 1e8}, True), ({"a": 7e9, "b": 7e9}, False)])
def test_a_larger_store_goes_by_its_slowest_disk(compresses_labels, monkeypatch, rates, expected):
    monkeypatch.setattr(compression, "Budget", type("Small", (), {"of": lambda _: Budget(100_000, 0)}))
    monkeypatch.setattr(compression, "cold_read_rate", lambda folder: rates[folder.name])
    assert compresses_labels() == expected


def test_the_trial_read_is_bytes_over_time_and_leaves_no_file(tmp_path):
    expected = 2**24 / 2 if compression.page_cache.CAN_ADVISE else compression.ASSUMED_DISK_RATE
    assert compression.cold_read_rate(tmp_path, iter([1, 3]).__next__) == expected
    assert not list(tmp_path.iterdir())
