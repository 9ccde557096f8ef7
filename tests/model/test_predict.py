import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax

from extboost.binning.bins import Vocabulary
from extboost.errors import DataError
from extboost.model.model import Feature
from extboost.sources.batch import Kind


def matrix_of(table):
    return np.column_stack([table["day"], np.ones(len(table)), table["x"]])


@pytest.mark.parametrize("seed", range(8))
def test_margins_are_those_of_a_plain_walk(make_model, table, plain_margins, seed):
    model = make_model(seed=seed, zero_as_missing=seed % 2 == 1)
    assert_array_equal(model.predict(table), plain_margins(model, table))


@pytest.mark.parametrize(
    ("objective", "classes", "link"),
    [
        ("binary:logistic", (0, 1), expit),
        ("multi:softprob", ("a", "b", "c"), lambda margins: softmax(margins, axis=1)),
        ("count:poisson", None, np.exp),
    ],
)
def test_links(make_model, table, plain_margins, objective, classes, link):
    model = make_model(objective, classes)
    assert_allclose(model.predict(table), link(plain_margins(model, table)), rtol=1e-11)


def test_quantiles_do_not_cross(make_model, table, plain_margins):
    model = make_model("reg:quantileerror", options={"quantile_alpha": [0.1, 0.9]})
    assert_array_equal(model.predict(table), np.sort(plain_margins(model, table)))


@pytest.mark.parametrize("threads", [1, 3])
def test_rows_score_alike_however_they_arrive(make_model, table, tmp_path, threads):
    model = make_model("multi:softprob", tuple(range(9)))
    expected, tall = np.tile(model.predict(table), (250, 1)), pa.concat_tables([table] * 250)
    pq.write_table(tall, tmp_path / "tall.parquet", row_group_size=20_001)
    assert_array_equal(model.predict(tmp_path / "tall.parquet", threads=threads, memory="512M"), expected)
    assert_array_equal(model.predict(iter(tall.to_batches()), threads=threads), expected)
    assert_array_equal(np.concatenate(list(model.predict_batches(tall.to_pandas(), threads=threads))), expected)
    assert_array_equal(model.predict(table.slice(0, 1)), expected[:1])
    assert model.predict(table.slice(0, 0)).shape == (0, 9)


@pytest.mark.parametrize("zero_as_missing", [False, True])
@pytest.mark.parametrize("keeps_64_bits", [False, True])
def test_bare_arrays_go_by_position(make_model, table, plain_margins, zero_as_missing, keeps_64_bits):
    features = (Feature("x", Kind.NUMBER), Feature("day", Kind.NUMBER, keeps_64_bits))
    model = make_model(features=features, input_names=("day", "unused", "x"), zero_as_missing=zero_as_missing)
    matrix, expected = np.tile(matrix_of(table), (40, 1)), np.tile(plain_margins(model, table), 40)
    for form in (matrix, np.asfortranarray(matrix), sparse.csr_array(matrix), (matrix, expected), iter([matrix])):
        assert_array_equal(model.predict(form), expected)
    assert_array_equal(model.predict(matrix[:3].tolist()), expected[:3])
    assert_array_equal(matrix[:301], matrix_of(table))


@pytest.mark.parametrize("keeps_64_bits", [False, True])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u1", "bool", "Int64"])
def test_frames_of_numbers_go_by_name(make_model, table, plain_margins, dtype, keeps_64_bits):
    features = (Feature("x", Kind.NUMBER), Feature("day", Kind.NUMBER, keeps_64_bits))
    model = make_model(features=features)
    frame = table.select(["x"]).to_pandas()
    frame["day"] = np.resize([0, 1, 20180130, 20180131], len(frame))
    frame = frame.astype({"day": dtype})
    expected = plain_margins(model, pa.table(frame))
    for form in (frame, frame[["day", "x"]], frame[:1], frame[:0]):
        assert_array_equal(model.predict(form), expected[: len(form)])


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_repeated_sparse_entries_add_up(make_model, plain_margins, dtype):
    model = make_model(features=(Feature("f1", Kind.NUMBER, sparse_column=1),), input_names=(), sparse_width=2)
    repeated = sparse.csr_array((np.array([3, -6, 5, 2], dtype), [1, 1, 0, 1], [0, 2, 2, 4]), (3, 2))
    expected = plain_margins(model, pa.table({"f1": [-3, 0, 2]}))
    for form in (repeated, sparse.csr_array(repeated.toarray())):
        assert_array_equal(model.predict(form), expected)
    assert repeated.nnz == 4


