import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics as reference

import extboost
from extboost.errors import BudgetError, DataError, UsageError
from extboost.model import segment_sums
from tests import tables


@pytest.fixture
def frame(table):
    frame, random = pa.concat_tables([table] * 20).to_pandas(), np.random.default_rng(2)
    rows = len(frame)
    zone = np.where(random.random(rows) < 0.1, np.nan, random.integers(-3, 40, rows))
    return frame.assign(zone=zone, w=random.random(rows), e=random.random(rows) + 0.1, y=random.integers(0, 3, rows))


def segments_of(report, frame, by):
    """Each record, beside its rows as pandas finds them."""
    groups = [rows for _, rows in frame.groupby(by, dropna=False, observed=True)]
    return zip(report["segments"], groups, strict=True)


@pytest.mark.parametrize("held_bytes", [segment_sums._HELD_BYTES, 10_000])
def test_a_classifier_by_a_number(make_model, frame, monkeypatch, tmp_path, held_bytes):
    monkeypatch.setattr(segment_sums, "_HELD_BYTES", held_bytes)  # the smaller sends rows through the scratch file
    model, frame = make_model("binary:logistic", (0, 1), roles={"weight": "w"}), frame.replace({"y": {2: np.nan}})
    report = model.evaluate(frame, by="zone", metric=["auc", "logloss"], threads=4, scratch=tmp_path)
    assert [record["segment"] for record in report["segments"]] == [*map(str, range(-3, 40)), None]
    frame = frame.assign(p=model.predict(frame)).dropna(subset="y")
    assert (report["actual"], report["predicted"]) == pytest.approx((frame.y @ frame.w, frame.p @ frame.w))
    for record, rows in segments_of(report, frame, "zone"):
        assert record == {
            "segment": record["segment"],
            "rows": len(rows),
            "weight": pytest.approx(rows.w.sum()),
            "auc": pytest.approx(reference.roc_auc_score(rows.y, rows.p, sample_weight=rows.w), abs=2e-3),
            "logloss": pytest.approx(reference.log_loss(rows.y, rows.p, sample_weight=rows.w)),
            "actual": pytest.approx(rows.y @ rows.w),
            "predicted": pytest.approx(rows.p @ rows.w),
            "ratio": pytest.approx(rows.y @ rows.w / (rows.p @ rows.w)),
        }
    assert report["metrics"] == pytest.approx(model.evaluate(frame, metric=["auc", "logloss"])["metrics"])


@pytest.mark.parametrize("by", ["x", "y"])
def test_claims_against_expected_claims_by_a_feature_or_the_label(make_model, frame, by):
    model = make_model("count:poisson", roles={"exposure": "e"})
    for record, rows in segments_of(model.evaluate(frame, by=by), frame.assign(p=model.predict(frame)), by):
        expected = rows.e.sum(), reference.mean_poisson_deviance(rows.y, rows.p), rows.y.sum(), rows.p.sum()
        assert [record[key] for key in ("exposure", "poisson-deviance", "actual", "predicted")] == pytest.approx(
            expected
        )


def test_each_class_has_its_totals(make_model, frame):
    model = make_model("multi:softprob", (0, 1, 2))
    report, predicted = model.evaluate(frame, by="size"), model.predict(frame)
    assert [record["segment"] for record in report["segments"]] == ["=1+1", "größe", "new", "word 0", None]
    assert len(report["classes"]) == 15
    for record in report["classes"]:
        rows = frame["size"].fillna("") == (record["segment"] or "")
        assert record["actual"] == (frame.y[rows] == record["class"]).sum()
        assert record["predicted"] == pytest.approx(predicted[rows, record["class"]].sum())


def test_quantiles_give_how_often_they_hold(make_model, frame):
    model = make_model("reg:quantileerror", options={"quantile_alpha": [0.1, 0.9]})
    frame["holds"] = frame.y <= model.predict(frame)[:, 1]
    for record, rows in segments_of(model.evaluate(frame, by="zone"), frame, "zone"):
        assert record["below_0.9_share"] == pytest.approx(rows.holds.mean())


