import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pytest

from extboost.errors import DataError, UsageError
from extboost.options.reading import Reading
from extboost.sources.open import open_source

COLUMNS = {"x": [1.5, None, 3.0], "c": ["a", "b", None]}
TABLE = pa.table(COLUMNS)


class OnlyAStream:
    def __arrow_c_stream__(self, requested_schema=None):
        return TABLE.__arrow_c_stream__(requested_schema)


def pandas_frame():
    return pytest.importorskip("pandas").DataFrame(COLUMNS, index=[7, 3, 5])


MAKERS = {
    "table": lambda: TABLE,
    "dictionary": lambda: COLUMNS,
    "records": TABLE.to_pylist,
    "list": lambda: [TABLE.slice(0, 1), TABLE.slice(1)],
    "empty batches": lambda: iter([pa.table({}), TABLE[:0], TABLE[:1], TABLE[:0], TABLE[1:], TABLE[:0]]),
    "factory": lambda: TABLE.to_batches,
    "reader": TABLE.to_reader,
    "stream": OnlyAStream,
    "dataset": lambda: pyarrow.dataset.dataset(TABLE),
    "pandas": pandas_frame,
    "pandas objects": lambda: pandas_frame().astype(object),
    "pandas extension types": lambda: pandas_frame().astype({"x": "Float32", "c": "category"}),
    "pandas generator": lambda: (pandas_frame().iloc[[row]] for row in range(3)),
    "polars": lambda: pytest.importorskip("polars").DataFrame(COLUMNS),
    "polars categories": lambda: (pl := pytest.importorskip("polars")).DataFrame(COLUMNS).cast({"c": pl.Categorical}),
    "polars query": lambda: pytest.importorskip("polars").LazyFrame(COLUMNS),
    "duckdb": lambda: pytest.importorskip("duckdb").from_arrow(TABLE),
}


@pytest.mark.parametrize("name", MAKERS)
def test_python_objects(name, read):
    assert read(MAKERS[name]()) == COLUMNS


def test_arrays_with_labels_and_weights(read):
    matrix = np.array([[1, 2], [3, np.nan]])
    source = open_source((matrix, ["a", "b"], np.array([[1], [2]])), Reading())
    assert (source.default_label, source.default_weight, source.rows, source.cheap) == ("label", "weight", 2, True)
    features = {"f0": [1, 3], "f1": [2, None]}
    assert read(source) == features | {"label": ["a", "b"], "weight": [1, 2]}
    assert read([[1, 2], [3, None]]) == read(np.ma.masked_equal([[1, 2], [3, 9]], 9)) == features
    assert read(matrix, {"f1": "number", "f0": "number"}) == read(np.asfortranarray(matrix)) == features


@pytest.mark.parametrize("form", ["csr_matrix", "csc_array", "coo_array"])
def test_sparse_matrices(form, read):
    sparse = pytest.importorskip("scipy.sparse")
    unsorted = sparse.csr_matrix(([1, 2, 3, 4], [5, 0, 5, 2], [0, 3, 3, 4]), shape=(3, 9))
    source = open_source((getattr(sparse, form)(unsorted), np.arange(3)), Reading())
    assert (source.is_sparse, source.sparse_width, source.names) == (True, 9, ("label",))
    assert read(source, memory=200) == {"label": [0, 1, 2], "sparse": [{0: 2, 5: 4}, {}, {2: 4}]}
    assert unsorted.indices.tolist() == [5, 0, 5, 2]


def test_a_generator_is_consumed_once_and_may_reuse_its_buffer(read):
    served = []

    def rows():
        matrix, labels = np.empty((1, 2)), np.empty(1)
        for row in range(500):
            matrix[:], labels[:] = (row, np.nan if row < 5 else 1), -row
            served.append(row)
            yield matrix, labels

    source = open_source(rows(), Reading())
    fields = source.infer(source.names)
    (batch,) = source.batches(fields, memory=2**26, threads=1)
    assert batch.columns["f0"].tolist() == (-batch.columns["label"]).tolist() == served == list(range(500))
    assert (source.rereadable, batch.place(7)) == (False, "Batch 8, row 1")
    with pytest.raises(UsageError, match="only once"):
        read(source)


def test_a_factory_is_read_afresh(read):
    source = open_source(TABLE.to_batches, Reading())
    assert source.rereadable
    assert read(source) == read(source) == COLUMNS
    spent = iter(TABLE.to_batches())
    source = open_source(lambda: spent, Reading())
    read(source)
    with pytest.raises(UsageError, match="only once"):
        read(source)


def test_a_large_table_is_sliced():
    source = open_source(np.zeros((150_000, 1)), Reading())
    batches = list(source.batches(source.infer(["f0"]), memory=2**26, threads=1))
    assert [batch.rows for batch in batches] == [65_536, 65_536, 18_928]
    assert batches[1].place(0) == "The table, row 65537"


def test_an_iterators_own_error_passes_through(read):
    def failing():
        yield TABLE
        raise OSError("mine")

    with pytest.raises(OSError, match="mine"):
        read(failing())


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (np.zeros(3), DataError, r"reshape\(1, -1\)"),
        ((np.zeros((3, 2)), np.zeros(2)), DataError, "3 rows, but 2 values of 'label'"),
        ({"x": 1.5}, DataError, "'x' is not a column"),
        ((np.zeros((2, 2)), np.zeros((2, 2))), DataError, "'label' is not a column"),
        ([], DataError, "holds no rows"),
        (None, UsageError, "NoneType cannot be read"),
        ([1.5, 2.5], UsageError, "float cannot be read"),
    ],
)
def test_what_cannot_be_read_is_explained(data, error, message, read):
    with pytest.raises(error, match=message):
        read(data)


def test_what_a_frame_declares_as_categories_stays_so(read):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"code": pandas.Categorical([30, None]), "band": pandas.cut([1, 9], [0, 5, 10])})
    assert read((frame, pandas.DataFrame({"y": [0, 1]}))) == {
        "code": ["30", None],
        "band": ["(0, 5]", "(5, 10]"],
        "label": [0, 1],
    }


def test_encoded_arrow_columns(read):
    runs = pa.RunEndEncodedArray.from_arrays([2], ["a"])
    table = pa.table({"runs": runs, "id": pa.array([b"0123456789abcdef", None], pa.uuid())})
    assert read(table) == {"runs": ["a", "a"], "id": ["0123456789abcdef", None]}
