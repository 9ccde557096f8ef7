import gc
import threading
import time

import numpy as np
import pytest

import extboost
from extboost.store.stream import Prefetch
from tests import tables


@pytest.fixture(scope="module")
def table():
    return tables.mixed(500_000)


@pytest.fixture(scope="module")
def store(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stream")
    return extboost.ingest(table, label="y", weight="w", shards=[folder / "a", folder / "b"])


def prefetchers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("extboost-prefetch")]


@pytest.mark.parametrize("name", ["x0", "x1", "x3", "x7", "smooth", "constant"])
def test_blocks_hold_each_rows_bin_in_order(table, store, name):
    blocks = list(store.blocks(columns=[name]))
    feature = [field.name for field in store.bins.fields].index(name)
    cuts = store.bins.cuts[store.bins.cut_starts[feature] : store.bins.cut_starts[feature + 1]]
    values = table[name].to_numpy().astype("f4")
    expected = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values, side="right"))
    assert np.array_equal(np.concatenate([block.codes[name] for block in blocks]), expected)
    assert np.array_equal(np.concatenate([block.label for block in blocks]), table["y"])
    assert [block.first_row for block in blocks] == list(range(0, 500_000, 2**16))


def test_an_abandoned_stream_ends_its_threads(store):
    blocks = store.blocks()
    next(blocks)
    assert len(prefetchers()) >= 1
    del blocks
    gc.collect()
    assert not prefetchers()


def test_an_unknown_column_is_refused_at_once(store):
    with pytest.raises(extboost.UsageError, match="Did you mean 'smooth'"):
        store.blocks(columns=["smoth"])


def test_a_folder_reads_no_further_ahead_than_its_buffers(store):
    loaded = []
    with Prefetch(store, range(8), 2, lambda reader, block, buffer: loaded.append(block)) as stream:
        held = [stream.take(block) for block in range(4)]
        time.sleep(0.05)
        assert sorted(loaded) == [0, 1, 2, 3]
        stream.release(held[1][1])
        stream.take(5)
        assert sorted(loaded) == [0, 1, 2, 3, 5]


def test_a_loading_error_reaches_the_consumer(store):
    with Prefetch(store, range(8), 2, lambda *_: 1 / 0) as stream, pytest.raises(ZeroDivisionError):
        stream.take()


def test_every_block_reaches_exactly_one_of_many_consumers(store):
    def consume():
        while taken := stream.take():
            seen.append(taken[0])
            stream.release(taken[1])

    for _ in range(50):
        seen = []
        with Prefetch(store, range(8), 1, lambda reader, block, buffer: block) as stream:
            threads = [threading.Thread(target=consume) for _ in range(3)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        assert sorted(seen) == list(range(8))


@pytest.mark.parametrize(
    ("rate", "expected"), [("100M", 100 * 2**20), ("100MB/s", 100 * 2**20), ("1.5 GiB/s", 3 * 2**29), (5000, 5000)]
)
def test_a_limited_view_leaves_the_store_unlimited(store, rate, expected):
    assert [pace.rate for pace in store.limited(rate).paces] == [expected] * 2
    assert [pace.rate for pace in store.paces] == [None] * 2


@pytest.mark.parametrize("rate", [0, -1, "0M", "fast", "100M/h", True, float("nan")])
def test_a_senseless_rate_is_refused(store, rate):
    with pytest.raises(extboost.UsageError, match="--max-read-rate must be"):
        store.limited(rate)


def test_blocks_spend_what_they_read_from_each_folder(store, monkeypatch):
    view, spent = store.limited("1M"), ([], [])
    for pace, own in zip(view.paces, spent, strict=True):
        monkeypatch.setattr(pace, "spend", own.append)
    list(view.blocks())
    assert [sum(own) for own in spent] == [file.path.stat().st_size for file in store.files]


def test_a_stream_closes_while_it_owes_days(store):
    def load(reader, block, buffer):
        started.set()
        reader.read(block, [0], [np.empty(store.page_sizes[block, 0], np.uint8)])

    started = threading.Event()
    with Prefetch(store.limited(1), range(8), 2, load) as stream:
        started.wait()
        assert stream.take(wait=False) is None
    assert not prefetchers()
