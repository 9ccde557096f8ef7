"""Awkward inputs, followed all the way from the source through training to the scores."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import load_svmlight_file
from sklearn.metrics import ndcg_score

import extboost

# One tree that can give every group of rows its own mean.
MEANS = {"objective": "reg:squarederror", "rounds": 1, "eta": 1, "reg_lambda": 0, "cat_l2": 0, "max_depth": 8}


def write(path, lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def assert_fits(data, expected, **options):
    model = extboost.train(data, label="y", **MEANS | options)
    np.testing.assert_allclose(model.predict(data), expected, atol=1e-4)
    return model


@pytest.mark.parametrize(
    "values",
    [
        [20180130, 20180131, 20180132],
        [1_700_000_000, 1_700_000_001, 1_700_000_002],
        [0.0, 1e-49, 2e-49],
        [-1e300, 1e300, 2e300],
        [-np.inf, -1e300, 0.0, 1e300, np.inf],
        [-np.inf, 1.0, np.inf, np.nan],
    ],
)
def test_close_and_extreme_numbers_are_told_apart_in_a_saved_model(values, tmp_path):
    x, y = values * 5, list(range(len(values))) * 5
    assert_fits({"x": x, "y": y}, y).save(tmp_path / "model.json")
    text = write(tmp_path / "x.csv", ["x", *map(repr, x)])
    np.testing.assert_allclose(extboost.load(tmp_path / "model.json").predict(text), y, atol=1e-4)


def test_zeros_of_either_sign_score_alike():
    assert_fits({"x": [-1.0, -0.0, 0.0, 1.0], "y": [0, 2, 4, 9]}, [0, 3, 3, 9])


def test_a_decisive_value_in_a_few_rows_of_the_last_file(tmp_path):
    x = np.random.default_rng(0).normal(size=300_000)
    x[-3:] = 9
    y = np.where(x == 9, 100.0, 0)
    flag = np.where(x == 9, 7.0, np.arange(len(x)) % 5)
    table = pa.table({"flag": flag, "y": y})
    for part in range(3):
        pq.write_table(table.slice(part * 100_000, 100_000), tmp_path / f"part-{part}.parquet")
    assert_fits(tmp_path, y)


def test_sorted_rows_are_learned_as_well_as_shuffled_ones():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(160_000, 3))
    y = np.sin(3 * x[:, 0]) + x[:, 1] + rng.normal(size=len(x)) / 2
    held_out, x, y = (x[:10_000], y[:10_000]), x[10_000:], y[10_000:]
    shuffled, *others = (
        extboost.train((x[order], y[order]), rounds=20).evaluate(held_out)["metrics"]["rmse"]
        for order in (slice(None), np.argsort(y), np.argsort(x[:, 0]))
    )
    assert others == pytest.approx([shuffled] * 2, rel=0.01)


def test_a_partition_key_is_learned_beside_a_column_that_is_null_in_one_part(tmp_path):
    for city, x, y in [("Oslo", pa.nulls(4), [1] * 4), ("Rome", [0, 0, 1, 1], [2, 2, 5, 5])]:
        (tmp_path / f"city={city}").mkdir()
        pq.write_table(pa.table({"x": x, "y": y}), tmp_path / f"city={city}" / "part-0.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_fits(tmp_path, [1, 1, 1, 1, 2, 2, 5, 5])
    by_city = extboost.train(tmp_path, label="y", features="city", **MEANS)
    np.testing.assert_allclose(by_city.predict({"city": ["Rome", "Oslo"]}), [3.5, 1], atol=1e-4)


def test_codes_are_learned_by_their_text(tmp_path):
    codes = ["250.1", "250.10", "V57", "12e45678", "68fd1e64", "E8a"]
    path = write(tmp_path / "codes.csv", ["code,y", *[f"{code},{y}" for y, code in enumerate(codes)] * 50])
    model = assert_fits(path, list(range(6)) * 50)
    alone = write(tmp_path / "new.csv", ["code", "250.10", "250.1", "12e45678"])
    np.testing.assert_allclose(model.predict(alone), [1, 0, 3], atol=1e-4)


def test_missing_words_are_one_value_among_numbers_and_themselves_in_text(tmp_path):
    cells = ["1", "2", "", "NA", "NaN", "null", "?"]
    numbers = write(tmp_path / "numbers.csv", ["x,y", *[f"{cell},{y}" for y, cell in enumerate(cells)]])
    assert_fits(numbers, [0, 1, 4, 4, 4, 4, 4])
    cells = ["FR", "DE", "NA", "None", ""]
    text = write(tmp_path / "text.csv", ["x,y", *[f"{cell},{y}" for y, cell in enumerate(cells)] * 50])
    assert_fits(text, list(range(5)) * 50)


def test_an_instant_scores_the_same_in_any_unit_zone_or_spelling(tmp_path):
    instants = [datetime(2024, 2, 13, 23, 5, tzinfo=UTC) + timedelta(seconds=s) for s in range(6)]
    model = assert_fits({"t": pa.array(instants, pa.timestamp("ms", "UTC")), "y": list(range(6))}, range(6))
    india = timezone(timedelta(hours=5, minutes=30))
    for source in (
        {"t": pa.array(instants, pa.timestamp("ns", "Asia/Tokyo"))},
        {"t": pa.array(instants, pa.timestamp("s"))},
        write(tmp_path / "t.csv", ["t", *(t.astimezone(india).isoformat() for t in instants)]),
    ):
        np.testing.assert_allclose(model.predict(source), range(6), atol=1e-4)


def test_categories_match_by_value_across_dictionaries_and_types():
    def batch(values, y):
        return pa.record_batch({"c": pa.array(values * 50).dictionary_encode(), "y": y * 50})

    batches = [batch(["a", "7"], [0, 1]), batch(["Zürich", "東京"], [2, 3]), batch(["7.0", "a"], [1, 0])]
    model = extboost.train(iter(batches), label="y", **MEANS)
    np.testing.assert_allclose(model.predict({"c": ["東京", "7", "Zürich", "a"]}), [3, 1, 2, 0], atol=1e-4)
    np.testing.assert_allclose(model.predict({"c": [7.0]}), [1], atol=1e-4)
    unseen, missing = model.predict({"c": ["Ørsta", None]})
    assert unseen == missing


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_test_files_may_be_narrower_or_wider(first, tmp_path):
    lines = [f"+1 {first}:1 # yes", f"-1 {first + 4}:1", "-1", f"+1 {first}:1 {first + 4}:0"] * 20
    model = extboost.train(write(tmp_path / "train.svm", lines), rounds=20)
    narrow = model.predict(write(tmp_path / "narrow.svm", [f"+1 {first}:1", "-1"]))
    wide = model.predict(write(tmp_path / "wide.svm", [f"+1 {first}:1 900:3", "-1 900:3"]))
    assert narrow[0] > 0.9 and narrow[1] < 0.1
    np.testing.assert_array_equal(narrow, wide)


def test_empty_batches_empty_files_and_spare_folders_change_nothing(tmp_path):
    table = pa.table({"x": [1.0, 2, 3, 4], "y": [0.0, 1, 2, 3]})
    none = table.slice(0, 0)
    header = write(tmp_path / "header.csv", ["x,y"])
    rows = write(tmp_path / "rows.csv", ["x,y", "1,0", "2,1", "3,2", "4,3"])
    for name, source in [
        ("batches", iter([none, table[:2], none, table[2:], none])),
        ("files", [header, rows, header]),
    ]:
        store = extboost.ingest(source, label="y", shards=[tmp_path / f"{name}{i}" for i in range(3)])
        model = extboost.train(store, **MEANS)
        np.testing.assert_allclose(model.predict([header, rows, header]), range(4), atol=1e-4)
    assert model.predict(header).shape == (0,)
    with pytest.raises(extboost.DataError, match=r"(?i)no rows"):
        extboost.train(header, label="y")


def test_rows_without_a_label_are_not_learned_but_are_scored():
    data = {"x": [1, 1, 2, 2], "y": [3, None, 5, np.nan]}
    scores = assert_fits(data, [3, 3, 5, 5]).evaluate(data)
    assert (scores["rows"], scores["rows_left_out"]) == (2, 2)


@pytest.mark.parametrize("ids", [[2**53, 2**53 + 1, 2**53 + 2], ["a", "b", "c"]])
def test_queries_stay_whole_across_files(ids, tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=90), rng.integers(0, 4, 90)
    lines = [f"{ids[row // 30]},{x[row]},{y[row]}" for row in range(90)]
    files = [write(tmp_path / f"{start}.csv", ["q,x,y", *lines[start : start + 45]]) for start in (0, 45)]
    options = {"label": "y", "group": "q", "rounds": 3, "ndcg_exp_gain": False}
    model = extboost.train(files, valid=files, metric="ndcg@5", **options)
    scores = model.predict(files)
    plain = extboost.train({"q": np.arange(90) // 30, "x": x, "y": y}, **options)
    np.testing.assert_array_equal(scores, plain.predict(files))
    expected = pytest.approx(ndcg_score(y.reshape(3, 30), scores.reshape(3, 30), k=5))
    assert model.history["valid"]["ndcg@5"][-1] == expected
    assert model.evaluate(files, metric="ndcg@5")["metrics"]["ndcg@5"] == expected


@pytest.mark.parametrize(
    ("cells", "reading", "typed"),
    [
        (["1", "2", "-999"], {"na_values": -999}, [1, 2, None]),
        (["5", "1.200", "2.500"], {"thousands": "."}, [5, 1200, 2500]),
        (["1,100", "1,200", "2,500"], {"decimal": ","}, [1.1, 1.2, 2.5]),
        (["01/02/24", "01/03/24", "02/01/24"], {"date_format": "%d/%m/%y"}, ["01/02/24", "01/03/24", "02/01/24"]),
    ],
)
def test_stores_and_models_remember_what_values_mean(cells, reading, typed, tmp_path):
    y = [0, 9, 9] if "na_values" in reading else [0, 9, 4]
    path = write(tmp_path / "a.csv", ["x;y", *(f"{x};{label}" for x, label in zip(cells, y, strict=True))])
    extboost.ingest(path, label="y", shards=tmp_path / "store", **reading)
    store = extboost.ingest(path, shards=tmp_path / "store", append=True)
    extboost.train(store, valid=path, **MEANS).save(tmp_path / "model.json")
    model = extboost.load(tmp_path / "model.json")
    for data in (path, {"x": typed}):
        np.testing.assert_allclose(model.predict(data), y, atol=1e-4)
    continued = extboost.train(path, label="y", init_model=model, **MEANS)
    errors = [model.history["valid"]["rmse"][-1], *(m.evaluate(path)["metrics"]["rmse"] for m in (model, continued))]
    assert errors == pytest.approx([0] * 3, abs=1e-4)


def test_a_remembered_option_reaches_arrays_and_yields_to_a_given_one():
    x = np.array([[1.0], [2], [-999]])
    model = extboost.train((x, [0, 9, 9]), na_values=-999, **MEANS)
    np.testing.assert_allclose(model.predict(x), [0, 9, 9], atol=1e-4)
    np.testing.assert_allclose(model.predict(x, na_values=""), [0, 9, 0], atol=1e-4)
    grouped = assert_fits({"x": [1.5, 1500], "y": [0, 9]}, [0, 9], thousands=".")
    np.testing.assert_allclose(grouped.predict({"x": ["1.500"]}), [9], atol=1e-4)
    np.testing.assert_allclose(grouped.predict({"x": ["1.500"]}, decimal="."), [0], atol=1e-4)


def test_an_array_and_a_table_give_the_same_file_though_the_last_column_is_dropped(tmp_path):
    x, y = np.arange(12.0).reshape(6, 2), np.arange(6.0) / 2
    for name, data in [("a", (x, y)), ("b", {"label": y, "f0": x[:, 0], "f1": x[:, 1]})]:
        extboost.train(data, label="label", drop="f1", **MEANS).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_file_without_a_header_has_the_training_columns_with_or_without_the_label(tmp_path):
    options = {"no_header": True, "label": "f0", "drop": "f2", **MEANS}
    rows = write(tmp_path / "train.csv", ["0,1,7", "5,2,-7"])
    extboost.train(rows, **options).save(tmp_path / "model.json")
    model = extboost.load(tmp_path / "model.json")
    unlabelled = write(tmp_path / "unlabelled.csv", ["1,7", "2,-7"])
    for data in (rows, unlabelled):
        np.testing.assert_allclose(model.predict(data, no_header=True), [0, 5], atol=1e-4)
    with pytest.raises(extboost.DataError, match="too few columns to include the label"):
        model.evaluate(unlabelled, no_header=True)
    with_id = write(tmp_path / "id.csv", ["1,0,1,7", "2,5,2,-7"])
    with pytest.raises(extboost.DataError, match=r"4 columns without names.*--column-names"):
        model.predict(with_id, no_header=True)
    with pytest.raises(extboost.DataError, match=r"4 columns without names.*--column-names"):
        extboost.train(rows, valid=with_id, **options)


def test_an_offset_moves_with_the_features_when_the_label_is_left_out(tmp_path):
    rows = write(tmp_path / "train.csv", ["10,10,1", "25,20,2"])
    model = extboost.train(rows, no_header=True, label="f0", offset="f1", **MEANS)
    unlabelled = write(tmp_path / "new.csv", ["100,1", "200,2"])
    np.testing.assert_allclose(model.predict(unlabelled, no_header=True), [100, 205], atol=1e-4)


def test_a_matrix_that_scikit_learn_moved_to_the_left_is_refused(tmp_path):
    path = write(tmp_path / "a.svm", ["0 1:1", "5 2:1", "9 3:1"])
    model = extboost.train(path, **MEANS)
    with pytest.raises(extboost.DataError, match="zero_based=True"):
        model.predict(load_svmlight_file(path)[0])
    with pytest.raises(extboost.DataError, match="zero_based=True"):
        extboost.train(path, valid=load_svmlight_file(path), **MEANS)
    np.testing.assert_allclose(model.predict(load_svmlight_file(path, zero_based=True)[0]), [0, 5, 9], atol=1e-4)


def test_stripped_labels_are_one_class():
    data = {"x": [1, 1, 2, 2, 3], "y": pa.array(["no", "no.", "yes.", "yes", "."]).dictionary_encode()}
    model = extboost.train(data, label="y", strip_label=".", rounds=1, min_child_weight=0)
    assert model.task.classes == ("no", "yes")
    assert model.evaluate(data, metric="error") == {"rows": 4, "rows_left_out": 1, "metrics": {"error": 0}}


def test_calls_in_the_style_of_other_libraries_show_the_right_one(tmp_path):
    x, y = np.arange(8.0).reshape(4, 2), np.arange(4.0) / 2
    store, batches = extboost.ingest((x, y), shards=tmp_path), iter([(x, y)])
    model = extboost.train(store, rounds=1)
    for call, remedy in [
        (lambda: extboost.train(x, y), "train((X, y), ...)"),
        (lambda: extboost.train({"eta": 0.1}, (x, y), 10), "train(data, **params)"),
        (lambda: extboost.train(x, label=y), "(X, y) as the data"),
        (lambda: extboost.train((x, y), weight=y), "(X, y, weights)"),
        (lambda: extboost.train((x, y), group=[2, 2]), "name of a column"),
        (lambda: extboost.train((x, y), shrinkage_rate=0.1), "'eta'"),
        (lambda: extboost.train(batches, valid=batches), "already read"),
        (lambda: model.evaluate(x, y), "evaluate((X, y), ...)"),
        (lambda: model.evaluate(x, label=y), "(X, y) as the data"),
        (lambda: model.predict(store), "the data it was made from"),
    ]:
        with pytest.raises(extboost.UsageError) as raised:
            call()
        assert remedy in str(raised.value)


@pytest.mark.parametrize("padded", [" b", "b\t", "\u00a0b", "b\u00a0", "\u202fb", "b\u202f", ' "b"'])
def test_padding_is_no_part_of_a_category_in_any_format(padded, tmp_path):
    path = write(tmp_path / "a.csv", ["c,y", *["a,0", f"{padded},5", "b,5", "à,9"] * 50])
    frame, expected = pd.read_csv(path), [0, 5, 5, 9] * 50
    frame.to_parquet(tmp_path / "a.parquet")
    model = assert_fits(frame, expected)
    assert model.features[0].vocabulary.values == ("a", "b", "à")
    for data in (path, tmp_path / "a.parquet", frame.astype({"c": "category"})):
        np.testing.assert_allclose(model.predict(data), expected, atol=1e-4)


def test_a_frame_may_have_a_feature_named_weight():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"height": rng.integers(0, 5, 300), "weight": rng.integers(0, 5, 300)})
    y, weights = (frame["height"] + frame["weight"]).to_numpy(), np.ones(300)
    model = extboost.train((frame, y, weights), valid=(frame, y, weights))
    assert model.input_names == ("height", "weight")
    assert model.best_score < 0.01 > model.evaluate((frame, y))["metrics"]["rmse"]


def test_labels_taken_from_the_frame_are_no_feature():
    frame = pd.DataFrame({"x": np.arange(300) % 7, "tip": np.where(np.arange(300) % 9, np.arange(300), np.nan)})
    assert extboost.train((frame, frame["tip"]), rounds=2).input_names == ("x",)
    assert extboost.train((frame, frame["tip"].shift(-1)), rounds=2).input_names == ("x", "tip")
    with pytest.raises(extboost.DataError, match='with label="label"'):
        extboost.train(({"label": [1]}, [1]))
