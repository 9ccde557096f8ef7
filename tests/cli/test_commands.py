import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import extboost


def test_predictions_and_scores_agree_with_scikit_learn(cli, customers, trained):
    assert cli("predict test.csv --model model.json --output scores.parquet --keep id --json").report["rows"] == 1000
    scores = pd.read_parquet("scores.parquet")
    assert list(scores["id"].astype(int)) == list(customers["id"])
    assert (scores["prediction"] == customers["left"]).mean() > 0.8
    report = cli("evaluate test.csv --model model.json --metric auc logloss --json").report["metrics"]
    truth = customers["left"] == "yes"
    assert report["auc"] == pytest.approx(roc_auc_score(truth, scores["probability_yes"]), abs=1e-4)
    assert report["logloss"] == pytest.approx(log_loss(truth, scores["probability_yes"]), abs=1e-5)


def test_a_store_a_file_and_python_give_the_same_model(cli, trained):
    flags = "--label left --drop id --rounds 10 --max-depth 3"
    assert cli(f"train train.csv {flags} --model direct.json --memory 512M --threads 1").status == 0
    extboost.train("train.csv", label="left", drop="id", rounds=10, max_depth=3).save("python.json")
    assert Path("model.json").read_bytes() == Path("direct.json").read_bytes() == Path("python.json").read_bytes()


def test_the_summary_ranks_the_features(trained):
    assert [each["feature"] for each in trained["top_features"]][:2] == ["spend", "plan"]
    assert sum(each["gain_share"] for each in trained["top_features"]) == pytest.approx(1)
    assert (trained["rows"], trained["rounds"]) == (3000, 10)


def test_a_leaked_label_shows_in_the_summary(cli, customers):
    customers.assign(refund=customers["left"] == "yes").to_csv("leaky.csv", index=False)
    outcome = cli("train leaky.csv --label left --model model.json --rounds 3")
    assert ["refund", "100.0%"] in [line.split() for line in outcome.err.splitlines()]
    assert "peak memory" in outcome.err


def test_validation_is_shown_each_round_and_stops_training(cli, trained):
    valid = "--valid seen=train.csv unseen=test.csv --early-stopping-rounds 3"
    outcome = cli(f"train --shards d1 d2 --model best.json --rounds 200 {valid} --json")
    history = outcome.report["history"]["unseen"]["logloss"]
    assert outcome.report["best_round"] == np.argmin(history) == len(history) - 4
    assert len([line for line in outcome.err.splitlines() if "unseen" in line and "logloss" in line]) >= len(history)
    scored = cli("evaluate test.csv --model best.json --metric logloss --json").report["metrics"]
    assert scored["logloss"] == pytest.approx(outcome.report["best_score"], rel=1e-5)


def test_standard_output_holds_only_the_predictions(cli, customers, trained):
    outcome = cli("predict test.csv --model model.json --output -")
    expected = extboost.load("model.json").predict(customers)
    np.testing.assert_allclose(pd.read_csv(io.StringIO(outcome.out))["probability_yes"], expected, rtol=1e-6)


def test_quiet_prints_nothing_but_an_answer(cli, trained):
    outcome = cli("train --shards d1 d2 --model again.json --rounds 2 --quiet")
    assert (outcome.status, outcome.out, outcome.err) == (0, "", "")
    outcome = cli("evaluate test.csv --model again.json --metric auc --quiet")
    assert "auc" in outcome.out
    assert outcome.err == ""


def test_a_constraint_by_name_takes_a_negative_direction(cli, customers, trained):
    flags = "--monotone-constraints spend=-1 noise=1 --rounds 5"
    assert cli(f"train --shards d1 d2 --model falling.json {flags}").status == 0
    rising_spend = customers.assign(plan="pro", noise=0.5).sort_values("spend")
    assert np.diff(extboost.load("model.json").predict(rising_spend)).max() > 0
    assert np.diff(extboost.load("falling.json").predict(rising_spend)).max() <= 0


def test_a_dry_run_writes_nothing(cli, customers):
    outcome = cli("ingest train.csv --label left --shards d1 d2 --dry-run")
    assert outcome.status == 0
    assert all(name in outcome.out for name in customers.columns)
    assert not Path("d1").exists()


def test_info_describes_a_store_and_a_model(cli, trained):
    store = cli("info --shards d2 d1 --json").report
    assert [column["name"] for column in store["columns"]] == ["spend", "plan", "noise"]
    assert "3,000" in cli("info --shards d1 d2").out
    assert "binary:logistic" in cli("info --model model.json").out


def test_names_and_values_stay_text(cli, customers):
    name = "[/red]\x1b[2J"
    frame = customers.rename(columns={"spend": name}).replace({"left": {"yes": "\x1b[31mgone"}})
    frame.to_parquet("odd.parquet")
    for line in (
        "ingest odd.parquet --label left --dry-run",
        "train odd.parquet --label left --model model.json --rounds 2",
        "info --model model.json",
        "predict test.csv --model model.json --output scores.csv",
    ):
        outcome = cli(line)
        assert r"[/red]\x1b[2J" in outcome.out + outcome.err
        assert "\x1b" not in outcome.out + outcome.err


def test_flights_as_published(cli, public_data):
    flights = public_data / "nycflights13" / "flights.csv.gz"
    store = cli(f"ingest '{flights}' --label arr_delay --shards d1 d2 --json").report
    assert store["rows"] == 336_776 - 9_430
    assert all(shard["blocks"] for shard in store["shards"])
    report = cli("train --shards d1 d2 --model model.json --rounds 30 --json").report
    assert report["top_features"][0]["feature"] == "dep_delay"
    assert cli(f"predict '{flights}' --model model.json --output delays.csv").status == 0
    delays, predictions = pd.read_csv(flights)["arr_delay"], pd.read_csv("delays.csv")["prediction"]
    assert len(predictions) == len(delays)
    assert np.sqrt(((predictions - delays) ** 2).mean()) < 0.4 * delays.std()


def test_bench_io_lists_every_folder_even_an_empty_one(cli, customers):
    stored = cli("ingest train.csv --label left --shards d1 d2 --json").report["shards"]
    measured = cli("bench-io --shards d2 d1 --json").report["shards"]
    assert [(each["path"], each["bytes"]) for each in measured] == [(each["path"], each["bytes"]) for each in stored]
    assert "iB/s" in cli("bench-io --shards d1 d2").out
    assert cli("bench-io").status == 2
