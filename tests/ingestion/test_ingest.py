import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import scipy.sparse

from extboost import BudgetError, DataError, UsageError, ingest
from extboost.ingestion import queries
from extboost.ingestion.preview import preview
from extboost.ingestion.scratch import scratch_store
from extboost.options.ingest import StoreOptions
from extboost.runtime.budget import Budget
from extboost.store import packing
from extboost.store.layout import SPARSE
from extboost.store.sides import decode_side


@pytest.fixture
def store_of(tmp_path_factory):
    def make(source, folders=1, **options):
        shards = [tmp_path_factory.mktemp("shard") for _ in range(folders)]
        return ingest(source, **{"label": "y", "shards": shards} | options)

    return make


def pages_of(store):
    with store.reader() as reader:
        for block, sizes in enumerate(store.page_sizes):
            pages = [np.empty(size, np.uint8) for size in sizes]
            reader.read(block, range(len(sizes)), pages)
            yield int(np.diff(store.block_starts)[block]), pages


def side_of(store, name):
    return np.concatenate([decode_side(name, pages[store.coding.side_pages[name]], n) for n, pages in pages_of(store)])


def codes_of(store):
    """(rows, features), decoded as the format is documented."""
    layout, decoded = store.layout, []
    for rows, pages in pages_of(store):
        codes = np.tile(layout.usual_code.astype(np.int64), (rows, 1))
        for feature in np.flatnonzero(layout.word != SPARSE):
            word = layout.word[feature]
            lane = pages[word].view(np.uint32).astype(np.int64) >> layout.shift[feature]
            lane %= 2 ** int(layout.lane_bits[word])
            codes[:, feature] = lane // layout.divisor[feature] % store.bins.code_counts[feature]
        if len(page := np.concatenate([pages[at] for at in layout.sparse_pages]).view(np.uint32)):
            features, ends, entries = np.split(page[1:], [page[0], 2 * page[0]])
            assert (np.diff(features.astype(int)) > 0).all()
            for feature, own in zip(features, np.split(entries, ends[:-1]), strict=True):
                assert len(own) and (np.diff(own.astype(int) & 0xFFFF) > 0).all()
                assert (own >> 16 != layout.usual_code[feature]).all()
                codes[own & 0xFFFF, feature] = own >> 16
        decoded.append(codes)
    return np.concatenate(decoded)


def expected_codes(bins, feature, column):
    missing = bins.code_counts[feature] - 1
    if vocabulary := bins.vocabularies.get(feature):
        known = {value: code for code, value in enumerate(vocabulary.values)} | {None: missing}
        return [known.get(text, len(vocabulary.values)) for text in column.to_pylist()]
    values = np.asarray(column, float)
    cuts = bins.cuts[bins.cut_starts[feature] : bins.cut_starts[feature + 1]]
    codes = np.searchsorted(cuts, values if bins.keeps_64_bits[feature] else values.astype(np.float32), "right")
    return np.where(np.isnan(values) | (bins.zero_as_missing & (values == 0)), missing, codes)


def assert_holds(store, table):
    bins = store.bins
    expected = np.transpose([expected_codes(bins, at, table[bins.name(at)]) for at in range(bins.features)])
    np.testing.assert_array_equal(codes_of(store), expected)
    np.testing.assert_array_equal(store.missing_counts, (expected == bins.code_counts - 1).sum(axis=0))


def fingerprint(store):
    pages = [page.tobytes() for _, pages in pages_of(store) for page in pages]
    return store.bins.cuts.tobytes(), store.bins.vocabularies, store.block_starts.tolist(), pages