@pytest.mark.parametrize("names", [("a", "b"), ("f0", "f1")])
@pytest.mark.parametrize("width", [1, 3])
def test_an_array_of_another_width_is_refused(make_model, names, width):
    model = make_model(features=(Feature(names[0], Kind.NUMBER),), input_names=names)
    with pytest.raises(DataError, match=f"{width} columns without names.*trained on 2"):
        model.predict(np.zeros((4, width)))


def test_a_file_without_a_header_may_lack_the_label(make_model, plain_margins, tmp_path):
    model = make_model(features=(Feature("f1", Kind.NUMBER),), input_names=("f1", "f2"), roles={"label": "f0"})
    for text in ("7,-3,5\n7,1,5\n", "-3,5\n1,5\n"):
        (tmp_path / "a.csv").write_text(text)
        predicted = model.predict(tmp_path / "a.csv", no_header=True)
        assert_array_equal(predicted, plain_margins(model, pa.table({"f1": [-3, 1]})))


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_sparse_and_dense_rows_score_alike(make_model, table, plain_margins, zero_as_missing):
    features = (Feature("f2", Kind.NUMBER, sparse_column=2), Feature("f0", Kind.NUMBER, True, sparse_column=0))
    model = make_model(features=features, input_names=(), sparse_width=3, zero_as_missing=zero_as_missing)
    matrix = np.tile(matrix_of(table), (50, 1))
    named = pa.table({"f0": table["day"], "f2": table["x"]})
    expected = np.tile(plain_margins(model, named), 50)
    stored_zeros = sparse.csr_array(np.ones_like(matrix))
    stored_zeros.data[:] = matrix.ravel()
    for form in (matrix, sparse.csr_array(matrix), stored_zeros, sparse.csr_array(np.hstack([matrix, matrix]))):
        assert_array_equal(model.predict(form, threads=1), expected)
    assert_array_equal(model.predict(named), expected[:301])


def test_libsvm_with_huge_column_numbers_and_a_category(make_model, plain_margins, tmp_path):
    features = (
        Feature("f1", Kind.CATEGORY, vocabulary=Vocabulary(("0", "7"), has_rare=False)),
        Feature("f5", Kind.NUMBER),
        Feature("f9000000", Kind.NUMBER),
    )
    model = make_model(features=features)
    (tmp_path / "a.svm").write_text("1 1:7 4:3 9000000:-3\n0\n1 5:1 9000001:4\n")
    dense = pa.table({"f1": ["7", "0", "0"], "f5": [0, 0, 1], "f9000000": [-3, 0, 0]})
    assert_array_equal(model.predict(tmp_path / "a.svm"), plain_margins(model, dense))


def test_a_model_without_splits(make_model, table):
    model = make_model(features=(), input_names=("x",))
    expected = model.intercept[0] + sum(tree.value[0] for tree in model.trees)
    assert_allclose(model.predict(table), np.full(301, expected))
    assert_allclose(model.predict(np.zeros((2, 1))), [expected] * 2)


def test_exposure_multiplies_and_is_required(make_model, table, plain_margins):
    model = make_model("count:poisson", roles={"exposure": "id"})
    assert_allclose(model.predict(table[1:]), np.exp(plain_margins(model, table[1:])) * np.arange(1, 301))
    with pytest.raises(DataError, match="row 1: the exposure 'id' is 0"):
        model.predict(table)
    with pytest.raises(DataError, match=r"no column 'id'.*exposure"):
        model.predict(table.drop_columns("id"))


def test_an_absent_feature_is_named(make_model, table):
    with pytest.raises(DataError, match="no column 'day'"):
        make_model().predict(table.drop_columns("day"))
