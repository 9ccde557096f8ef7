import subprocess
import sys
import threading
from datetime import UTC, datetime

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.open import open_source

PEAK_OF_READING = """
import sys
import pyarrow as pa
from extboost.options.reading import Reading
from extboost.sources.open import open_source
source = open_source(sys.argv[1], Reading())
batches = source.batches(source.infer(source.names), memory=32 * 2**20, threads=2)
total = sum(float(column.sum()) for batch in batches for column in batch.columns.values())
print(total, pa.default_memory_pool().max_memory(), "pandas" in sys.modules)
"""


def as_delivered(column):
    """What pyarrow reads, by way of Python objects."""
    if pa.types.is_timestamp(column.type):
        per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[column.type.unit]
        return [None if ticks is None else ticks / per_second for ticks in column.cast(pa.int64()).to_pylist()]
    values = [
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else value for value in column.to_pylist()
    ]
    return [
        None if value in (None, "") or value != value else value if isinstance(value, str) else float(value)
        for value in values
    ]


def test_every_variety_yields_what_pyarrow_reads(public_data, read):
    paths = sorted((public_data / "parquet-variety").iterdir())
    assert len(paths) == 16
    for path in paths:
        table = pq.read_table(path, coerce_int96_timestamp_unit="us")
        assert read(path) == {name: as_delivered(table[name]) for name in table.column_names}, path.name


def test_int96_dates_beyond_nanoseconds(public_data, read):
    assert (
        datetime(9999, 12, 31, 3, tzinfo=UTC).timestamp()
        in read(public_data / "parquet-variety/int96_from_spark.parquet")["a"]
    )


def test_types_that_drift_between_files_are_unified(public_data, read):
    folder = public_data / "nyc-green-taxi"
    kinds = {"PULocationID": "number", "payment_type": "category", "ehail_fee": "number"}
    tables = [pq.read_table(path, columns=list(kinds)) for path in sorted(folder.iterdir())]
    expected = {name: [value for table in tables for value in table[name].to_pylist()] for name in kinds}
    expected["payment_type"] = [None if code is None else str(int(code)) for code in expected["payment_type"]]
    assert read(folder, kinds) == expected


@pytest.mark.parametrize("memory", [2**20, 2**26])
@pytest.mark.parametrize("threads", [1, 3])
def test_memory_and_threads_do_not_change_the_rows(memory, threads, read, tmp_path):
    chance = np.random.default_rng(0)
    table = pa.table(
        {f"x{index}": pa.array(chance.random(30_000), mask=chance.random(30_000) < 0.1) for index in range(6)}
        | {"few": chance.choice(["a", "b", None], 30_000), "many": [f"id{row}" for row in range(30_000)]}
    )
    pq.write_table(table, tmp_path / "data", row_group_size=25_000, dictionary_pagesize_limit=2**14)
    assert read(tmp_path / "data", memory=memory, threads=threads) == table.to_pydict()


def test_a_wide_row_group_stays_within_memory(tmp_path):
    table = pa.table({f"x{index}": np.full(150_000, index, np.float64) for index in range(120)})  # 137 MiB
    pq.write_table(table, tmp_path / "wide.parquet", use_dictionary=False, max_rows_per_page=10**6)
    command = [sys.executable, "-c", PEAK_OF_READING, tmp_path / "wide.parquet"]
    total, peak, imported_pandas = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert (float(total), imported_pandas) == (150_000 * sum(range(120)), "False")
    assert int(peak) < 32 * 2**20


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_closing_releases_threads_and_files(suffix, tmp_path, write):
    path = write("a,b,c\n" + "1,2,3\n" * 600_000, f"data.{suffix}")
    if suffix == "parquet":
        pq.write_table(pa.table({name: np.arange(300_000) for name in "abc"}), path)
    threads = threading.active_count()
    source = open_source(path, Reading())
    batches = source.batches(source.infer(source.names), memory=2**26, threads=2)
    next(batches)
    assert threading.active_count() > threads
    batches.close()
    assert threading.active_count() == threads
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


def test_a_damaged_file_is_named(read, tmp_path):
    path = tmp_path / "data.parquet"
    pq.write_table(pa.table({"x": np.arange(1000.0)}), path, compression="none", write_page_checksum=True)
    whole = path.read_bytes()
    for damaged in (whole[:-20], b"", whole[:500] + b"\xff" + whole[501:]):
        path.write_bytes(damaged)
        with pytest.raises(DataError, match=r"data\.parquet cannot be read as Parquet"):
            read(path)