def mixed(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pa.table(
        {
            "y": rng.integers(0, 2, rows),
            "normal": rng.normal(size=rows).astype(np.float32),
            "precise": rng.normal(size=rows),
            "day": 20180100 + rng.integers(0, 31, rows),
            "flag": rng.integers(0, 2, rows),
            "level": pa.array(rng.integers(-2, 3, rows), mask=rng.random(rows) < 0.2),
            "mostly_zero": np.where(rng.random(rows) < 0.02, rng.normal(size=rows), 0),
            "mostly_missing": pa.array(rng.normal(size=rows), mask=rng.random(rows) > 0.01),
            "constant": np.full(rows, 7),
            "city": pa.array(np.char.add("c", rng.zipf(1.3, rows).astype(str)), mask=rng.random(rows) < 0.1),
            "alarm": np.where(rng.random(rows) < 0.001, "on", "off"),
        }
    )


def sparse_data(rows, seed=0, width=60):
    rng = np.random.default_rng(seed)
    dense = np.where(rng.random((rows, width)) < rng.permutation(np.geomspace(1e-4, 1, width)), 1.0, 0)
    dense[:, ::2] *= rng.normal(size=(rows, width // 2))
    dense[:, 5] = 0
    dense[rng.random((rows, width)) < 0.001 * (np.arange(width) % 3 == 0)] = np.nan
    matrix = scipy.sparse.csr_matrix(dense)
    matrix.data[::50] = 0  # stored zeros
    columns = {f"f{at}": column for at, column in enumerate(matrix.toarray().T)}
    return matrix, rng.integers(0, 2, rows), columns


@pytest.mark.parametrize(
    "options",
    [{}, {"max_bin": 4}, {"max_bin": 3000}, {"max_bin": "all"}, {"zero_as_missing": True}, {"float32": True},
     {"layout": "dense", "compression": "zstd"}],
    ids=str,
)  # fmt: skip
def test_the_store_holds_the_codes_of_the_rows(store_of, options):
    table = mixed(70_000)
    store = store_of(table, 2, **options)
    assert_holds(store, table)
    np.testing.assert_array_equal(side_of(store, "label"), table["y"])
    assert (store.block_starts.tolist(), store.block_shard.tolist()) == ([0, 65_536, 70_000], [0, 1])
    most = options.get("max_bin", 256)
    assert store.bins.code_counts.max() == (70_001 if most == "all" else most)
    if not options:
        sparse = [store.bins.name(feature) for feature in np.flatnonzero(store.layout.word == SPARSE)]
        assert sparse == ["mostly_zero", "mostly_missing", "constant", "alarm"]


def test_the_store_depends_only_on_the_rows(store_of, tmp_path, tmp_path_factory, monkeypatch):
    table = mixed(280_000)
    table = table.set_column(0, "y", pa.array(table["y"].to_numpy(), mask=np.arange(280_000) % 1000 == 1))
    store = store_of(table, threads=1)
    assert_holds(store, table.filter(table["y"].is_valid()))
    assert (store.rows, store.describe()["rows_left_out"]) == (279_720, 280)
    expected = fingerprint(store)

    for part, start in enumerate(range(0, 280_000, 99_999)):
        pq.write_table(table.slice(start, 99_999), tmp_path / f"{part}.parquet", row_group_size=30_001)
    assert fingerprint(store_of(tmp_path, 3, threads=4, compression="zstd")) == expected
    long_groups = tmp_path_factory.mktemp("long") / "all.parquet"
    pq.write_table(table, long_groups, row_group_size=100_000)  # each thread then reads columns of its own
    assert fingerprint(store_of(long_groups, threads=3)) == expected
    widened = table.set_column(1, "normal", table["normal"].cast(pa.float64()))
    assert fingerprint(store_of(iter(widened.to_batches(7777)))) == expected
    monkeypatch.setattr(Budget, "free", lambda self: 12 * 2**20)  # a few columns at a time
    assert fingerprint(store_of(tmp_path)) == expected


def test_csv_gives_the_store_of_its_table(store_of, tmp_path):
    table = mixed(3000).drop(["normal"])
    pa.csv.write_csv(table, tmp_path / "data.csv")
    assert fingerprint(store_of(tmp_path / "data.csv")) == fingerprint(store_of(table))


@pytest.mark.parametrize("options", [{}, {"zero_as_missing": True}, {"layout": "dense"}, {"max_bin": 1000}], ids=str)
def test_a_sparse_source_is_coded_like_its_dense_twin(store_of, monkeypatch, options):
    monkeypatch.setattr(packing, "MOST_BLOCK_ENTRIES", 10_000)
    matrix, labels, columns = sparse_data(5000)
    store = store_of((matrix, labels), label=None, **options)
    assert_holds(store, columns)
    assert store.bins.sparse_columns.tolist() == [at for at in range(60) if columns[f"f{at}"].any()]
    assert (store.is_sparse, store.sparse_width) == (True, 60)
    assert store.block_starts[1] == np.searchsorted(matrix.indptr, 10_000, "right") - 1
    assert (store.layout.word == SPARSE).any() == ("layout" not in options)


def test_numbered_columns_can_be_chosen(store_of):
    data = scipy.sparse.csr_matrix(np.eye(4)), np.arange(4)
    assert store_of(data, label=None, drop=["f1"]).bins.sparse_columns.tolist() == [0, 2, 3]
    assert store_of(data, label=None, features=["f1", "f3"]).bins.sparse_columns.tolist() == [1, 3]


def test_huge_column_numbers_cost_nothing(store_of, tmp_path):
    (tmp_path / "wide.svm").write_text("1 3:1 90000000:2\n0 3:2\n0\n")
    store = store_of(tmp_path / "wide.svm", label=None)
    assert codes_of(store).tolist() == [[1, 1], [2, 0], [0, 0]]


def test_roles_are_stored_exactly_and_are_not_features(store_of):
    table = pa.table({"y": [0.1, 1e9], "w": [2, 0], "o": [0.5, -1], "e": [2.0, 0.3], "x": [1, 2], "z": [3, 4]})
    store = store_of(table, weight="w", offset="o", exposure="e", drop="z")
    assert [field.name for field in store.bins.fields] == ["x"]
    assert (side_of(store, "label").tolist(), side_of(store, "weight").tolist()) == ([0.1, 1e9], [2, 0])
    np.testing.assert_array_equal(side_of(store, "offset"), np.log([2.0, 0.3]) + np.array([0.5, -1]))
    assert (store.label.highest, store.label.highest_place) == (1e9, "The table, row 2")


def test_text_labels_are_numbered_in_order(store_of):
    store = store_of(pa.table({"y": ["pear", None, "apple", "pear"], "x": [1, 2, 3, 4]}))
    assert (store.label.values, store.label.counts) == (("apple", "pear"), (1, 2))
    assert side_of(store, "label").tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("role", "value", "message"),
    [("label", np.inf, "label 'y' is inf"), ("weight", -1, "is -1"), ("weight", None, "is missing"),
     ("exposure", 0, "above 0"), ("offset", None, "is missing"), ("group", None, "is missing")],
)  # fmt: skip
def test_a_bad_row_is_named_and_nothing_is_left(tmp_path, role, value, message):
    name = "y" if role == "label" else "r"
    table = pa.table({"y": [None, 0.0, 1.0], "x": [1, 2, 3]} | {name: [None, 1.0, value]})
    with pytest.raises(DataError, match=f"row 3: .*{message}"):
        ingest(table, shards=tmp_path / "new" / "shard", **{"label": "y", role: name})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"label": "Y"}, "Did you mean 'y'"), ({"label": None}, "--label"), ({"drop": "nope"}, "--drop"),
     ({"shards": []}, "--shards"), ({"max_bin": 70_000}, "--max-bin"), ({"features": ["y"]}, "lists the label"),
     ({"append": True, "overwrite": True}, "only one"), ({"weight": "y"}, "both name")],
)  # fmt: skip
def test_bad_usage(store_of, options, message):
    with pytest.raises(UsageError, match=message):
        store_of(mixed(5), **options)


