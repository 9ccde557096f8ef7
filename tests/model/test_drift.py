import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from extboost.binning.bins import Vocabulary
from extboost.model.feature import Feature, Seen
from extboost.sources.batch import Kind


def number(name="x", missing=0.0, low=0.0, high=1.0, kind=Kind.NUMBER, **fields):
    return Feature(name, kind, seen=Seen(missing, 0.0, low, high), **fields)


def category(missing=0.0, rare=0.0):
    return Feature(
        "x", Kind.CATEGORY, vocabulary=Vocabulary(("a", "b"), rare > 0), seen=Seen(missing, rare, None, None)
    )


@pytest.fixture
def drift(make_model, tmp_path):
    def findings(features, data, **fields):
        return make_model(features=features, **fields).write_predictions(data, output=tmp_path / "a.csv")["drift"]

    return findings


@pytest.mark.parametrize(
    ("feature", "values", "expected", "words"),
    [
        (
            category(0.2),
            [None, "a", "B", "B", "B"] * 40_000,
            ("unseen", 0.6, 0, "B"),
            "like 'B', are scored as missing",
        ),
        (category(rare=0.3), ["B"] * 60, ("unseen", 1, 0.3, "B"), "in 100% of rows, against 30%"),
        (category(), ["a", None] * 100, ("missing", 0.5, 0, None), "'x' is missing in 50% of rows"),
        (number(missing=0.6), [0.5] * 200, ("missing", 0, 0.6, None), "against 60% in training"),
        (number(), [0.5, 100] * 70_000, ("out of range", 0.5, 0, "100"), "range (0 to 1)"),
        (number(kind=Kind.TIME), ["2023-03-01"] * 99, ("out of range", 1, 0, "2023-03-01 00:00:00"), "(1970-01-01"),
    ],
)
@pytest.mark.parametrize("encoded", [False, True])
def test_a_column_unlike_training_is_reported_once(drift, caplog, feature, values, expected, words, encoded):
    (finding,) = drift((feature,), {"x": pa.array(values).dictionary_encode() if encoded else values})
    assert tuple(finding.values()) == pytest.approx(("x", *expected), abs=0.04)
    assert [words in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("feature", "values"),
    [
        (category(), ["B"] * 49),
        (category(), ["a"] * 92_000 + ["B"] * 8000),
        (category(rare=0.7), ["a"] * 1000),
        (number(), [np.inf, -np.inf] * 500),
        (number(low=float(np.float32(0.1)), high=float(np.float32(0.7))), [0.1, 0.7] * 500),
        (number(missing=0.3), [None] * 60_000 + [0.5] * 140_000),
        (Feature("x", Kind.NUMBER), [None] * 1000),
    ],
)
def test_no_alarm(drift, feature, values):
    assert drift((feature, number("z")), {"x": values, "z": np.zeros(len(values))}) == []


@pytest.mark.parametrize("rows", [50, 80, 300, 50_000])
def test_data_drawn_like_training_raises_no_alarm(make_model, caplog, rows):
    random, shares = np.random.default_rng(rows), np.linspace(0, 0.9, 40)

    def draw(rows):
        return np.where(random.random((rows, 40)) < shares, np.nan, random.standard_cauchy((rows, 40)))

    seen = [(np.isnan(column).mean(), np.nanmin(column), np.nanmax(column)) for column in draw(300).T]
    model = make_model(features=tuple(number(f"c{index}", *each) for index, each in enumerate(seen)))
    for _ in range(10 if rows < 1000 else 2):
        model.predict(draw(rows))
        model.predict(dict(zip(model.input_names, draw(rows).T, strict=True)))
    assert caplog.messages == []


def test_batches_count_by_their_rows(drift):
    sizes = [(9000, None)] * 5 + [(65_000, 0.5)]
    (finding,) = drift((number(),), iter([pa.table({"x": pa.array([x] * rows, pa.float64())}) for rows, x in sizes]))
    assert finding["share"] == pytest.approx(45 / 110)


@pytest.mark.parametrize("zero_as_missing", [False, True])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array, lambda rows: pd.DataFrame(rows, columns=[*"abcd"])])
@pytest.mark.parametrize("streamed", [False, True])
def test_arrays_are_checked_alike_on_either_path(make_model, caplog, form, zero_as_missing, streamed):
    features = (number("d", low=1, high=2), number("a"), number("b"))
    model = make_model(features=features, input_names=tuple("abcd"), zero_as_missing=zero_as_missing)
    data = form(np.tile([[7, 0.5, 9, 0], [7, 0.5, 9, 1.5]], (25_000, 1)))
    list(model.predict_batches(data) if streamed else model.predict(data))
    first, second = caplog.messages
    assert "'a' is outside training's range (0 to 1) in 100% of rows. Such values, like 7," in first
    assert ("'d' is missing" if zero_as_missing else "'d' is outside") in second


def test_warnings_are_few_and_the_report_is_whole(drift, caplog):
    assert len(drift(tuple(number(f"f{index}") for index in range(30)), np.full((100, 30), 5.0))) == 30
    assert len(caplog.messages) == 11
    assert "20 more" in caplog.messages[-1]
