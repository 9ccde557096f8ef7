"""The examples in the documentation run as they are written."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

import extboost

DOCS = Path(__file__).parents[2] / "docs"
DATA = Path(__file__).parents[3] / "shared" / "data"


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


def run_lines(cli, text):
    """The report of each command."""
    return [cli(f"{line.removeprefix('extboost ')} --json").report for line in text.replace("\\\n", "").splitlines()]


def test_experiment_examples(cli):
    rng, rows = np.random.default_rng(0), 3000
    miles = rng.gamma(2, 2, rows)
    trips = {
        "rider": rng.integers(0, 300, rows),
        "day": np.datetime64("2023-01-01") + rng.integers(0, 60, rows),
        "miles": miles,
        "fare": 3 * miles - 1,
        "kind": np.where(miles > 4, "long", "short"),
        "tip": miles / 2 + rng.normal(size=rows),
    }
    for name in ("trips", "later"):
        pq.write_table(pa.table(trips), f"{name}.parquet")
    _, tips, kinds, folds, *_ = run_lines(cli, examples("experiments.md", "sh"))
    assert tips["rows_left_out"] == np.count_nonzero(trips["fare"] <= 0)
    assert kinds["best_score"] < 0.05
    assert len(folds["folds"]) == 3
    assert [row["round"] for row in folds["by_round"]] == list(range(folds["best_round"] + 11))
    names = {}
    exec(examples("experiments.md", "python"), names)
    assert {trial.state.name for trial in names["study"].trials} == {"COMPLETE", "PRUNED"}
    assert names["study"].best_value < 1.1


@pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are absent")
def test_tutorials(cli):
    for path in [*DATA.glob("nyc-green-taxi/*2023*"), DATA / "bemtpl97/beMTPL97.csv.zst"]:
        Path(path.name).symlink_to(path)
    _, tips, scored, zones, _, _, severity, coverage = run_lines(cli, examples("tutorials.md", "sh"))
    march = pd.read_parquet("green_tripdata_2023-03.parquet")
    march["prediction"] = pd.read_parquet("march.parquet")["prediction"]
    cards = march.query("payment_type == 1 and fare_amount > 0")
    assert (scored["rows"], zones["rows"]) == (len(march), len(cards))
    assert zones["metrics"]["rmse"] == pytest.approx(np.sqrt(np.mean((cards.tip_amount - cards.prediction) ** 2)))
    assert zones["metrics"]["rmse"] < 0.85 * cards.tip_amount.std()
    assert len(zones["segments"]) == cards.PULocationID.nunique()
    assert tips["rounds"] == tips["best_round"] + 21

    policies = pyarrow.csv.read_csv("beMTPL97.csv.zst").to_pandas()
    assert severity["rows"] == np.count_nonzero(policies.nclaims)
    assert sum(row["predicted"] for row in coverage["segments"]) == pytest.approx(policies.nclaims.sum(), rel=0.01)
    by_level = [extboost.load("frequency.json").predict(policies[:500].assign(bm=level)) for level in range(23)]
    assert (np.diff(by_level, axis=0) >= 0).all()
    claims = policies.query("nclaims > 0")
    assert claims.nclaims @ extboost.load("severity.json").predict(claims) == pytest.approx(
        claims.amount.sum(), rel=0.03
    )