def test_unusable_data_is_refused(store_of):
    with pytest.raises(DataError, match="no rows"):
        store_of(mixed(5).slice(0, 0))
    with pytest.raises(DataError, match="limit on classes"):
        store_of(pa.table({"y": [f"id{n}" for n in range(10_001)], "x": np.zeros(10_001)}))


def test_too_many_distinct_values_are_refused_with_a_figure(store_of, monkeypatch):
    monkeypatch.setattr(Budget, "free", lambda self: 40 * 2**20)
    with pytest.raises(BudgetError, match=r"--max-bin.*--memory \d+M"):
        store_of(pa.table({"y": np.zeros(1_200_000), "x": np.arange(1_200_000.0)}), max_bin="all", memory="512M")


def ranking(ids):
    return pa.table({"y": np.arange(len(ids)) % 3, "q": ids, "x": np.arange(len(ids)) % 7})


@pytest.mark.parametrize("batch_rows", [1000, 65_536, 200_000])
def test_blocks_end_between_queries(store_of, batch_rows):
    sizes = [65_000, 536, 1, 65_536, 40_000, 25_537, 3]
    table = ranking(np.repeat(2**53 + np.arange(len(sizes)), sizes))
    store = store_of(iter(table.to_batches(batch_rows)), group="q")
    assert np.diff(store.block_starts).tolist() == [65_536, 1, 65_536, 40_000, 25_540]
    assert side_of(store, "query_starts").tolist() == [0, 65_000, 65_536, 0, 1, 0, 65_536, 0, 40_000, 0, 25_537, 25_540]


