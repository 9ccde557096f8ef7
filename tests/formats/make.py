"""Writes a sample of each format as it is now: python -m tests.formats.make. Run it when a version number rises."""

import contextlib
from pathlib import Path

import pyarrow.parquet as pq

import extboost
from extboost.boosting import checkpoint_file
from extboost.model import file
from extboost.store import manifest
from tests import tables

HERE = Path(__file__).parent
INGEST = {"label": "y", "weight": "w", "keep": ["colour", "smooth"], "max_bin": 16, "compression": "zstd"}
TRAINING = {"rounds": 3, "max_depth": 3, "where": "colour != 'red'", "valid_fraction": 0.25}


def main():
    if not (HERE / "rows.parquet").exists():
        pq.write_table(tables.mixed(400), HERE / "rows.parquet", compression="zstd")
    rows, shards = pq.read_table(HERE / "rows.parquet"), [f"store-{manifest.VERSION}/{name}" for name in "ab"]
    with contextlib.chdir(HERE):
        extboost.ingest(rows[:300], shards=shards, overwrite=True, **INGEST)
        store = extboost.ingest(rows[300:], shards=shards, append=True, compression="none")
        with contextlib.suppress(ZeroDivisionError):
            extboost.train(store, model="m", callbacks=lambda end: end.round == 2 and 1 / 0, **TRAINING)
        Path("m.checkpoint").rename(f"training-{checkpoint_file.VERSION}.checkpoint")
        extboost.train(store, model=f"model-{file.VERSION}.json", **TRAINING)


if __name__ == "__main__":
    main()
