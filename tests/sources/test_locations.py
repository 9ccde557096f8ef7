import os
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from extboost.errors import DataError


def test_a_wrong_path_is_named(read, write, tmp_path):
    write("a\n1\n", "train.csv")
    with pytest.raises(DataError, match=r"does not exist\. Did you mean 'train\.csv'"):
        read(tmp_path / "trian.csv")
    with pytest.raises(DataError, match="matches no data files"):
        read(tmp_path / "*.parquet")


def test_brackets_in_a_name_are_not_a_pattern(read, write):
    assert read(write("a\n1\n", "data[1].csv")) == {"a": [1]}


def test_a_delta_table_is_not_read_as_plain_files(read, write, tmp_path):
    write("{}", "_delta_log/0.json")
    with pytest.raises(DataError, match="Delta Lake"):
        read(tmp_path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(read, tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    writer = threading.Thread(target=path.write_text, args=("a\n1\n2\n",), daemon=True)
    writer.start()
    assert read(path) == {"a": [1, 2]}
    writer.join()


@pytest.fixture
def s3_options(monkeypatch, tmp_path):
    """The URL options of an S3 server on loopback. Everything is spelled out, so that nothing else is contacted."""
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "{}:{}".format(*server.get_host_and_port())
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    settings = {
        "ACCESS_KEY_ID": "dummy",
        "SECRET_ACCESS_KEY": "dummy",
        "REGION": "us-east-1",
        "DEFAULT_REGION": "us-east-1",
        "ENDPOINT_URL": f"http://{endpoint}",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(tmp_path / "absent"),
        "SHARED_CREDENTIALS_FILE": str(tmp_path / "absent"),
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    yield f"?region=us-east-1&scheme=http&endpoint_override={endpoint}"
    server.stop()


def test_an_object_store(s3_options, read):
    store, _ = fs.FileSystem.from_uri(f"s3://dummy:dummy@bucket{s3_options}&allow_bucket_creation=true")
    store.create_dir("bucket")
    for day in (2, 10):
        pq.write_table(pa.table({"x": [day / 4]}), f"bucket/table/day={day}/part.parquet", filesystem=store)
    with store.open_output_stream("bucket/rows.csv.gz") as file:
        file.write(b"x\n7\n")
    expected = {"x": [0.5, 2.5], "day": [2, 10]}
    assert read(f"s3://bucket/table/{s3_options}") == expected
    assert read(f"s3://bucket/table/day=*/*.parquet{s3_options}") == expected
    assert read(f"s3://bucket/rows.csv.gz{s3_options}") == {"x": [7]}
    with pytest.raises(DataError, match=r"^s3://bucket/absent does not exist"):
        read(f"s3://dummy:dummy@bucket/absent{s3_options}")
