import gzip
import io
import json
import sys
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from extboost.errors import DataError, UsageError
from extboost.options.reading import Reading
from extboost.sources import locations
from extboost.sources.open import open_source

ROWS = 3000
TABLE = pa.table(
    {
        "x": [None if row % 7 == 0 else row / 8 for row in range(ROWS)],
        "n": range(ROWS),
        "c": [["a", "é", None][row % 3] for row in range(ROWS)],
        "b": [row % 2 == 0 for row in range(ROWS)],
    }
)


def write_stream(table, sink):
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=100)


def write_json(table, sink):
    rows = ({key: value for key, value in row.items() if value is not None or key == "x"} for row in table.to_pylist())
    sink.write("".join(json.dumps(row) + "\n" for row in rows).encode())


WRITERS = {
    "parquet": pq.write_table,
    "csv": pyarrow.csv.write_csv,
    "arrow": lambda table, sink: pyarrow.feather.write_feather(table, sink, chunksize=100),
    "stream": write_stream,
    "jsonl": write_json,
}


def encoded(name, table=TABLE):
    sink = io.BytesIO()
    WRITERS[name](table, sink)
    return sink.getvalue()


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_is_known_by_its_content(name, read, write):
    assert read(write(encoded(name), "data")) == TABLE.to_pydict()


@pytest.mark.parametrize("name", ["csv", "arrow", "stream", "jsonl"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_is_read_once_and_whole(name, pack, read, monkeypatch):
    monkeypatch.setattr(locations, "_PIPE_PREVIEW", 20_000)
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(pack(encoded(name)))))
    source = open_source("-", Reading())
    assert not source.rereadable
    assert read(source) == TABLE.to_pydict()
    with pytest.raises(UsageError, match="only once"):
        read(source)


def test_many_small_files_in_natural_order(read, write, tmp_path):
    names = ["parquet", "csv", "arrow"]
    for index in range(120):
        table = TABLE.slice(25 * index, 25).select(["b", "c", "n", "x"] if index else [0, 1, 2, 3])
        write(encoded(names[index % 3], table), f"part-{index}")
    write("x,n,c,b\n", "part-5-header-only")
    write("", "a-file-without-bytes")
    assert read(tmp_path) == TABLE.to_pydict()
    (batch,) = open_source(tmp_path, Reading()).batches([], memory=2**26, threads=1)
    assert batch.place(26).endswith("part-1, line 3")


def test_a_later_file_must_have_the_column(read, write):
    paths = [write("a,b\n1,2\n", "one.csv"), write("extra,a\nx,3\n", "two.csv")]
    assert read(paths, {"a": "number"}) == {"a": [1, 3]}
    with pytest.raises(DataError, match=r"two\.csv has no column 'b'"):
        read(paths)


def test_json_values_may_change_type(read, write):
    lines = ['{"x": 1, "c": 7, "deep": [1]}', "", '{"x": "2.5", "c": "a"}', '{"x": null, "c": 7.0}']
    path = write("\n".join(lines), "data.jsonl")
    assert read(path, {"x": "number", "c": "category"}) == {"x": [1, 2.5, None], "c": ["7", "a", "7"]}
    with pytest.raises(DataError, match="--drop 'deep'"):
        read(path)
    with pytest.raises(DataError, match="line 20001 is not a JSON object"):
        read(write('{"x": 1}\n' * 20_000 + '{"x": \n', "data.jsonl"))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f4", ">f8", "i2"])
def test_npy_matrices(order, dtype, read, tmp_path):
    matrix = np.arange(3000).reshape(1000, 3).astype(dtype, order=order)
    np.save(tmp_path / "m.npy", matrix)
    assert read(tmp_path / "m.npy", memory=2**14) == {f"f{index}": matrix[:, index].tolist() for index in range(3)}


def test_npy_records_and_refusals(read, tmp_path):
    path = tmp_path / "m.npy"
    np.save(path, np.array([(1.5, "é"), (2, "b")], [("x", "f4"), ("c", "U3")]))
    assert read(path) == {"x": [1.5, 2], "c": ["é", "b"]}
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(DataError, match="ends early"):
        read(path)
    np.save(path, np.array([[{}]], object))
    with pytest.raises(DataError, match="2-D array of numbers"):
        read(path)


@pytest.mark.parametrize(
    ("name", "options", "rows", "kinds"),
    [
        ("nycflights13/flights.csv.gz", {}, 336_776, "nnnnnnnnncncccnnnnt"),
        ("bemtpl97/beMTPL97.csv.zst", {}, 163_212, "nnnnnncncnnnccnnnn"),
        ("covertype/covertype.csv.gz", {}, 92_962, "n" * 55),
        ("california-housing/housing.csv.gz", {}, 20_640, "nnnnnnnnnc"),
        ("adult/adult.data.gz", {"no_header": True}, 32_561, "ncncncccccnnncc"),
        ("adult/adult.test.gz", {"no_header": True}, 16_281, "ncncncccccnnncc"),
        ("higgs-sample/binary.train.gz", {"no_header": True, "side_files": True}, 7000, "n" * 30),
        ("lambdarank/rank.train.gz", {"side_files": True}, 3005, "nn"),
        ("nyc-green-taxi", {}, 346_154, "nttc" + "n" * 16),
    ],
)
def test_public_sets_are_read_as_published(name, options, rows, kinds, public_data):
    source = open_source(public_data / name, Reading(**options))
    fields = source.infer(source.names)
    assert "".join(field.kind[0] for field in fields) == kinds
    assert sum(batch.rows for batch in source.batches(fields, memory=2**26, threads=2)) == rows


def test_a_large_arrow_record_batch_is_read_in_panels(read, tmp_path):
    pyarrow.feather.write_feather(TABLE, tmp_path / "data", chunksize=2000)
    assert read(tmp_path / "data", memory=2**16) == TABLE.to_pydict()
