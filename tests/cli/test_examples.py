"""The examples in the documentation run as they are written."""

import re
import shutil
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))


def test_command_line_examples(cli, customers):
    shutil.copy("test.csv", "more.csv")
    for line in examples("cli.md", "sh").splitlines():
        outcome = cli(line.removeprefix("extboost "))
        assert outcome.status == 0, f"{line}\n{outcome.err}"
    assert cli("info --shards d1 d2 --json").report["rows"] == 4000


def test_python_examples(cli, customers):
    names = {}
    exec(examples("python.md", "python"), names)
    assert names["auc"] == pytest.approx(roc_auc_score(customers["left"] == "yes", names["probabilities"]), abs=1e-4)
    assert names["rows"] == 3000
    assert names["streamed"].summary["rows"] == 100_000
