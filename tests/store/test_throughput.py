import itertools

import pytest

import extboost
from extboost.runtime import page_cache
from extboost.store import throughput
from tests import tables


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    table = tables.mixed(150_000)
    return {
        how: extboost.ingest(table, label="y", shards=tmp_path_factory.mktemp(how), compression=how)
        for how in ("none", "zstd")
    }


def measured(store, monkeypatch, *, evicts=True, tick=0.5):
    """Each look at the clock takes a `tick`."""
    monkeypatch.setattr(page_cache, "bytes_from_disks", itertools.count(0, 10**9 * evicts).__next__)
    (shard,) = throughput.throughput(store, None, itertools.count(0, tick).__next__)["shards"]
    return shard


def test_rates_are_bytes_over_time(stores, monkeypatch):
    store = stores["zstd"]
    shard, size = measured(store, monkeypatch), store.files[0].path.stat().st_size
    assert shard["bytes"] == shard["sampled_bytes"] == size
    for step in ("cold_read", "cold_overall", "warm_read", "verify"):
        assert shard[f"{step}_bytes_per_second"] == size / 1.5
    assert shard["warm_overall_bytes_per_second"] == size / 4.5
    assert shard["decompress_bytes_per_second"] == store.page_sizes[store.stored_sizes < store.page_sizes].sum() / 1.5
    assert shard["ratio"] == round(stores["none"].files[0].path.stat().st_size / size, 2)


def test_a_plain_store_is_told_what_zstd_would_give(stores, monkeypatch):
    plain = measured(stores["none"], monkeypatch)
    assert (plain["ratio"], plain["decompress_bytes_per_second"]) == (1, None)
    assert plain["zstd_ratio"] == measured(stores["zstd"], monkeypatch)["ratio"] > 1


def test_the_sample_is_bounded_in_time_and_in_bytes(stores, monkeypatch):
    store = stores["none"]
    assert measured(store, monkeypatch, tick=2)["sampled_bytes"] == store.stored_sizes[:2].sum()
    monkeypatch.setattr(throughput, "SAMPLE_BYTES", 1)
    assert measured(store, monkeypatch)["sampled_bytes"] == store.stored_sizes[0].sum()


def test_a_read_that_the_cache_served_is_not_called_cold(stores, monkeypatch, caplog):
    shard = measured(stores["none"], monkeypatch, evicts=False)
    assert shard["cold_read_bytes_per_second"] is shard["cold_overall_bytes_per_second"] is None
    assert "Cold reads cannot be measured" in caplog.text
