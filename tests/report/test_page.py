import re
import shlex
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

import extboost
from extboost.cli.main import run
from extboost.model.feature import Seen
from extboost.report import write
from extboost.report.markup import shortened

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
NAMES = [
    "<script>alert(1)</script>",
    '"><img src=x>',
    r"$\frac{a$ & _b",
    "年齢 größe",
    "long " * 200 + "end",
    "a\x1b\nb",
]
VALUES = ["</svg><iframe>", r"$x^{$", "東京", "_hidden", "&amp;"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts, self.drawn = [], [], [], []
        self.source = Path(path).read_text("utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if data.strip():
            (self.drawn if self.tags[-1] == "text" else self.texts).append(data.strip())

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command beside train.csv, and returns its status and standard error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    x = np.random.default_rng(0).integers(10, size=(500, 2))
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": 8 * (x[:, 0] > 6) + (x[:, 1] > 2) + 0.5}).to_csv(
        "train.csv", index=False
    )
    return lambda line: (run(shlex.split(line)), capfd.readouterr().err)


TRAIN = "train train.csv --label y --rounds 3"


def page_of(model, folder):
    extboost.write_report(model, folder / "page.html")
    return Page(folder / "page.html")


def test_names_and_values_stay_text_and_nothing_is_fetched(tmp_path):
    random = np.random.default_rng(0)
    x, codes = random.normal(size=(900, len(NAMES))), random.integers(len(VALUES), size=900)
    frame = pd.DataFrame(x, columns=NAMES).assign(word=np.take(VALUES, codes))
    frame["</title><video>"] = np.take(VALUES, (x.sum(axis=1) + codes).astype(int) % 3)
    model = extboost.train(frame, label="</title><video>", rounds=3, valid={"<audio>": frame})
    with matplotlib.rc_context({"text.usetex": True}):
        page = page_of(model, tmp_path)
    assert not {"script", "img", "iframe", "video", "audio", "link"} & set(page.tags)
    assert all(link.startswith("#") for link in page.values("href", "src", "xlink:href"))
    assert set(re.findall(r"url\((.)", page.source)) == {"#"}
    assert {*NAMES[:4], r"a\x1b\nb", "<audio>", *VALUES[:3]} <= set(page.texts)
    assert set(VALUES) <= set(page.drawn)
    assert NAMES[4] in page.values("title")
    assert page.tags.count("svg") == 2 + len(model.features)


def test_the_page_states_what_the_model_does(cli, tmp_path):
    assert cli(f"{TRAIN} --model m.json --max-depth 1 --eta 1 --reg-lambda 0")[0] == 0
    assert cli("report --model m.json")[0] == 0
    frame, page = pd.read_csv("train.csv"), Page("report.html")
    high = frame["a"] > 6
    lift, texts = frame["y"][high].mean() - frame["y"].mean(), [text for text in page.texts if text != "or missing"]
    assert texts[texts.index("≥ 7") - 1 :][:4] == ["a", "≥ 7", f"{lift:+.3g}", f"· {high.mean():.1%}"]
    gains = extboost.load("m.json").importance()
    assert f"{gains['b'] / sum(gains.values()):.1%}" in page.texts
    assert {"< 7", "≥ 7"} <= set(page.drawn)
    assert page_of(extboost.load("m.json"), tmp_path).source == page.source


def test_missing_values_are_drawn_unless_training_had_none(tmp_path):
    x = np.random.default_rng(0).integers([2, 20], size=(300, 2))
    model = extboost.train((x, x @ [9.5, 1]), rounds=3)
    for seen, drawn in ((None, 2), (Seen(0.1, 0, 0, 19), 2), (Seen(0, 0, 0, 19), 0)):
        model.features = tuple(replace(feature, seen=seen) for feature in model.features)
        assert page_of(model, tmp_path).drawn.count("missing") == drawn


def test_training_adds_timelines_and_leaves_the_model_alike(cli):
    assert cli(f"{TRAIN} --model m.json --valid train.csv --report page.html")[0] == 0
    assert cli(f"{TRAIN} --model plain.json --valid train.csv")[0] == 0
    assert {"Resident memory", "Reading", "rmse"} <= set(Page("page.html").texts)
    assert Path("m.json").read_bytes() == Path("plain.json").read_bytes()


def test_odd_models_are_drawn(tmp_path):
    random = np.random.default_rng(0)
    pick = random.integers(8, size=(4, 600))
    frame = pd.DataFrame(
        {
            "huge": np.take([-np.inf, -1e308, -1e200, 0, 1, 1e200, 1e308, np.inf], pick[0]),
            "gaps": np.where(pick[1] > 3, 1, np.nan),
            "day": np.datetime64("2024-03-01", "s") + pick[2] * 86400,
            "id": 2**52 + pick[3],
        }
    )
    model = extboost.train((frame, pick.sum(axis=0) / 2), rounds=20)
    page = page_of(model, tmp_path)
    assert {"any value", "2024-03-08", str(2**52 + 7)} <= set(page.drawn)
    assert "is missing" in page.texts
    empty = replace(model, trees=[], features=(), history={"valid": {"rmse": [np.inf, np.nan]}})
    assert "This model has no trees." in page_of(empty, tmp_path).texts
    flat = extboost.train((frame, np.full(600, 0.5)), objective="reg:squarederror", rounds=1)
    assert "No tree has a split, so every prediction is the same." in page_of(flat, tmp_path).texts
    many = extboost.train((frame[["id"]], (pick[3] + pick[2]).astype(str)), rounds=1)
    assert "Only 8 of the 15 outputs" in page_of(many, tmp_path).source


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--model m.html --report ./m.html", 2, "overwrite the model"),
        ("--model m.json --report train.csv", 2, "must end in .html"),
        ("--model m.json --report absent/page.html", 1, "cannot be written to absent/page.html"),
    ],
)
def test_a_bad_place_is_refused_before_training(cli, flags, status, cause):
    found, error = cli(f"{TRAIN} {flags}")
    assert (found, cause in error) == (status, True)
    assert [path.name for path in Path().iterdir()] == ["train.csv"]