def test_ranking_segments_are_whole_queries(make_model, frame):
    model = make_model("rank:ndcg", roles={"group": "q"})
    frame = frame.assign(q=frame.index // 70, market=frame.index // 70 % 3, p=model.predict(frame))
    report = model.evaluate(frame, by="market", metric="ndcg@5", threads=4)
    for record, rows in segments_of(report, frame, "market"):
        scores = [reference.ndcg_score([2.0**query.y - 1], [query.p], k=5) for _, query in rows.groupby("q")]
        expected = {"rows": len(rows), "queries": len(scores), "ndcg@5": pytest.approx(np.mean(scores))}
        assert record == {"segment": record["segment"], **expected}
    with pytest.raises(DataError, match="'zone' changes within a query"):
        model.evaluate(frame, by="zone")


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["10", "NA", "1.50", "", "1.5", "-2", "10.0"], {}, {"-2": 1, "1.5": 2, "10": 2, None: 2}),
        (["1,50", "1.000", "1,5"], {"decimal": ",", "thousands": "."}, {"1.5": 2, "1000": 1}),
        (["9007199254740993", "9007199254740992", "007"], {}, {"007": 1, "9007199254740992": 1, "9007199254740993": 1}),
        (["NO", "NA", "be", ""], {}, {"be": 1, "NA": 1, "NO": 1, None: 1}),
        (["01/03/2023", "28/02/2023", "NA"], {"date_format": "%d/%m/%Y"}, {"28/02/2023": 1, "01/03/2023": 1, None: 1}),
    ],
)
def test_the_cells_of_a_text_file_go_by_their_meaning(make_model, tmp_path, cells, options, expected):
    (tmp_path / "a.csv").write_text("y;c\n" + "".join(f"1;{cell}\n" for cell in cells))
    report = make_model(features=()).evaluate(tmp_path / "a.csv", by="c", **options)
    assert [(record["segment"], record["rows"]) for record in report["segments"]] == list(expected.items())


def test_too_many_segments_are_refused_early(make_model):
    model, batches = make_model(features=()), (pd.DataFrame({"y": 1, "id": range(20_000)}) for _ in range(1000))
    with pytest.raises(UsageError, match=r"over 10,000 segments.*fewer values"):
        model.evaluate(batches, by="id", threads=2)
    assert len(list(batches)) > 900
    data = {"y": np.ones(10_000), "id": np.arange(10_000)}
    assert len(model.evaluate(data, by="id")["segments"]) == 10_000
    with pytest.raises(BudgetError, match=r"or more values of 'id'.*--memory"):
        make_model("multi:softprob", tuple(range(40)), features=()).evaluate(data, by="id", memory="512M")
    with pytest.raises(DataError, match="Did you mean 'id'"):
        model.evaluate(data, by="ids")


@pytest.mark.parametrize("by", [None, "colour", "x1"])
@pytest.mark.parametrize("classes", [0, 3])
def test_a_filter_scores_as_the_filtered_rows_do(by, classes):
    table = tables.mixed(80_000, classes=classes).append_column("id", [np.arange(80_000)])
    objective = "multi:softprob" if classes else None
    model = extboost.train(table[:5000], label="y", drop="id", categorical="x1", objective=objective, rounds=3)
    frame = table.to_pandas().astype({"y": float})
    frame.loc[frame["id"] < 10, "y"] = np.inf  # no matter, as they are left out
    report = model.evaluate(frame, where="id >= 70000 and x1 == 0.5 and colour != 'red'", by=by, threads=4)
    expected = model.evaluate(frame.query("id >= 70000 and x1 == 0.5 and colour != 'red'"), by=by)
    assert (report["rows"], report["rows_left_out"]) == (expected["rows"], 80_000 - expected["rows"])
    assert report["metrics"] == pytest.approx(expected["metrics"])
    assert [row["rows"] for row in report.get("segments", [])] == [row["rows"] for row in expected.get("segments", [])]
    with pytest.raises(extboost.DataError, match="None of the 80,000 rows"):
        model.evaluate(frame, where="id < 0", by=by)
