import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from extboost.errors import DataError, ExtboostError
from extboost.model.feature import Feature, Seen
from extboost.model.model import load
from extboost.sources.batch import Kind
from tests.forging import places

SAMPLE = Path(__file__).with_name("version-1.json")


@pytest.mark.parametrize(
    ("objective", "classes", "options"),
    [
        ("binary:logistic", (False, True), {}),
        ("multi:softprob", ("ä", "b", "c"), {}),
        ("reg:quantileerror", None, {"quantile_alpha": [0.1, 0.9]}),
        ("count:poisson", None, {}),
    ],
)
def test_round_trip(make_model, table, tmp_path, objective, classes, options):
    model = make_model(objective, classes, options=options, history={"valid": {"auc": [np.nan, 0.5]}}, summary={"s": 1})
    model.save(tmp_path / "a.json")
    json.loads((tmp_path / "a.json").read_text(), parse_constant=pytest.fail)
    loaded = load(tmp_path / "a.json")
    loaded.save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    np.testing.assert_array_equal(loaded.predict(table), model.predict(table))
    assert loaded.describe() == model.describe()
    assert loaded.summary is None


def test_what_training_saw_is_kept(make_model, tmp_path):
    seen = [Seen(0.25, 0, np.float32(-0.1), 1e300), Seen(1, 0, None, None), None]
    features = tuple(Feature(f"c{index}", Kind.NUMBER, seen=each) for index, each in enumerate(seen))
    make_model(features=features).save(tmp_path / "a.json")
    assert [feature.seen for feature in load(tmp_path / "a.json").features] == seen


def test_version_1_still_reads():
    model = load(SAMPLE)
    rows = pa.table({"area": [30, 80, None, 80], "city": ["Oslo", "Oslo", "Lima", "Pune"]})
    assert model.predict(rows).tolist() == [9, 12, 10.5, 12]
    assert list(model.importance().items()) == [("area", 8), ("city", 3)]


@pytest.mark.parametrize(
    ("where", "value", "message"),
    [
        (["version"], 2, "format 2.*Upgrade"),
        (["format"], "other", "not an extboost model"),
        (["objective"], "multi:softprob", "classes do not fit"),
        (["intercept"], [1, 2], "intercept"),
        (["rounds"], 2, "rounds"),
        (["features", 0, "seen", "missing_share"], 1.5, "'area' has a bad 'seen'"),
        (["features", 0, "seen", "low"], 121, "bad 'seen'"),
        (["features", 0, "seen", "high"], "inf", "bad 'seen'"),
        (["trees", 0, "feature", 0], 2, "unknown feature"),
        (["trees", 0, "feature", 0], -2, "unknown feature"),
        (["trees", 0, "feature", 0], 2**32, "bad number"),
        (["trees", 0, "left", 2], 0, "after its parent"),
        (["trees", 0, "left", 2], 4, "past its last"),
        (["trees", 0, "left", 0], 3, "two parents"),
        (["trees", 0, "left", 1], 0, "leaf with a child"),
        (["trees", 0, "right_categories"], {}, "without listing any"),
        (["trees", 0, "value"], [1], "uneven"),
        (["trees", 0, "threshold", 0], "nan", "undefined"),
        (["trees", 0, "right_categories", "2"], [3], "unknown category"),
        (["trees", 0, "right_categories", "0"], [0], "categories at node 0"),
    ],
)
def test_edits_are_refused_with_their_cause(tmp_path, where, value, message):
    document = json.loads(SAMPLE.read_text())
    reduce(getitem, where[:-1], document)[where[-1]] = value
    (tmp_path / "a.json").write_text(json.dumps(document))
    with pytest.raises(DataError, match=rf"a\.json.*{message}"):
        load(tmp_path / "a.json")


def test_the_checksum_covers_values_and_not_their_spelling(make_model, table, tmp_path):
    model, path = make_model("count:poisson", None), tmp_path / "a.json"
    model.save(path)
    document = json.loads(path.read_text(), parse_float=lambda text: int(v) if (v := float(text)) % 1 == 0 else v)
    path.write_text(json.dumps(document, indent=2, sort_keys=True, ensure_ascii=False), newline="\r\n")
    np.testing.assert_array_equal(load(path).predict(table), model.predict(table))
    document["intercept"][0] += 1
    path.write_text(json.dumps(document))
    with pytest.raises(DataError, match="checksum does not match"):
        load(path)
    del document["checksum"]
    path.write_text(json.dumps(document))
    np.testing.assert_allclose(load(path).predict(table), np.e * model.predict(table))


def test_a_tree_deeper_than_the_kernels_allow_is_refused(tmp_path):
    document, is_split = json.loads(SAMPLE.read_text()), (np.arange(81) % 2 == 0) & (np.arange(81) < 80)
    tree = {name: [0] * 81 for name in document["trees"][0]} | {"right_categories": {}}
    tree |= {"feature": np.where(is_split, 0, -1).tolist(), "left": np.where(is_split, np.arange(1, 82), -1).tolist()}
    (tmp_path / "a.json").write_text(json.dumps(document | {"trees": [tree]}))
    with pytest.raises(DataError, match="over 30 levels"):
        load(tmp_path / "a.json")


def test_any_edit_gives_an_error_or_a_working_model(tmp_path):
    rows, text, refused = pa.table({"area": [30, 80], "city": ["Oslo", "Lima"]}), SAMPLE.read_text(), 0
    for where in places(json.loads(text)):
        for value in (None, -1, 1, 0.5, 10**30, "x", [], [[1]], {}):
            document = json.loads(text)
            reduce(getitem, where[:-1], document)[where[-1]] = value
            (tmp_path / "a.json").write_text(json.dumps(document))
            try:
                assert np.isfinite(load(tmp_path / "a.json").predict(rows)).all()
            except DataError:
                refused += 1
    assert refused


@pytest.mark.parametrize("content", [b"", b"PAR1\xff", b'{"a":' * 50_000, SAMPLE.read_bytes()[:300]], ids=len)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(DataError, match=r"a\.json"):
        load(tmp_path / "a.json")


def test_bad_paths_are_named(tmp_path):
    with pytest.raises(DataError, match="absent"):
        load(tmp_path / "absent")
    with pytest.raises(ExtboostError, match="absent"):
        load(SAMPLE).save(tmp_path / "absent" / "a.json")
