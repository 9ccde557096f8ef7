import errno
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import extboost
from extboost.interop import xgboost_format


@pytest.fixture
def model():
    trained = extboost.train(({"x": np.arange(40.0)}, np.arange(40.0)), rounds=2)
    trained.save("model.json")
    return trained


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("format", ["xgboost", "text"])
@pytest.mark.parametrize("target", ["model.json", "link.json"])
def test_the_source_is_never_replaced(model, format, target):
    Path("link.json").symlink_to("model.json")
    before = files()
    for source in (model, "model.json"):
        with pytest.raises(extboost.UsageError, match="would be overwritten"):
            extboost.export(source, target, format=format)
    assert files() == before


def test_nor_is_it_by_the_mapping_or_when_reformatted(model):
    document = json.loads(Path("model.json").read_text())
    Path("a.mapping.json").write_text(" " * 4000 + json.dumps(document, sort_keys=True))
    with pytest.raises(extboost.UsageError, match=r"a\.mapping\.json is an extboost model"):
        extboost.export("a.mapping.json", "a.json")


def test_a_full_disk_leaves_the_old_files(model, monkeypatch):
    extboost.export(model, "xgb.json")
    before = files()

    def failing(model, **_):
        yield "{"
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(xgboost_format, "pieces", failing)
    with pytest.raises(extboost.ExtboostError, match=r"xgb\.json .*No space"):
        extboost.export(model, "xgb.json")
    assert files() == before


@pytest.mark.parametrize(
    ("path", "format", "message"),
    [("xgb.ubj", "xgboost", r"ends in \.json"), ("a.json", "xgbost", "one of xgboost"), (".", "text", "regular file")],
)
def test_bad_requests(model, path, format, message):
    with pytest.raises(extboost.UsageError, match=message):
        extboost.export(model, path, format=format)


def test_the_text_can_be_followed_by_hand():
    frame = pd.DataFrame(
        {
            "plan\x1b[2J": ["a\nb"] * 8 + ["c"] * 4,
            "when": pd.to_datetime(["2020-01-01"] * 4 + ["2021-01-01"] * 4 + ["2020-01-01", "2021-01-01"] * 2),
        }
    )
    label = np.repeat([0.0, 3, 30], 4)
    extboost.export(extboost.train((frame, label), rounds=1, eta=1, reg_lambda=0), "trees.txt", format="text")
    assert Path("trees.txt").read_text().splitlines()[2:] == [
        "intercept: 11",
        "",
        "tree 0 (round 0)",
        "if 'plan\\x1b[2J' in {'a\\nb'} or missing  (gain 2166, cover 12)",
        "  yes: if 'when' < 2021-01-01T00:00:00+00:00  (gain 18, cover 8)",
        "    yes: leaf -11  (cover 4)",
        "    no: leaf -8  (cover 4)",
        "  no: leaf 19  (cover 4)",
    ]


@pytest.mark.parametrize(
    ("values", "test"), [([0.1, 0.2, None], "< 0.2 or missing"), ([1.0, None, 1.0], "is missing")], ids=str
)
def test_the_text_says_where_missing_values_go(values, test, capsys):
    model = extboost.train(({"x": values * 5}, [0, 1, 0] * 5), objective="reg:squarederror", rounds=1)
    extboost.export(model, "-", format="text")
    assert f"if 'x' {test}  (gain" in capsys.readouterr().out
