import itertools
import os

import numpy as np
import pytest
import xxhash

import extboost
from extboost.runtime import page_cache
from extboost.store.pages import checksum_of
from tests import tables


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    table = tables.mixed(150_000)
    return {
        how: extboost.ingest(table, label="y", weight="w", shards=tmp_path_factory.mktemp(how), compression=how)
        for how in ("none", "zstd")
    }


@pytest.mark.parametrize("size", [0, 1, 2**16, 2**16 + 1, 2**18, 2**20, 2**20 + 1])
def test_the_checksum_is_xxh3_at_every_size(size):
    data = np.random.default_rng(size).integers(0, 256, size, dtype=np.uint8)
    assert checksum_of(data) % 2**64 == xxhash.xxh3_64_intdigest(data.tobytes())


@pytest.mark.parametrize("reads", ["whole", "short", "without preadv"])
@pytest.mark.parametrize("how", ["none", "zstd"])
def test_any_pages_read_as_the_plain_file_holds_them(stores, monkeypatch, how, reads):
    if reads == "short" and (preadv := getattr(os, "preadv", None)):
        monkeypatch.setattr(os, "preadv", lambda file, buffers, at: preadv(file, [buffers[0][:50_000]], at))
    elif reads == "without preadv":
        monkeypatch.delattr(os, "preadv", raising=False)
    plain, store, random = stores["none"], stores[how], np.random.default_rng(0)
    everything = np.split(np.fromfile(plain.files[0].path, np.uint8), np.cumsum(plain.page_sizes))
    count = store.page_sizes.shape[1]
    with store.reader() as reader:
        for block in random.integers(0, 3, 30).tolist():
            pages = np.flatnonzero(random.random(count) < 0.6).tolist()
            outs = [np.empty(size, np.uint8) for size in store.page_sizes[block, pages]]
            assert reader.read(block, pages, outs) == store.stored_sizes[block, pages].sum()
            for page, out in zip(pages, outs, strict=True):
                assert np.array_equal(out, everything[block * count + page])


@pytest.mark.parametrize(("from_disk", "blocks"), [(512, (1, 2)), (0, ())])
def test_only_a_cold_stream_asks_for_the_same_pages_of_the_next_block(stores, monkeypatch, from_disk, blocks):
    store, asked = stores["zstd"], []
    monkeypatch.setattr(page_cache, "bytes_from_disks", itertools.count(0, from_disk).__next__)
    monkeypatch.setattr(page_cache, "request", lambda file, offset, size: asked.append((offset, size)))
    list(store.blocks(columns=[]))
    sides = store.stored_sizes[:, store.layout.sparse_pages.stop :].sum(axis=1)
    ends = np.cumsum(store.stored_sizes.sum(axis=1))
    assert asked == [(ends[block] - sides[block], sides[block]) for block in blocks]
