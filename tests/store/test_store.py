import errno
import json
import os
import shutil
import struct

import numpy as np
import pyarrow as pa
import pytest
import xxhash

from extboost import StoreError, UsageError, ingest, open_store
from extboost.store import writer
from extboost.store.sides import decode_side, encode_side


def table(rows=70_000):
    rng = np.random.default_rng(rows)
    return pa.table({"y": rng.integers(0, 2, rows), "x": rng.normal(size=rows), "k": rng.integers(0, 3, rows)})


def all_pages(store):
    pages = []
    with store.reader() as reader:
        for block, sizes in enumerate(store.page_sizes):
            outs = [np.empty(size, np.uint8) for size in sizes]
            assert reader.read(block, range(len(sizes)), outs) == store.stored_sizes[block].sum()
            pages += [out.tobytes() for out in outs]
    return pages


def files_in(folders):
    return {path: path.read_bytes() for folder in folders for path in folder.iterdir()}


@pytest.fixture
def folders(tmp_path):
    folders = [tmp_path / "one", tmp_path / "two"]
    ingest(table(), label="y", shards=folders)
    return folders


def test_folders_may_be_moved_and_given_in_any_order(folders, tmp_path):
    before = all_pages(open_store(folders))
    moved = folders[0].rename(tmp_path / "elsewhere")
    store = open_store([folders[1], str(moved)])
    assert store.shards == (moved, folders[1])
    assert all_pages(store) == before


def test_pages_read_alike_without_preadv(folders, monkeypatch):
    before = all_pages(open_store(folders))
    monkeypatch.delattr(os, "preadv", raising=False)
    assert all_pages(open_store(folders)) == before


def test_absent_foreign_and_repeated_folders_are_named(folders, tmp_path):
    ingest(table(10), label="y", shards=[tmp_path / "other", tmp_path / "another"])
    shutil.copytree(folders[0], tmp_path / "copy")
    for others, message in [
        ([], "two is missing"),
        ([tmp_path / "another"], "another is from another ingest"),
        ([tmp_path / "copy"], "copy is a copy of"),
        ([tmp_path / "typo"], "typo cannot be opened"),
    ]:
        with pytest.raises(StoreError, match=message):
            open_store([folders[0], *others])
    with pytest.raises(UsageError, match="twice"):
        open_store([folders[0], folders[0]])


def test_any_damage_to_any_file_is_noticed_and_named(folders):
    rng = np.random.default_rng(0)
    for path, intact in files_in(folders).items():
        flipped = []
        for at in [0, 8, len(intact) - 1, *rng.integers(len(intact), size=15)]:
            flipped.append(intact[:at] + bytes([intact[at] ^ 1 << rng.integers(8)]) + intact[at + 1 :])
        for damaged in [*flipped, b"", intact[:-1], intact + b"\0"]:
            path.write_bytes(damaged)
            with pytest.raises(StoreError, match=path.name):
                all_pages(open_store(folders))
        path.unlink()
        with pytest.raises(StoreError, match=path.parent.name):
            open_store(folders)
        path.write_bytes(intact)


def test_a_newer_format_is_refused_by_its_version(folders):
    (path,) = folders[0].glob("*.manifest")
    body = path.read_bytes()[:8] + struct.pack("<I", 7) + path.read_bytes()[12:-8]
    path.write_bytes(body + xxhash.xxh3_64_digest(body))
    with pytest.raises(StoreError, match="format version 7"):
        open_store(folders)


def test_overwriting_must_be_asked_for_and_spares_other_files(folders):
    (folders[0] / "extboost-notes.pages").write_text("mine")
    with pytest.raises(StoreError, match="--overwrite"):
        ingest(table(10), label="y", shards=folders)
    assert ingest(table(10), label="y", shards=folders, overwrite=True).rows == 10
    assert (folders[0] / "extboost-notes.pages").read_text() == "mine"
    assert len(files_in(folders)) == 5


def fail(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("mode", ["overwrite", "append"])
@pytest.mark.parametrize("step", ["write_all", "write_manifest"])
def test_a_full_disk_leaves_the_old_store(folders, monkeypatch, mode, step):
    before = files_in(folders)
    monkeypatch.setattr(writer, step, fail)
    with pytest.raises(StoreError, match=r"Cannot write to .*No space"):
        ingest(table(10), label="y", shards=folders, **{mode: True})
    assert files_in(folders) == before


@pytest.mark.parametrize("first_ingest", [False, True])
def test_dying_between_the_renames_loses_nothing_and_blocks_no_rerun(folders, monkeypatch, first_ingest):
    if first_ingest:
        for path in files_in(folders):
            path.unlink()

    def die_once_published(folder):
        if len(list(folder.glob("*.manifest"))) > (not first_ingest):
            raise KeyboardInterrupt

    with monkeypatch.context() as dying:
        dying.setattr(writer, "sync_folder", die_once_published)
        dying.setattr(writer.Transaction, "_roll_back", lambda self: None)
        with pytest.raises(KeyboardInterrupt):
            ingest(table(10), label="y", shards=folders, overwrite=True)
    if not first_ingest:
        assert open_store(folders).rows == 70_000
    assert ingest(table(20), label="y", shards=folders, overwrite=not first_ingest).rows == 20
    assert len(files_in(folders)) == 4


def test_a_second_writer_is_refused_and_a_reader_is_not(folders):
    with writer.Transaction(folders):
        with pytest.raises(StoreError, match="Another ingest is writing"):
            ingest(table(10), label="y", shards=folders[1], overwrite=True)
        assert open_store(folders).rows == 70_000


@pytest.mark.parametrize(("values", "width"), [([0, 255], 1), ([-1, 256, 0.5], 4), ([0.1, 1e300], 8)])
def test_side_pages_are_narrow_and_exact(values, width):
    page = encode_side(np.array(values, float))
    assert page.itemsize == width
    assert decode_side("label", page.view(np.uint8), len(values)).tolist() == values


def test_describe(tmp_path):
    data = pa.table({"y": ["a", "b", None, "a"], "x": [1, None, 2, 3], "c": list("uvwu"), "same": [5] * 4})
    report = json.loads(json.dumps(ingest(data, label="y", shards=[tmp_path / "1", tmp_path / "2"]).describe()))
    assert (report["rows"], report["rows_left_out"], report["label"]["counts"]) == (3, 1, [2, 1])
    assert [[column[key] for key in ("type", "missing_share", "bins", "encoding")] for column in report["columns"]] == [
        ["number", 1 / 3, 3, "packed"],
        ["category", 0, 3, "packed"],
        ["number", 0, 2, "constant"],
    ]
    sizes = [path.stat().st_size for path in sorted(tmp_path.glob("*/*.pages"))]
    assert [(shard["blocks"], shard["bytes"]) for shard in report["shards"]] == [(1, sizes[0]), (0, 0)]
