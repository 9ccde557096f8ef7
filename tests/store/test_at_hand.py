import threading

import pytest

import extboost
from extboost.boosting import blocks
from extboost.boosting.shape import Shape
from extboost.ingestion import survey
from extboost.runtime import page_cache
from extboost.store.at_hand import AtHand
from extboost.store.view import View
from tests import tables


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "block_rows", lambda *_: 512)
    return extboost.ingest(tables.mixed(6000), label="y", shards=tmp_path)


def test_stopping_frees_all_who_wait_for_a_buffer(store):
    with AtHand(View(store), range(12), 1, lambda reader, block, buffer: block) as stream:
        assert stream.take() == (0, 0)
        taken = []
        threads = [threading.Thread(target=lambda: taken.append(stream.take())) for _ in range(3)]
        for thread in threads:
            thread.start()
        stream.stop()
        for thread in threads:
            thread.join()
    assert taken == [None] * 3


@pytest.mark.skipif(not page_cache.CAN_ADVISE, reason="the system does not say what came from its cache")
def test_threads_read_for_themselves_only_when_no_disk_is_used(store, monkeypatch):
    def trained(from_disks, **options):
        passes = []
        monkeypatch.setattr(page_cache, "bytes_from_disks", from_disks)
        monkeypatch.setattr(blocks, "AtHand", lambda *given: passes.append(1) or AtHand(*given))
        model = extboost.train(store, rounds=2, threads=5, valid_fraction=0.2, **options)
        return [tree.value.tolist() for tree in model.trees], len(passes)

    expected, _ = trained(lambda: 0)
    monkeypatch.setattr(Shape, "resident_within", lambda shape, _: shape.sizes == 0)
    cached = trained(lambda: 0)
    assert cached[0] == expected
    assert cached[1] > 12
    assert trained(iter(range(0, 2**62, 2**30)).__next__) == trained(lambda: 0, max_read_rate="1G") == (expected, 0)