def test_no_matplotlib_is_refused_before_training(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, error = cli(f"{TRAIN} --model m.json --report page.html")
    assert (status, "pip install matplotlib" in error) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["train.csv"]


def test_no_model_is_replaced_whatever_its_name(cli):
    cli(f"{TRAIN} --model m.html")
    saved = Path("m.html").read_bytes()
    assert cli("report --model m.html --output m.html")[0] == 2
    with pytest.raises(extboost.UsageError, match="not a web page"):
        extboost.write_report(extboost.load("m.html"), "m.html")
    assert Path("m.html").read_bytes() == saved


def test_a_page_that_does_not_fit_keeps_the_old_one_and_the_model(cli, monkeypatch):
    Path("page.html").write_text("<p>old")
    monkeypatch.setattr(write, "_DRAWING_BYTES", 2**40)
    status, error = cli(f"{TRAIN} --model m.json --report page.html")
    assert (status, "Use --memory" in error, "safe in m.json" in error) == (1, True, True)
    assert extboost.load("m.json").rounds == 3
    assert Path("page.html").read_text() == "<p>old"
    assert not list(Path().glob(".*"))


def test_shortening_counts_wide_characters_and_keeps_the_end():
    assert shortened("abcdefghijklmnop", 9) == "abcde…nop"
    assert shortened("一二三四五六七八九", 12) == "一二三…八九"
    assert shortened(" ", 9) == "' '"


def test_the_manuals_examples_run(cli):
    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text()
    shell, python = re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL)
    Path("train.csv").copy("valid.csv")
    assert [cli(line.removeprefix("extboost "))[0] for line in shell.splitlines()] == [0, 0]
    exec(python, {})
    timed = {path.name: "Resident memory" in Page(path).texts for path in Path().glob("*.html")}
    assert timed == {"training.html": True, "report.html": False, "python.html": True}
