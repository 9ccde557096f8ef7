import pytest

import extboost
from extboost.cli.main import run
from tests import tables


@pytest.fixture
def store(tmp_path):
    return extboost.ingest(tables.mixed(270_000), label="y", shards=[tmp_path / name for name in "abc"])


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def test_a_whole_store(store, capsys):
    assert extboost.verify(store.shards) == {"blocks": 5, "bytes": store.describe()["bytes"], "damaged": []}
    assert run(["verify", "--shards", *map(str, store.shards)]) == 0
    assert "nothing" in capsys.readouterr().out


def test_all_damage_is_named(store, capsys):
    first, second, _ = (file.path for file in store.files)
    flip(first, 0)
    flip(first, -1)
    second.unlink()
    flip(manifest := next(store.shards[2].glob("*.manifest")), 100)
    assert extboost.verify(store.shards)["damaged"] == [
        f"{manifest} is damaged: its checksum does not match.",
        f"{second} is missing.",
        f"{first} is damaged: block 0, page 0 fails its checksum.",
        f"{first} is damaged: block 3, page {store.coding.side_pages['label']} fails its checksum.",
    ]
    assert run(["verify", "--shards", *map(str, store.shards)]) == 1
    assert "block 3" in capsys.readouterr().out


def test_an_absent_folder_is_named_and_the_others_are_checked(store):
    report = extboost.verify(store.shards[:2])
    assert report["blocks"] == 4
    assert [str(store.shards[2]) in message for message in report["damaged"]] == [True]
