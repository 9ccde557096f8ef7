import csv
import io

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from extboost.errors import DataError, UsageError


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.csv.gz", "out.csv.zst"])
@pytest.mark.parametrize("copies", [0, 9])
def test_files_hold_each_row_in_order(make_model, table, tmp_path, name, copies):
    model, table = make_model("binary:logistic", ("ok", "fraud")), pa.concat_tables([table[:0], *[table] * copies])
    summary = model.write_predictions(table, output=tmp_path / name, keep=["id", "day"], threads=2)
    written = (pq.read_table if "parquet" in name else pyarrow.csv.read_csv)(tmp_path / name).to_pydict()
    assert list(written) == summary["columns"] == ["id", "day", "prediction", "probability_ok", "probability_fraud"]
    assert summary["rows"] == len(table)
    assert written["id"] == table["id"].to_pylist()
    assert written["probability_fraud"] == model.predict(table).tolist()
    assert written["prediction"] == ["fraud" if p > 0.5 else "ok" for p in written["probability_fraud"]]


def test_numeric_classes_stay_numbers(make_model, table, tmp_path):
    model = make_model("multi:softprob", (2, 5, 9))
    model.write_predictions(table, output=tmp_path / "out.parquet", keep="city")
    written = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert written["prediction"] == np.array([2, 5, 9])[model.predict(table).argmax(axis=1)].tolist()
    assert written["probability_5"] == model.predict(table)[:, 1].tolist()
    assert written["city"] == table["city"].to_pylist()


def test_formulas_stay_text_on_standard_output(make_model, table, capsysbinary):
    notes = ["=1+1", "@SUM(A1)", "-2+3", " +x", "\tx", "-5", "+1.5e3", 'a,"b"\nc']
    data = table[: len(notes)].append_column("=note", pa.array(notes))
    make_model("binary:logistic", ("=a", "=b")).write_predictions(data, keep="=note")
    header, *rows = csv.reader(io.StringIO(capsysbinary.readouterr().out.decode()))
    assert header[0] == "'=note"
    assert [row[0] for row in rows] == ["'" + note for note in notes[:5]] + notes[5:]
    assert {row[1] for row in rows} <= {"'=a", "'=b"}


def test_a_kept_feature_of_a_csv_file_is_copied_and_scored(make_model, tmp_path):
    (tmp_path / "a.csv").write_text("x;day;city;size\n-2,5;001;größe;new\n0,1;2;new;größe\n", encoding="utf-8")
    model = make_model()
    model.write_predictions(tmp_path / "a.csv", output=tmp_path / "out.parquet", keep=["x", "day", "city"])
    written = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert written["day"] == ["001", "2"]
    assert written["prediction"] == model.predict(tmp_path / "a.csv").tolist()


def test_a_kept_column_may_drift_in_type(make_model, table, tmp_path):
    parts = [table[:1].append_column("fee", pa.array([fee])) for fee in (None, 1.5, 2)]
    make_model().write_predictions(parts, output=tmp_path / "out.parquet", keep="fee")
    assert pq.read_table(tmp_path / "out.parquet")["fee"].to_pylist() == [None, 1.5, 2]


@pytest.mark.parametrize("source", ["a.parquet", ".", "*.parquet"])
def test_an_input_is_never_overwritten(make_model, table, tmp_path, source):
    pq.write_table(table, tmp_path / "a.parquet")
    with pytest.raises(UsageError, match="also an input"):
        make_model().write_predictions(tmp_path / source, output=tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet").column_names == table.column_names


def test_a_failure_leaves_the_old_file(make_model, table, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(DataError, match="'x'"):
        make_model().write_predictions([*[table] * 300, table.drop_columns("x")], output=tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("options", "message"), [({"output": "a.xlsx"}, "parquet"), ({"keep": "prediction"}, "clash")])
def test_bad_options(make_model, table, options, message):
    with pytest.raises(UsageError, match=message):
        make_model().write_predictions(table, **options)
