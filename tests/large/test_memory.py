"""The peak resident memory of whole commands stays within --memory. Add -s to see the figures."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from bench import workloads
from extboost.options.resources import parse_size

pytestmark = pytest.mark.large


def normal(rng, rows, columns):
    x = rng.standard_normal((columns, rows), "f4")
    return {"label": x[0] * x[1] + rng.standard_normal(rows, "f4")} | {f"f{j}": column for j, column in enumerate(x)}


def classes(rng, rows):
    columns = normal(rng, rows, 500)
    return columns | {"label": (np.abs(columns["f0"]) * 1000).astype("i8") % 400}


def unique_texts(rng, rows):
    ids = pa.array(rng.integers(0, 2**62, rows)).cast(pa.string())
    return workloads.clicks(rng, rows).append_column("id", pc.binary_join_element_wise("user", ids, "-"))


def parquet(make, rows, files):
    def write(folder):
        for number in range(files):
            table = pa.table(make(np.random.default_rng(number), rows))
            pq.write_table(table, folder / f"{number}.parquet", use_dictionary=False, compression="none")

    return write


def libsvm(folder):
    rng = np.random.default_rng(0)
    with (folder / "rows.svm").open("w") as file:
        for _ in range(100_000):
            columns = np.unique((3_000_000 * rng.random(100) ** 3).astype(int) + 1).tolist()
            file.write(f"{int(columns[0] < 2)} {':1 '.join(map(str, columns))}:1\n")


# The writer of each kind of data, how many times it is stored, and its training flags. Each would take over 4G if it
# were given the room, except `sparse`, `deep` and `unique texts`.
SHAPES = {
    "tall": (parquet(lambda rng, rows: normal(rng, rows, 4), 5_000_000, 8), 5, "--max-depth 4"),
    "wide": (parquet(lambda rng, rows: normal(rng, rows, 4000), 10_000, 5), 1, "--max-depth 10"),
    "sparse": (libsvm, 1, "--max-depth 6"),
    "many classes": (parquet(classes, 10_000, 2), 1, "--max-depth 4 --objective multi:softprob --min-child-weight 0"),
    "deep": (parquet(lambda rng, rows: normal(rng, rows, 80), 250_000, 2), 1, "--max-depth 18"),
    "unique texts": (parquet(unique_texts, 500_000, 6), 1, "--max-depth 8"),
}
SETTINGS = [("512M", 2, False), ("512M", 16, True), ("1G", 16, False), ("4G", 16, False)]


def command(folder, line, memory, cold=False, may_refuse=False):
    """The report of a command that kept within `memory` or, if it `may_refuse` that, within the figure that it names.

    A `cold` one starts with no compiled kernel.
    """
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    if cold:
        environment["NUMBA_CACHE_DIR"] = str(folder / f"kernels-{line.split()[0]}")
    words = [sys.executable, "-m", "extboost", *line.split(), "--memory", memory, "--json", "--quiet"]
    finished = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    if may_refuse and (enough := re.search(r"Use --memory (\d+M)", finished.stderr)):
        return command(folder, line, enough[1], cold)
    assert finished.returncode == 0, finished.stderr
    report = json.loads(finished.stdout)
    print(f"{line.split()[0]} in {memory}{', cold' * cold}: {report['peak_memory_bytes'] / 2**20:.0f} MiB")
    assert report["peak_memory_bytes"] <= parse_size(memory), line
    return report


@pytest.mark.parametrize("shape", SHAPES)
def test_every_command(scratch, shape):
    write, copies, flags = SHAPES[shape]
    (scratch / "data").mkdir()
    write(scratch / "data")
    label = "" if shape == "sparse" else "--label label"
    for memory, threads, cold in SETTINGS:
        ingest = f"ingest data {label} --shards a b --overwrite --threads {threads}"
        rows = command(scratch, ingest, memory, cold)["rows"]
        for _ in range(copies - 1 if memory == "4G" else 0):
            command(scratch, f"ingest data --shards a b --append --threads {threads}", memory)
        for line in (
            f"train --shards a b --model m.json --rounds 2 {flags}",
            f"cv --shards a b --folds 2 --rounds 1 {flags}",
            "evaluate data --model m.json",
            "predict data --model m.json --output scores.parquet",
        ):
            is_too_wide = (shape, memory) == ("sparse", "512M") and "--shards" in line  # 2.5 million features
            command(scratch, f"{line} --threads {threads}", memory, cold, may_refuse=is_too_wide)
        assert pq.read_metadata(scratch / "scores.parquet").num_rows == rows


def test_ten_times_the_rows_take_the_same_peak(scratch):
    (scratch / "data").mkdir()
    parquet(lambda rng, rows: normal(rng, rows, 4), 5_000_000, 3)(scratch / "data")
    peaks = []
    for copies in (1, 9):
        for _ in range(copies):
            command(scratch, f"ingest data --label label --shards a b {'--append' * bool(peaks)}", "512M")
        for _ in range(2 - len(peaks)):  # the first run may compile
            report = command(scratch, "train --shards a b --model m.json --rounds 1 --max-depth 3", "512M")
        assert report["resident_share"] < 1
        peaks.append(report["peak_memory_bytes"])
    assert report["rows"] == 150_000_000
    assert peaks[1] == pytest.approx(peaks[0], rel=0.1)


def test_a_file_larger_than_the_budget_is_predicted_in_order(scratch):
    columns = normal(np.random.default_rng(0), 8_000_000, 28) | {"id": np.arange(8_000_000)}
    pq.write_table(pa.table(columns).slice(0, 10_000), scratch / "few.parquet")
    pq.write_table(pa.table(columns), scratch / "all.parquet", row_group_size=8_000_000, use_dictionary=False)
    assert (scratch / "all.parquet").stat().st_size > parse_size("512M")
    command(scratch, "train few.parquet --label label --drop id --model m.json --rounds 20", "512M")
    command(scratch, "predict all.parquet --model m.json --keep id --output scores.parquet", "512M")
    scores = pq.read_table(scratch / "scores.parquet")
    assert np.array_equal(scores["id"], columns["id"])
    assert np.corrcoef(scores["prediction"], columns["f0"] * columns["f1"])[0, 1] > 0.8
