"""The export command, and the examples of the pages on XGBoost and scikit-learn."""

import re
from pathlib import Path

import numpy as np

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))


def test_export(cli, trained):
    report = cli("export --model model.json --output xgb.json --json").report
    assert report == {"format": "xgboost", "trees": 10, "output": "xgb.json", "mapping": "xgb.mapping.json"}
    assert cli("export --model model.json --format text").out.count("\ntree ") == 10
    for rest in ("", "--output ./model.json", "--format text --json", "--format onnx"):
        assert cli(f"export --model model.json {rest}").status == 2


def test_the_page_on_xgboost(cli, customers):
    Path("extboost.toml").write_text(examples("from-xgboost.md", "toml"))
    for line in examples("from-xgboost.md", "sh").splitlines():
        outcome = cli(line.removeprefix("extboost "))
        assert outcome.status == 0, f"{line}\n{outcome.err}"
    names = {}
    exec(examples("from-xgboost.md", "python"), names)
    np.testing.assert_allclose(names["scores"], names["model"].predict("test.csv"), atol=1e-5)


def test_the_page_on_scikit_learn(cli, customers):
    names = {}
    exec(examples("scikit-learn.md", "python"), names)
    assert (names["labels"] == customers["left"]).mean() > 0.8 and names["stopped"].model_.rounds < 500
