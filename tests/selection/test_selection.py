"""A choice from a store must train what a store of just those rows and columns would."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import scipy.sparse

import extboost
from extboost import DataError, UsageError
from tests.selection.conftest import NO_FEATURES, QUICK, trees


def replaced(table, name, values):
    return table.set_column(table.column_names.index(name), name, pa.array(values))


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("where", "expression"),
    [
        ("smooth > -0.5 and colour != 'red'", (pc.field("smooth") > -0.5) & (pc.field("colour") != "red")),
        ("day >= '2023-01-20'", pc.field("day") >= np.datetime64("2023-01-20", "s")),
        ("y > 0", pc.field("y") > 0),
    ],
)
def test_a_filter_trains_as_the_filtered_rows_do(store, store_of, table, streamed, is_streamed, where, expression):
    expected = extboost.train(store_of(table.filter(expression), reference=store), **QUICK)
    assert trees(extboost.train(store_of(table, reference=store, where=where), **QUICK)) == trees(expected)
    if is_streamed:
        streamed()
    model = extboost.train(store, where=where, **QUICK)
    np.testing.assert_allclose(model.predict(table), expected.predict(table), atol=1e-7)
    assert model.summary["rows_left_out"] == len(table) - len(table.filter(expression))


@pytest.mark.parametrize("seed", range(8))
def test_chosen_features_train_as_a_store_of_them_does(store, store_of, table, streamed, seed):
    rng, names = np.random.default_rng(seed), [field.name for field in store.bins.fields]
    chosen = list(map(str, rng.choice(names, [1, 3, 10, len(names) - 1][seed % 4], replace=False)))
    binning = {"max_bin": 700} if seed == 6 else {}
    options = QUICK | {"colsample_bytree": 0.8} | ({"where": "smooth > 0"} if seed % 2 else {})
    if seed == 2:
        options |= {"sampling_method": "gradient_based", "subsample": 0.3}
    expected = extboost.train(store_of(table, features=chosen, drop=(), **binning), **options)
    store = store_of(table, **binning)
    if seed >= 4:
        streamed()
    assert trees(extboost.train(store, features=chosen, **options)) == trees(expected)
    assert trees(extboost.train(store, drop=sorted({*names} - {*chosen}), **options)) == trees(expected)


def test_only_the_chosen_columns_are_read(store):
    read = extboost.train(store, features=["rare9"], **QUICK).summary["bytes_read"]
    sides = store.stored_sizes[:, list(store.coding.side_pages.values())].sum()
    assert read - sides < store.stored_sizes[:, store.layout.sparse_pages].sum() / 2


def test_a_sparse_store_takes_both_choices(tmp_path):
    x = scipy.sparse.random_array((5000, 60), density=0.05, rng=0, format="csr")
    y = x @ np.arange(60.0)
    store = extboost.ingest((x, y), shards=tmp_path / "all", keep=["f7"])
    chosen = [f"f{n}" for n in range(30, 55)]
    some = extboost.ingest((x, y), shards=tmp_path / "some", keep=["f7"], features=chosen)
    models = [
        extboost.train(store, features=chosen, where="f7 = 0", **QUICK),
        extboost.train(some, where="f7 = 0", **QUICK),
    ]
    assert trees(models[0]) == trees(models[1])
    assert models[0].summary["rows"] == np.count_nonzero(x[:, [7]].toarray() == 0)


@pytest.mark.parametrize(
    "roles",
    [
        {"label": "kind", "weight": "w"},
        {"label": "amount", "exposure": "years", "weight": "w"},
        {"label": "smooth", "weight": "w"},
        {"label": "y", "weight": "w", "offset": "years"},
    ],
    ids=str,
)
def test_kept_columns_take_roles(store, store_of, table, roles):
    labelled = pc.is_valid(table[roles["label"]])
    if pc.all(labelled).as_py():
        expected = extboost.train(table, drop=[*NO_FEATURES, "y"], **roles, **QUICK)
        np.testing.assert_allclose(
            extboost.train(store, **roles, **QUICK).predict(table), expected.predict(table), atol=1e-7
        )
    else:
        model = extboost.train(store, **roles, rounds=1, eta=1e-12)
        rows = table.filter(labelled)
        weight, amount = rows["w"].to_numpy(), rows["amount"].to_numpy()
        assert model.summary["rows"] == len(rows)
        assert weight @ model.predict(rows) == pytest.approx(weight @ amount)


def test_another_label_does_not_inherit_the_weight(store, caplog):
    assert extboost.train(store, label="kind", **QUICK).roles == {"label": "kind"}
    assert "'w' is not the weight" in caplog.text
    assert extboost.train(store, weight="", **QUICK).roles == {"label": "y"}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"label": "x0"}, UsageError, "only the bins of 'x0'.*--keep"),
        ({"where": "amout > 0"}, UsageError, "Did you mean 'amount'"),
        ({"weight": "colour"}, UsageError, "needs numbers"),
        ({"weight": "smooth"}, DataError, r"Row \d+ of the store.*0 or more"),
        ({"group": "customer"}, UsageError, "--group is settled"),
        ({"categorical": ["x1"]}, UsageError, "--categorical is settled"),
        ({"features": ["day"]}, UsageError, "no feature 'day'"),
        ({"drop": ["smoth"]}, UsageError, "Did you mean 'smooth'"),
        ({"where": "smooth > 99"}, DataError, "None of the 9,000 rows"),
        ({"valid_where": "day > '2030-01-01'"}, DataError, "parts of 9,000, 0"),
        ({"split_by": "city"}, UsageError, "only the bins"),
        ({"label": "kind", "valid_where": "kind = 'mid'"}, DataError, "'mid' is not one of the training data's"),
    ],
    ids=range(12),
)
def test_what_a_store_cannot_honour_is_refused(store, options, error, message):
    with pytest.raises(error, match=message):
        extboost.train(store, **options, **QUICK)


def held_out_rows(store, **options):
    """Which rows reached the metric. Labels are distinct, so they tell."""
    seen = []

    def note(label, prediction):
        seen.extend(label)
        return prediction

    extboost.train(store, rounds=1, metric=note, **options)
    return np.isin(np.concatenate([block.label for block in store.blocks([])]), seen)


@pytest.mark.parametrize(
    "options",
    [
        {"valid_fraction": 0.3},
        {"split_by": "customer", "subsample": 0.5},
        {"valid_where": "day >= '2023-02-15'", "sampling_method": "gradient_based", "subsample": 0.2},
        {"valid_fraction": 0.3, "objective": "reg:absoluteerror"},
    ],
    ids=str,
)
def test_labels_of_masked_and_held_out_rows_change_no_tree(store, store_of, table, options):
    options |= {"where": "smooth > -1"}
    unused = held_out_rows(store, **options) | (table["smooth"].to_numpy() <= -1)
    assert 0.2 < unused.mean() < 0.5
    changed = store_of(replaced(table, "y", np.where(unused, 1e6 * np.arange(len(table)), table["y"])))
    first, second = (extboost.train(each, **options, **QUICK) for each in (store, changed))
    assert trees(first) == trees(second)
    assert first.intercept == second.intercept
    assert first.history != second.history


@pytest.mark.parametrize("as_number", [False, True])
def test_no_entity_is_on_both_sides(store_of, table, as_number):
    customers = np.array([int(text[1:]) for text in table["customer"].to_pylist()])
    store = store_of(replaced(table, "customer", customers) if as_number else table)
    sides = [held_out_rows(store, split_by="customer", valid_fraction=0.25, split_seed=seed) for seed in (0, 1)]
    for is_held_out in sides:
        assert not {*customers[is_held_out]} & {*customers[~is_held_out]}
        assert len({*customers[is_held_out]}) == pytest.approx(100, abs=30)
    assert (sides[0] != sides[1]).any()


def test_held_out_rows_score_as_they_do_in_evaluate(store, store_of, table, tmp_path):
    is_late = pc.field("day") >= np.datetime64("2023-02-15", "s")
    late, options = table.filter(is_late), {"where": "colour != 'red'", "drop": ["x0", "rare3"], **QUICK}
    model = extboost.train(store, valid_where="day >= '2023-02-15'", **options)
    expected = model.evaluate(late.filter(pc.field("colour") != "red"))["metrics"]["rmse"]
    assert model.history["valid"]["rmse"][-1] == pytest.approx(expected)
    early = store_of(table.filter(~is_late), reference=store)
    for valid in ({"valid": late}, {"valid_shards": store_of(late, reference=store.shards).shards}):
        assert extboost.train(early, **valid, **options).history["valid"]["rmse"][-1] == pytest.approx(expected)
    with pytest.raises(UsageError, match="--reference"):
        extboost.train(store, valid_shards=store_of(late).shards, **QUICK)


def test_a_source_is_split_as_its_store_is(store, table):
    options = {"split_by": "customer", "early_stopping_rounds": 2, **QUICK}
    direct = extboost.train(table, label="y", weight="w", drop=NO_FEATURES, **options)
    assert direct.history == extboost.train(store, **options).history


@pytest.mark.parametrize(
    "options", [{"valid_fraction": 0.4}, {"split_by": "user"}, {"valid_where": "luck > 0.7"}], ids=str
)
def test_queries_stay_whole(ranked, options):
    table, store = ranked
    query, is_held_out = table["q"].to_numpy(), held_out_rows(store, objective="reg:squarederror", **options)
    assert not {*query[is_held_out]} & {*query[~is_held_out]}
    model = extboost.train(store, where="luck != 2 and y >= 0", **options, **QUICK)
    (expected,) = model.evaluate(table.filter(is_held_out))["metrics"].values()
    assert model.best_score >= next(iter(model.history["valid"].values()))[-1] == pytest.approx(expected)


def test_a_filter_within_queries_ranks_what_is_left(ranked, tmp_path):
    table, store = ranked
    rest = extboost.ingest(table, where="luck > 0.6", reference=store, shards=tmp_path / "rest")
    models = extboost.train(store, where="luck > 0.6", **QUICK), extboost.train(rest, **QUICK)
    np.testing.assert_allclose(models[0].predict(table), models[1].predict(table), atol=1e-7)
    with pytest.raises(DataError, match="changes within a query"):
        extboost.train(store, split_by="luck", **QUICK)


def test_an_append_keeps_the_filter_and_the_kept_columns(store_of, table):
    store = store_of(table[:5000], where="colour = 'red'")
    store = extboost.ingest(table[5000:], shards=store.shards, append=True)
    red = table.filter(pc.field("colour") == "red")
    assert (store.rows, store.describe()["rows_filtered"]) == (len(red), len(table) - len(red))
    assert extboost.train(store, label="amount", **QUICK).summary["rows"] == len(red) - red["amount"].null_count
    with pytest.raises(UsageError, match="--keep differs"):
        extboost.ingest(table, shards=store.shards, append=True, keep=["x0"])


def test_a_long_id_is_kept_exactly_or_refused(tmp_path):
    table = pa.table({"x": np.arange(50.0), "y": np.arange(50.0), "id": 2**60 + np.arange(50)})
    with pytest.raises(DataError, match="--categorical 'id'"):
        extboost.ingest(table, label="y", drop="id", keep="id", shards=tmp_path)
    store = extboost.ingest(table, label="y", drop="id", keep="id", categorical="id", shards=tmp_path)
    assert extboost.train(store, where=f"id != {2**60 + 1}", **QUICK).summary["rows"] == 49


def test_a_checkpoint_belongs_to_its_choice(store, tmp_path):
    options = {"model": tmp_path / "m.json", "valid_fraction": 0.3, "where": "smooth > 0", **QUICK}
    with pytest.raises(ZeroDivisionError):
        extboost.train(store, callbacks=lambda end: end.round == 2 and 1 / 0, **options)
    for other in ({"where": "smooth > 0.1"}, {"split_seed": 1}, {"drop": ["x1"]}):
        with pytest.raises(UsageError, match="other data"):
            extboost.train(store, resume=True, **options | other)
    assert trees(extboost.train(store, resume=True, **options)) == trees(extboost.train(store, **options))


def test_the_model_notes_what_the_chosen_rows_were_like(store, table):
    model = extboost.train(store, where="colour = 'red'", rounds=20)
    red, seen = table.filter(pc.field("colour") == "red"), {feature.name: feature.seen for feature in model.features}
    assert seen["x2"].missing_share == np.isnan(red["x2"]).mean()
    assert (seen["x0"].low, seen["x0"].high) == (np.nanmin(table["x0"]), np.nanmax(table["x0"]))
    known = next(feature.vocabulary.values for feature in model.features if feature.name == "city")
    assert seen["city"].rare_share == np.mean([city not in (*known, None) for city in red["city"].to_pylist()])


@pytest.mark.parametrize("options", [{}, {"valid_fraction": 0.1}], ids=str)
def test_rows_in_a_repeating_order_do_not_drift_from_themselves(options, tmp_path):
    rows = np.arange(320_000)
    x, is_late = np.sin(rows), rows % 10_000 >= 7000
    city = np.where(is_late, np.char.add("c", rows.astype(str)), np.where(x > 0, "north", "south"))
    table = pa.table({"x": np.where(is_late, np.nan, x), "city": city, "y": x + is_late + (city == "north")})
    model = extboost.train(table, label="y", max_bin=4, colsample_bytree=0.5, **options, **QUICK)
    assert [feature.seen.missing_share + feature.seen.rare_share for feature in model.features] == pytest.approx(
        [0.3] * 2, abs=0.1
    )
    assert model.write_predictions(table, output=tmp_path / "scores.parquet")["drift"] == []
