from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import extboost
from extboost.errors import BudgetError, UsageError
from extboost.model import output_parquet
from extboost.model.feature import Feature
from extboost.model.tree import LEAF
from extboost.sources.batch import Kind


@pytest.fixture(scope="module")
def twins():
    """Rows, and the same model of them from both libraries. Column 1 is constant, so no tree uses it."""
    random = np.random.default_rng(0)
    rows = (random.integers(0, 12, (1500, 5)) * [1, 0, 1, 1, 1]).astype(np.float32)
    label = rows[:, 4] * rows[:, 0] + 5 * rows[:, 2] + 3 * rows[:, 3] + random.normal(size=1500)
    theirs = xgboost.train({"max_depth": 3, "nthread": 1}, xgboost.DMatrix(rows, label), 6)
    return rows, extboost.train((rows, label), rounds=6, max_depth=3), theirs


@pytest.mark.parametrize("rounds", [2, None])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array, lambda rows: iter([rows])])
def test_as_xgboost_gives_them(twins, rounds, form):
    rows, ours, theirs = twins
    theirs, matrix = theirs[: rounds or 6], xgboost.DMatrix(rows)
    for option, flag in (("margin", "output_margin"), ("contributions", "pred_contribs")):
        result = ours.predict(form(rows), rounds=rounds, **{option: True})
        assert_allclose(result, theirs.predict(matrix, **{flag: True}), atol=2e-3)  # XGBoost sums in float32
    assert_array_equal(ours.predict(form(rows), rounds=rounds, leaves=True), theirs.predict(matrix, pred_leaf=True))
    assert ours.contribution_names == ["f0", "f1", "f2", "f3", "f4", "bias"]


@pytest.mark.parametrize(("by", "theirs"), [("gain", "total_gain"), ("cover", "total_cover"), ("count", "weight")])
def test_importance_as_xgboost_gives_it(twins, by, theirs):
    ours = twins[1].importance(by)
    assert ours == pytest.approx(twins[2].get_score(importance_type=theirs), rel=1e-4)
    assert list(ours.values()) == sorted(ours.values(), reverse=True)


@pytest.mark.parametrize(
    ("objective", "classes", "roles"), [("count:poisson", None, {"exposure": "id"}), ("multi:softprob", (1, 2, 3), {})]
)
def test_leaves_and_contributions_add_up_to_the_margin(make_model, table, plain_margins, objective, classes, roles):
    names, table = ("size", "unused", "x", "city", "day"), table[1:]
    model = make_model(objective, classes, roles=roles, input_names=names, zero_as_missing=True)
    expected = plain_margins(model, table) + (np.log(table["id"]) if roles else 0)
    assert_allclose(model.predict(table, margin=True), expected, atol=1e-12)
    contributions = np.concatenate(list(model.predict_batches(table, contributions=True, threads=2)))
    assert contributions.shape == (*expected.shape, 6)
    assert_allclose(contributions.sum(axis=-1), expected, atol=1e-9)
    assert contributions.reshape(-1, 6).any(axis=0).tolist() == [True, False, True, True, True, True]
    leaves = list(zip(model.trees, model.predict(table, leaves=True).T, strict=True))
    assert all((tree.feature[nodes] == LEAF).all() for tree, nodes in leaves)
    sums = np.reshape([tree.value[nodes] for tree, nodes in leaves], (6, -1, 300)).sum(axis=0).T + model.intercept
    assert_allclose(sums.squeeze(), plain_margins(model, table), atol=1e-12)


def test_the_first_rounds(make_model, table, plain_margins):
    model = make_model("multi:softprob", (0, 1, 2))
    labelled = table.append_column("y", pa.array(np.arange(301) % 3))
    for rounds in (2, 2, 6, 1):
        shorter = replace(model, trees=model.trees[: 3 * rounds])
        assert_array_equal(model.predict(table, rounds=rounds, margin=True), plain_margins(shorter, table))
        assert model.evaluate(labelled, rounds=rounds) == shorter.evaluate(labelled)


@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
@pytest.mark.parametrize("rows", [0, 301])
def test_files_add_columns_to_the_predictions(make_model, table, tmp_path, name, rows):
    model, table = make_model("multi:softprob", ("a", "b")), table[:rows]
    everything = {"margin": True, "leaves": True, "contributions": True}
    model.write_predictions(table, output=tmp_path / name, keep="id", rounds=2, **everything)
    written = (pq.read_table if "parquet" in name else pyarrow.csv.read_csv)(tmp_path / name).to_pandas()
    assert " ".join(written) == (
        "id prediction probability_a probability_b margin_a margin_b leaf_0 leaf_1 leaf_2 leaf_3 "
        "contribution_a_x contribution_a_day contribution_a_city contribution_a_size bias_a "
        "contribution_b_x contribution_b_day contribution_b_city contribution_b_size bias_b"
    )
    arrays = [model.predict(table, rounds=2, **{option: True}) for option in everything]
    assert_array_equal(written.iloc[:, 4:], np.hstack([*arrays[:2], arrays[2].reshape(rows, 10)]))


def test_a_sparse_model_has_all_columns_in_an_array_and_the_used_ones_in_a_file(make_model, tmp_path):
    features = tuple(Feature(f"f{column}", Kind.NUMBER, sparse_column=column) for column in (70, 0))
    model = make_model(features=features, input_names=(), sparse_width=100)
    rows = sparse.random_array((50, 100), density=0.5, format="csr", rng=0)
    contributions = model.predict(rows, contributions=True)
    assert np.flatnonzero(contributions.any(axis=0)).tolist() == [0, 70, 100]
    model.write_predictions(rows, output=tmp_path / "a.parquet", contributions=True)
    written = pq.read_table(tmp_path / "a.parquet").to_pandas()
    assert list(written) == ["prediction", "contribution_f0", "contribution_f70", "bias"]
    assert_array_equal(written.iloc[:, 1:], contributions[:, [0, 70, 100]])


@pytest.mark.parametrize("trees", [0, 6])
def test_a_model_without_splits(make_model, table, trees):
    model = make_model(features=(), input_names=("x",))
    model = replace(model, trees=model.trees[:trees])
    assert_allclose(model.predict(table, contributions=True), model.predict(table)[:, None] * [0, 1])
    assert_array_equal(model.predict(table, leaves=True), np.zeros((301, trees)))


def test_row_groups_are_gathered_and_too_many_refused(make_model, table, tmp_path, monkeypatch):
    model, tall = make_model(), pa.concat_tables([table] * 40)
    model.write_predictions(tall, output=tmp_path / "a.parquet", contributions=True)
    assert pq.read_metadata(tmp_path / "a.parquet").num_row_groups == 1
    monkeypatch.setattr(output_parquet, "_ENTRY_BYTES", 2**30)
    monkeypatch.setattr(output_parquet, "_FAIR_CHUNK_BYTES", 1)
    with pytest.raises(BudgetError, match=r"7 columns and 12,040 rows.*--memory.*CSV"):
        model.write_predictions(tall, output=tmp_path / "b.parquet", leaves=True, memory="512M")
    assert [path.name for path in tmp_path.iterdir()] == ["a.parquet"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"rounds": 7}, "the model has 6"), ({"rounds": 0}, "1 or more"), ({"margin": True, "leaves": True}, "one of")],
)
def test_bad_options(make_model, table, options, message):
    with pytest.raises(UsageError, match=message):
        make_model().predict(table, **options)


def test_an_unknown_importance(make_model):
    with pytest.raises(UsageError, match="'count', not 'weight'"):
        make_model().importance("weight")
