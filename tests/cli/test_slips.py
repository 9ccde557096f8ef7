"""What a new user is likely to type, and the way out that each message gives."""

from pathlib import Path

import pytest

import extboost


def test_a_model_never_replaces_a_file_of_a_store(cli, trained):
    for file in Path("d1").glob("extboost-*"):
        assert "a store's file" in cli(f"train --shards d1 d2 --model {file}").err
        with pytest.raises(extboost.UsageError, match="a store's file"):
            extboost.load("model.json").save(file)
    assert cli("train --shards d1 d2 --model d1/model.json --rounds 1 --json").report["rows"] == 3000


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("train d1 d2 --model m.json", "--shards"),
        ("info d1", "info --shards"),
        ("train train.csv --label left --model m.json --num-leaves 31", "--max-leaves"),
        ("train train.csv --label left --model m.json --max-dept=5", "--max-depth"),
        ("train train.csv --label left --model m.json --learning-rate 0", "--eta is set by --learning-rate"),
        ("train train.csv --label left --model m.json --eta 0.1 --learning-rate 0.2", "Give only one"),
        ("train train.csv --label f4 --skip-rows 1 --model m.json", "--no-header"),
        ("train - --valid - --label left --model m.json", "already read"),
    ],
)
def test_the_remedy_is_named(cli, trained, line, remedy):
    outcome = cli(line)
    assert outcome.status and remedy in outcome.err


def test_xgboosts_names_are_flags(cli, trained):
    line = "train --shards d1 d2 --valid test.csv --model"
    theirs = "--n_estimators=3 --learning-rate 0.1 --eta 0.1 --lambda 2 --n-jobs -1 --eval-metric auc error"
    assert cli(f"{line} a.json {theirs}").status == 0
    assert cli(f"{line} b.json --rounds 3 --eta 0.1 --reg-lambda 2 --metric auc error").status == 0
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes()
    page = cli("train --help").out
    assert "--config" in page and "--learning-rate" not in page


def test_a_store_inside_a_source_folder_is_passed_over(cli, customers):
    Path("data").mkdir()
    Path("train.csv").rename("data/train.csv")
    for _ in range(2):
        assert cli("ingest data --label left --shards data/store --overwrite --json").report["rows"] == 3000


def test_side_files_and_a_row_index_are_mentioned(cli, customers):
    customers.to_csv("indexed.csv")
    Path("indexed.csv.weight").write_text("1\n" * len(customers))
    err = cli("ingest indexed.csv --label left --shards a").err
    assert "--side-files" in err and "--drop 'f0'" in err
    err = cli("ingest indexed.csv --label left --shards b --side-files --drop f0").err
    assert "--side-files" not in err and "--drop" not in err


def test_the_published_adult_files(cli, public_data):
    data, test = (public_data / "adult" / f"adult.{part}.gz" for part in ("data", "test"))
    assert cli(f"ingest {data} --no-header --label f14 --shards d").status == 0
    train = f"train --shards d --model m.json --rounds 20 --metric error --valid {test} --no-header"
    evaluate = f"evaluate {test} --model m.json --metric error --no-header"
    assert "--strip-label '.'" in cli(train).err
    error = cli(f"{train} --strip-label . --json").report["history"]["valid"]["error"][-1]
    assert "--strip-label '.'" in cli(evaluate).err
    report = cli(f"{evaluate} --strip-label . --json").report
    assert report["rows"] == 16_281 and report["metrics"]["error"] == pytest.approx(error) and error < 0.14
    direct = f"train {data} --no-header --label f14 --strip-label . --valid {test} --rounds 20 --model m.json"
    assert cli(direct).status == 0
    assert cli(f"{evaluate} --json").report["metrics"] == report["metrics"]


def test_a_condition_without_quotes(cli, trained):
    outcome = cli("train --shards d1 d2 --model m.json --where left == 1")
    assert (outcome.status, "goes in quotes" in outcome.err) == (2, True)
    assert "in quotes: 'yes'" in cli("train --shards d1 d2 --model m.json --where 'left == yes'").err
