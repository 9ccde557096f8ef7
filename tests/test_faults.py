"""A quick slice of `tools/run faults`, and the order of the calls that make a file outlast a power cut."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import extboost
from tests import tables

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork, and folders that can be synced")


def test_kills_damage_full_disks_and_read_errors():
    command = [sys.executable, "-m", "tools.faults", "--kills", "24", "--errors", "12", "--damages", "8"]
    finished = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "train: killed" in finished.stdout
    assert "damaged model.json, clear error" in finished.stdout


def test_files_are_synced_before_they_are_named_and_their_folders_after(tmp_path, monkeypatch):
    events, fsync = [], os.fsync

    def renaming(rename):
        return lambda old, new: (events.append((Path(old).stat().st_ino, Path(new))), rename(old, new))

    monkeypatch.setattr(os, "fsync", lambda descriptor: (events.append(os.fstat(descriptor).st_ino), fsync(descriptor)))
    monkeypatch.setattr(os, "rename", renaming(os.rename))
    monkeypatch.setattr(os, "replace", renaming(os.replace))
    table = tables.mixed(500)
    store = extboost.ingest(table, label="y", shards=[tmp_path / "a", tmp_path / "b"])
    model = extboost.train(store, rounds=1, model=tmp_path / "m.json", checkpoint_seconds=0)
    model.write_predictions(table, output=tmp_path / "scores.parquet")
    renames = [(at, *event) for at, event in enumerate(events) if isinstance(event, tuple)]
    assert [path.suffix for *_, path in renames] == [".manifest", ".manifest", ".checkpoint", ".json", ".parquet"]
    for at, inode, path in renames:
        assert inode in events[:at]
        assert events[at + 1] == path.parent.stat().st_ino
    assert {file.path.stat().st_ino for file in store.files} <= {*events[: renames[0][0]]}
