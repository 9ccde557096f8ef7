import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.open import open_source


def test_a_spark_folder(read, write, tmp_path):
    parts = {
        "year=2023/city=S%C3%A3o Paulo": pa.table({"x": pa.nulls(1)}),
        "year=2024/city=__HIVE_DEFAULT_PARTITION__": pa.table({"x": [1.5, 2.5]}),
    }
    for folder, table in parts.items():
        write("junk", f"{folder}/.part-0.parquet.crc")
        pq.write_table(table, tmp_path / folder / "part-0.parquet")
    write("", "_SUCCESS")
    write("junk", "_temporary/0/part-1.parquet")
    expected = {"x": [None, 1.5, 2.5], "year": [2023, 2024, 2024], "city": ["São Paulo", None, None]}
    assert read(tmp_path) == read(f"{tmp_path}/year=*/**/*.parquet") == expected
    source = open_source(tmp_path, Reading())
    assert (source.rows, source.cheap, source.type_name("year")) == (3, True, "int64")


def test_side_files_give_weights_and_queries(read, write, tmp_path):
    sizes = np.random.default_rng(0).integers(0, 400, 500)
    weights = np.arange(sizes.sum()) / 4
    for name in ("a", "b"):
        write(gzip.compress(b"1 1:1\n" * sizes.sum()), f"{name}.gz")
        write("\n".join(map(str, sizes)), f"{name}.query")
        write("\n".join(map(str, weights)), f"{name}.weight")
    source = open_source(tmp_path, Reading(side_files=True))
    assert (source.default_label, source.default_weight, source.default_group) == ("label", "weight", "qid")
    result = read(source, memory=2**23)
    assert result["weight"] == weights.tolist() * 2
    assert np.unique(result["qid"], return_counts=True)[1].tolist() == sizes[sizes > 0].tolist() * 2


@pytest.mark.parametrize(("sizes", "message"), [("1\n", "fewer rows"), ("2\n1\n", "more rows"), ("1.5\n", "whole")])
def test_a_side_file_must_match(sizes, message, read, write):
    write(sizes, "rows.query")
    with pytest.raises(DataError, match=rf"rows\.query.*{message}"):
        read(write("1 1:1\n0 1:2\n", "rows"), side_files=True)
