import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics as reference

from extboost.errors import DataError, UsageError


def with_columns(table, **columns):
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **columns})


@pytest.mark.parametrize("classes", [("ok", "fraud"), (2, 1), (False, True)])
def test_weighted_metrics_without_the_unlabelled_rows(make_model, table, classes):
    model = make_model("binary:logistic", classes, roles={"weight": "w"})
    truth, weight = np.arange(301) % 3, np.arange(301.0)
    labelled = truth < 2
    data = with_columns(table, y=[(*classes, None)[index] for index in truth], w=np.where(labelled, weight, np.nan))
    arguments = truth[labelled], model.predict(table)[labelled]
    report = model.evaluate(data, metric=["auc", "logloss"])
    assert (report["rows"], report["rows_left_out"]) == (201, 100)
    assert report["metrics"] == {
        "auc": pytest.approx(reference.roc_auc_score(*arguments, sample_weight=weight[labelled]), abs=1e-4),
        "logloss": pytest.approx(reference.log_loss(*arguments, sample_weight=weight[labelled])),
    }
    assert model.evaluate(data.drop_columns("w"))["metrics"]["logloss"] == pytest.approx(reference.log_loss(*arguments))


@pytest.mark.parametrize(
    ("objective", "classes", "columns", "message"),
    [
        ("binary:logistic", ("a", "b"), {"y": ["a", "b."]}, r"row 2.*'b\.'.*'a', 'b'"),
        ("multi:softprob", (1, 2, 3), {"y": [1, 0]}, "row 2.*holds 0.*1, 2, 3"),
        ("count:poisson", None, {"y": [1, -1]}, "row 2.*0 or more"),
        ("reg:squarederror", None, {"y": [1, np.inf]}, "row 2.*finite"),
        ("reg:squarederror", None, {"y": [1, 1], "w": [1, None]}, "row 2: the weight 'w' is missing"),
        ("reg:squarederror", None, {"y": [None, None]}, "no row with a label"),
    ],
)
def test_bad_rows_are_named(make_model, table, objective, classes, columns, message):
    with pytest.raises(DataError, match=message):
        make_model(objective, classes, roles={"weight": "w"}).evaluate(with_columns(table[:2], **columns))


def test_queries_stay_whole_across_batches(make_model, table):
    model, sizes = make_model("rank:ndcg", roles={"group": "q"}), [40, 2000, 14, 500, 456]
    grades = np.random.default_rng(0).integers(0, 4, 3010)
    data = with_columns(pa.concat_tables([table] * 10), y=grades, q=np.repeat(2**53 + np.arange(5), sizes))
    queries = np.split(np.stack([2.0**grades - 1, model.predict(data)]), np.cumsum(sizes)[:-1], axis=1)
    expected = np.mean([reference.ndcg_score([gains], [scores], k=10) for gains, scores in queries])
    for threads in (1, 4):
        assert model.evaluate(data, metric="ndcg@10", threads=threads)["metrics"]["ndcg@10"] == pytest.approx(expected)


@pytest.mark.parametrize("threads", [1, 4])
def test_a_query_that_comes_back_is_refused(make_model, table, threads):
    data = with_columns(pa.concat_tables([table] * 10), y=np.ones(3010), q=np.arange(3010) // 10 % 300)
    with pytest.raises(DataError, match=r"row 3,?001.*Sort"):
        make_model("rank:ndcg").evaluate(data, group="q", threads=threads)


def test_a_ranking_metric_needs_a_group(make_model, table):
    with pytest.raises(UsageError, match="--group"):
        make_model().evaluate(table, label="id", metric="ndcg")