def test_scattered_and_overlong_queries_are_refused(store_of, monkeypatch):
    monkeypatch.setattr(queries, "_HELD_IDS", 1)
    with pytest.raises(DataError, match="row 4: the query 'a' appears again"):
        store_of(ranking(list("aabab")), group="q")
    with pytest.raises(DataError, match="row 1048578: the query has over 1,048,576 rows"):
        store_of(ranking([0] + [1] * (2**20 + 1)), group="q")
    store = store_of(ranking(list("aab")), group="q")
    with pytest.raises(DataError, match="row 2: the query 'b' appears again"):
        ingest(ranking(list("cb")), shards=store.shards, append=True)


def test_append_keeps_the_cuts_and_reports_what_is_outside_them(store_of):
    old = pa.table({"y": [0, 1, 1], "x": [1.0, 2, 3], "c": ["a", "b", "a"]})
    new = pa.table({"c": ["b", "z", None, "a", "a"], "x": [0.5, 2.5, 9, None, 1], "y": [1, 2, 0, 0, None]})
    first = store_of(old, 2)
    store = ingest(new, shards=first.shards[::-1], append=True)
    assert_holds(store, pa.concat_tables([old, new.select(old.column_names).slice(0, 4)]))
    assert (store.bins.cuts.tolist(), store.block_shard.tolist()) == ([2, 3], [0, 1])
    assert (store.label.values, store.label.counts, store.label.highest) == ((0, 1, 2), (3, 3, 1), 2)
    outside = store.describe()["last_append"]["outside"]
    assert outside == [{"name": "x", "values": 2, "share": 0.5}, {"name": "c", "values": 1, "share": 0.25}]
    assert_holds(first, old)
    with pytest.raises(UsageError, match="--weight differs"):
        ingest(new, shards=first.shards, append=True, weight="x")


def scratch(source, folder, reference=None, **options):
    return scratch_store(
        source, StoreOptions(scratch=folder, **options), Budget.of(None), reference and reference.reference
    )


def test_a_scratch_store_is_the_same_store_and_has_no_files(store_of, tmp_path):
    with scratch(mixed(2000), tmp_path, label="y") as store:
        assert fingerprint(store) == fingerprint(store_of(mixed(2000)))
        assert not list(tmp_path.iterdir())
        with scratch(mixed(500, seed=1), tmp_path, store) as valid:
            assert valid.bins is store.bins
            assert_holds(valid, mixed(500, seed=1))


def test_validation_labels_take_the_training_codes(store_of, tmp_path):
    store = store_of(pa.table({"y": list("abc"), "x": [1, 2, 3]}))
    with scratch(pa.table({"y": list("cc"), "x": [1, 2]}), tmp_path, store) as valid:
        assert (side_of(valid, "label").tolist(), valid.label.counts) == ([2, 2], (0, 0, 2))
    for table, message in [({"y": list("ad"), "x": [1, 2]}, "row 2: the label 'd'"), ({"y": ["a"]}, "no column 'x'")]:
        with pytest.raises(DataError, match=message), scratch(pa.table(table), tmp_path, store):
            pass


@pytest.mark.parametrize("trained_sparse", [False, True])
@pytest.mark.parametrize("valid_sparse", [False, True])
def test_validation_data_may_be_sparse_or_dense(store_of, tmp_path, trained_sparse, valid_sparse):
    matrix, labels, _ = sparse_data(1000)
    store = store_of((matrix if trained_sparse else matrix.toarray(), labels), label=None, zero_as_missing=True)
    matrix, labels, columns = sparse_data(800, seed=1)
    with scratch((matrix if valid_sparse else matrix.toarray(), labels), tmp_path, store) as valid:
        assert_holds(valid, columns)


def test_preview_expects_the_real_size_and_writes_nothing(store_of, tmp_path):
    table = mixed(150_000)
    report = preview(table, label="y", shards=tmp_path / "shard")
    assert not list(tmp_path.iterdir())
    assert (report["rows"], report["roles"]) == (150_000, {"label": "y"})
    assert [column["name"] for column in report["columns"]] == table.column_names[1:]
    assert report["expected_bytes"] == pytest.approx(store_of(table).describe()["bytes"], rel=0.05)


def test_rare_values_gathered_by_sorting_cannot_swell_a_block(store_of):
    rare = (np.arange(400_000) < 10_000).astype("f4")
    store = store_of(pa.table({f"c{j}": rare for j in range(300)} | {"y": rare}))
    assert np.diff(store.block_starts).max() * 300 <= 2**24
    assert store.page_sizes[0, store.layout.sparse_pages].sum() > 4 * 300 * 10_000
