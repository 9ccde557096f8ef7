import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources import streams
from extboost.sources.open import open_source

NUMBERS = [f"{250 + index / 10}" for index in range(300)]


@pytest.mark.parametrize(
    ("cells", "kind", "type_name"),
    [
        (["1", "+2", "NA"], "number", "int64"),
        (["1", "2.5", "inf"], "number", "double"),
        (["True", "false"], "number", "bool"),
        (["", "NA"], "number", "double"),
        ([*NUMBERS, "V57", "E878", "V45"], "category", "string"),
        (["12e45678", "68fd1e64", "05db9164", "12345678"], "category", "string"),
        (["yes", "no", "NA"], "category", "string"),
        (["true", "false", "unknown"], "category", "string"),
        ([*NUMBERS, *["unknown"] * 500], "number", "double"),
        (["2024-01-02", "NA"], "time", "timestamp"),
        (["2024-01-02", "2024-01-03", "soon"], "time", "timestamp"),
        (["1.2.3", "10.0.0.1"], "category", "string"),
    ],
)
def test_text_is_judged_by_its_cells(cells, kind, type_name, write):
    source = open_source(write("x,y\n" + "".join(f"{cell},1\n" for cell in cells)), Reading())
    assert (source.infer(["x"])[0].kind, source.type_name("x")) == (kind, type_name)


def test_codes_keep_their_text(read, write):
    codes = ["250.1", "250.10", "V57", "12e45678", "007", "E878"]
    assert read(write("\n".join(["x", *codes])))["x"] == codes


def test_an_empty_column_is_judged_by_its_first_values(read, write, tmp_path):
    assert read(write("x,y\n" + ",1\n" * 25_000 + "a,1\n"))["x"][-2:] == [None, "a"]
    tables = [pa.table({"x": pa.nulls(2, pa.int32())}), pa.table({"x": [None, None]}), pa.table({"x": ["a"]})]
    for index, table in enumerate(tables):
        pq.write_table(table, tmp_path / f"{index}.parquet")
    for data in (str(tmp_path / "*.parquet"), iter(tables), iter([{"x": np.full(4, np.nan)}, {"x": ["a"]}])):
        assert read(data)["x"] == [None] * 4 + ["a"]


def test_the_cut_into_files_does_not_matter(read, write):
    cells = ["1", "2", "V1", "V2", "3"]
    assert read([write(f"x\n{cell}\n", f"{cell}.csv") for cell in cells])["x"] == cells


def test_declared_text_is_not_taken_for_numbers(read):
    assert read({"zip": ["01234", "99999"], "day": ["1970-01-02", None], "odd": ["01/02/03", "02/02/03"]}) == {
        "zip": ["01234", "99999"],
        "day": [86_400, None],
        "odd": ["01/02/03", "02/02/03"],
    }


def test_a_nested_column_is_refused_only_when_asked_for(read, tmp_path):
    table = pa.table({"tags": [[1], [2]], "point": [{"a": 1, "b": 2}] * 2, "x.y": [1, 2]})
    pq.write_table(table, tmp_path / "nested.parquet")
    for data in (table, tmp_path / "nested.parquet"):
        assert read(data, {"x.y": "number", "tags": "verbatim"}) == {"x.y": [1, 2], "tags": [[1], [2]]}
        for kinds in (None, {"tags": "number"}):
            with pytest.raises(DataError, match=r"'tags' is nested.*--drop 'tags'"):
                read(data, kinds)


def test_an_absent_column_gets_a_suggestion():
    with pytest.raises(DataError, match=r"no column 'Prise'\. Did you mean 'price'"):
        open_source({"price": [1]}, Reading()).infer(["Prise"])


def test_a_factory_is_followed_past_what_can_be_kept(read, monkeypatch):
    monkeypatch.setattr(streams, "PEEK_BYTES", 1000)
    assert read(lambda: ({"x": [cell]} for cell in [None] * 50 + ["a"]))["x"] == [None] * 50 + ["a"]


def test_numbers_taken_for_codes_are_reported(read, write, caplog):
    assert read(write("\n".join(["x", *NUMBERS, "V57", "V45"])))["x"][-1] == "V45"
    assert "'x' mixes numbers with text such as 'V45'" in caplog.text
