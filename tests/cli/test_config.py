from pathlib import Path

import pytest

import extboost

TRAIN = "train train.csv --label left --model m.json --config c.toml"


def test_one_file_serves_several_commands(cli, customers):
    Path("c.toml").write_text("""
        model = "m.json"
        n_jobs = -1
        json = true
        max-depth = 5
        [ingest]
        label = "left"
        drop = ["id", "noise"]
        shards = ["d1", "d 2"]
        [train]
        shards = ["d1", "d 2"]
        max_depth = 2
        n_estimators = 3
        lambda = 2.5
        seed = -4
        booster = "gbtree"
        monotone_constraints = { spend = 1 }
        interaction_constraints = [["spend"], ["plan"]]
        valid = { later = "test.csv" }
        eval_metric = ["auc", "error"]
        [predict]
        output = "scores.csv"
    """)
    assert cli("ingest train.csv --config c.toml").report["rows"] == 3000
    assert list(cli("train --config=c.toml").report["history"]["later"]) == ["auc", "error"]
    extboost.train(
        extboost.open_store(["d1", "d 2"]),
        **{"max_depth": 2, "rounds": 3, "reg_lambda": 2.5, "seed": -4, "monotone_constraints": {"spend": 1}},
        **{
            "interaction_constraints": [["spend"], ["plan"]],
            "valid": {"later": "test.csv"},
            "metric": ["auc", "error"],
        },
        model="python.json",
    )
    assert Path("m.json").read_bytes() == Path("python.json").read_bytes()
    assert cli("predict --config c.toml -- test.csv").report["output"] == "scores.csv"


def test_flags_win_under_any_name(cli, customers):
    Path("c.toml").write_text("eta = 0.5\nn_estimators = 9\ndrop = ['spend']\nmodel = 'no.json'\njson = true")
    outcome = cli(f"{TRAIN} --learning-rate 0.1 --rounds=2 --drop id --json=false")
    model = extboost.load("m.json")
    assert (outcome.out, model.parameters["eta"], model.rounds) == ("", 0.1, 2)
    assert model.input_names == ("spend", "plan", "noise")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("max_dept = 3", ["'max_dept'", "Did you mean 'max_depth'"]),
        ("[predict]\ngamma = 3", ["[predict] has no option 'gamma'"]),
        ("[trian]\nrounds = 3", ["[trian]", "Did you mean 'train'"]),
        ("[train]\nlearning_rate = -1", ["above 0", "'train.learning_rate'"]),
        ("rounds = 1.5", ["whole number", "'rounds'"]),
        ("rounds = [1, 2]", ["'rounds'"]),
        ("tree-method = 'fast'", ["'tree-method'"]),
        ("drop = 'idd'", ["Did you mean 'id'", "'drop'"]),
        ("eta = 0.1\nlearning_rate = 0.2", ["eta=0.1 and learning_rate=0.2"]),
        ("max_depth = 1\nmax-depth = 2", ["only one"]),
        ("booster = 'dart'", ["booster='dart'"]),
        ("\nlabel = left", ["not TOML", "line 2"]),
        (None, ["cannot be read"]),
    ],
)
def test_errors_name_the_file_and_the_key(cli, customers, text, parts):
    if text:
        Path("c.toml").write_text(text)
    outcome = cli(TRAIN)
    assert outcome.status == 2 and all(part in outcome.err for part in ["c.toml", *parts]), outcome.err


@pytest.mark.parametrize("ending", ["--config", "--config a.toml --config b.toml", "--config --quiet"])
def test_it_takes_one_file(cli, ending):
    assert "one file" in cli(f"info --model m.json {ending}").err


def test_one_file_serves_a_whole_job(cli, customers):
    keys = 'shards = ["s"]\nmodel = "m.json"\nlabel = "left"\ndrop = ["id"]\ncategorical = ["plan"]\nrounds = 2\n'
    Path("job.toml").write_text(keys)

    def run(line):
        return cli(f"{line} --config job.toml --json").report

    assert run("ingest train.csv")["features"] == 3
    assert run("cv")["rounds"] == run("train train.csv")["rounds"] == 2
    assert run("train --rounds 9")["rounds"] == run("info")["rounds"] == 9
    assert run("info --shards s")["rows"] == 3000
    assert run("evaluate test.csv")["metrics"] == cli("evaluate test.csv --model m.json --json").report["metrics"]
