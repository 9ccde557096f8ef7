from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow.parquet as pq
import pytest

from bench.loopback import Loopback
from extboost.ingestion import survey
from tests import tables

ROWS = 150_000  # over two ranges of a sketch, and enough for short gradients


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    preload = str(Path(__file__).with_name("preload.py"))
    with (
        mock.patch.object(survey, "block_rows", return_value=4096),
        Loopback(tmp_path_factory.mktemp("cluster"), ["--preload", preload]) as started,
    ):
        yield started


@pytest.fixture(scope="session")
def table():
    table, rng = tables.mixed(ROWS), np.random.default_rng(3)
    y, lengths = table["y"].to_numpy(), rng.choice([3, 40, 9000], ROWS, p=[0.5, 0.499, 0.001])
    others = {
        "liked": np.where(y > 1, "yes", "no"),
        "kind": np.digitize(y, [0, 1, 2]),
        "query": np.repeat(np.arange(ROWS // 3), lengths[: ROWS // 3])[:ROWS],
    }
    for name, values in others.items():
        table = table.append_column(name, [values])
    return table


@pytest.fixture(scope="session")
def files(table, tmp_path_factory):
    """Their ends fall within ranges, blocks and queries. One is empty."""
    folder, ends = tmp_path_factory.mktemp("files"), [0, 30_001, 30_001, 101_000, 140_500, ROWS]
    for number, (start, end) in enumerate(pairwise(ends)):
        pq.write_table(table[start:end], folder / f"{number}.parquet")
    return folder


def saved(model, folder):
    model.save(folder / "saved.json")
    return (folder / "saved.json").read_bytes()


def reading(label, **options):
    return {
        "label": label,
        "drop": sorted({"y", "liked", "kind", "query", "w"} - {label, *options.values()}),
        **options,
    }
