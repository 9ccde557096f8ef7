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
