"""A choice means the same in a store, in validation files, in an append and in evaluation."""

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse

import extboost
from extboost import BudgetError, DataError, UsageError
from extboost.ingestion.preview import preview
from tests.selection.conftest import QUICK, trees


def test_a_numbered_column_keeps_its_role(tmp_path):
    x = scipy.sparse.random_array((600, 8), density=0.6, rng=0, format="csr")
    data, (label, weight) = (x, np.arange(600.0)), x.toarray().T[[5, 6]]
    store = extboost.ingest(data, keep=["f5", "f6"], shards=tmp_path)
    model = extboost.train(store, label="f5", weight="f6", valid=data, **QUICK)
    expected = np.sqrt(np.average((model.predict(x) - label) ** 2, weights=weight))
    assert model.history["valid"]["rmse"][-1] == pytest.approx(expected)
    assert model.evaluate(data)["metrics"]["rmse"] == pytest.approx(expected)


def test_codes_that_look_like_numbers_stay_text(tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    first.write_text("zip,x,y\n" + "01,1,1\n1,2,2\nA2,3,3\n" * 20)
    second.write_text("zip,x,y\n" + "01,1,100\n1,2,2\n" * 20)
    store = extboost.ingest(first, label="y", drop="zip", keep="zip", shards=tmp_path / "kept")
    model = extboost.train(store, where="zip > '01'", valid=second, objective="reg:squarederror")
    assert model.best_score < 0.01
    assert model.evaluate(second, where="zip != '01'")["rows"] == 20
    extboost.ingest(first, label="y", drop="zip", where="zip > '01'", shards=tmp_path / "filtered")
    assert extboost.ingest(second, append=True, shards=tmp_path / "filtered").rows == 60


def test_an_append_may_bring_other_types(tmp_path):
    def rows(values):
        return pa.table({"x": [1, 2], "y": [1, 3], "f": values})

    extboost.ingest(rows(np.float32([0.1, 0.2])), label="y", keep="f", shards=tmp_path)
    store = extboost.ingest(rows([0.1, 0.1 + 1e-12]), append=True, shards=tmp_path)
    assert extboost.train(store, where="f == 0.1", **QUICK).summary["rows"] == 2
    with pytest.raises(DataError, match="too many digits"):
        extboost.ingest(rows([2**60, 2**60 + 1]), append=True, shards=tmp_path)


def test_only_the_label_of_the_ingest_is_stripped(tmp_path):
    table = pa.table({"x": np.arange(60) % 6, "k": ["a.", "b"] * 30, "j": ["u.", "v.", "w"] * 20})
    store = extboost.ingest(table, label="k", strip_label=".", keep="j", features="x", shards=tmp_path)
    assert extboost.train(store, label="j", valid=table, **QUICK).evaluate(table)["rows"] == 60
    assert extboost.train(store, **QUICK).evaluate(table, where="k == 'a'")["rows"] == 30
    assert extboost.train(store, strip_label=".", **QUICK).rounds == QUICK["rounds"]
    with pytest.raises(UsageError, match="--na-values is settled"):
        extboost.train(store, na_values=["3"], **QUICK)


def test_a_continued_model_keeps_its_label(store):
    roles = {"label": "amount", "exposure": "years"}
    continued = extboost.train(store, init_model=extboost.train(store, rounds=2, **roles), rounds=2)
    assert trees(continued) == trees(extboost.train(store, rounds=4, **roles))


def test_a_dry_run_and_a_split_count_the_filtered_rows(tmp_path):
    table = pa.table({"day": np.arange(300_000), "y": np.arange(300_000) % 7})
    report = preview(table, label="y", where="day >= 290000", shards=tmp_path)
    assert (report["rows"], report["sampled_rows"]) == (10_000, 10_000)
    model = extboost.train(table, label="y", where="day >= 290000", valid_fraction=0.5, **QUICK)
    assert model.summary["rows_left_out"] == 290_000


@pytest.mark.parametrize(("length", "error"), [(900, BudgetError), (3000, DataError)])
def test_long_kept_text_is_refused_before_it_is_held(tmp_path, length, error):
    rows = np.arange(140_000)
    note = pa.DictionaryArray.from_arrays(rows % 2, ["a" * length, "b" * length])
    with pytest.raises(error, match="--keep"):
        extboost.ingest(
            {"x": rows, "y": rows, "note": note}, label="y", drop="note", keep="note", memory="512M", shards=tmp_path
        )
