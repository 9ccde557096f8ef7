import dataclasses
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import extboost
from extboost.boosting.checkpoint_file import read_heading
from extboost.options.base import flag
from extboost.options.ingest import IngestOptions
from extboost.options.scoring import EvaluateOptions, WriteOptions
from extboost.options.training import TrainOptions

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def start(line, *python_flags):
    environment = os.environ | {"PYTHONPATH": str(Path(extboost.__file__).parents[1])}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, *python_flags, "-m", "extboost", *line.split()]
    return subprocess.Popen(command, env=environment, text=True, **pipes)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(cli, line, status, cause):
    before = files()
    outcome = cli(f"{line} --quiet")
    assert (outcome.status, outcome.out) == (status, "")
    [message] = outcome.err.splitlines()
    assert cause in message
    assert len(message) < 400
    assert files() == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trian", '"train"'),
        ("train train.csv --label left", "--model"),
        ("train train.csv --label left --model m.json --max-deph 3", "--max-depth"),
        ("train train.csv --label left --model m.json --rounds many", "--rounds"),
        ("train train.csv --label left --model m.json --eta -1", "--eta must be above 0"),
        ("train train.csv --label left --model m.json --memory 100M", "512M"),
        ("train train.csv --label left --model m.json --objective binary:logistc", "binary:logistic"),
        ("train train.csv --label left --model m.json --early-stopping-rounds 3", "--valid"),
        ("train train.csv --label left --model train.csv", "also an input"),
        ("train train.csv --label left --valid a=test.csv --model test.csv", "also an input"),
        ("train train.csv --label left --model .", "not a regular file"),
        ("train train.csv --shards d1 --model m.json", "either"),
        ("train --model m.json", "either"),
        ("ingest --label left --shards d1 train.csv", "before the options"),
        ("ingest train.csv --label left", "--shards"),
        ("predict test.csv --model m.json --output - --json", "standard output"),
        ("info", "either"),
    ],
)
def test_bad_usage(cli, customers, line, cause):
    assert_refused(cli, line, 2, cause)


def test_an_unknown_label_gets_the_nearest_column(cli, customers):
    assert_refused(cli, "ingest train.csv --label lefft --shards d1 d2", 2, "'left'")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ingest absent.csv --label left --shards d1", "absent.csv"),
        ("ingest cut.parquet --label left --shards d1", "cut.parquet"),
        ("train train.csv cut.parquet --label left --model m.json", "cut.parquet"),
        ("train train.csv --label left --valid absent.csv --model m.json", "absent.csv"),
        ("train absent.csv --label left --model nowhere/m.json", "nowhere"),  # the model's place is checked first
        ("train --shards absent --model m.json", "absent"),
        ("predict test.csv --model absent.json --output scores.csv", "absent.json"),
        ("evaluate test.csv --model train.csv", "train.csv"),
    ],
)
def test_files_that_cannot_be_used(cli, customers, line, cause):
    Path("cut.parquet").write_bytes(customers.to_parquet()[:5000])
    assert_refused(cli, line, 1, cause)


def test_a_damaged_block_leaves_the_earlier_model(cli, trained):
    largest = max(Path().glob("d?/*"), key=lambda path: path.stat().st_size)
    content = bytearray(largest.read_bytes())
    content[len(content) // 2] ^= 1
    largest.write_bytes(content)
    assert_refused(cli, "train --shards d1 d2 --model model.json", 1, largest.name)


def test_a_bad_row_leaves_no_predictions(cli, trained):
    Path("bad.csv").write_text(Path("test.csv").read_text() + "1,plenty,pro,0.5,no\n")
    assert_refused(cli, "predict bad.csv --model model.json --output scores.csv", 1, "plenty")


@pytest.mark.parametrize(
    ("command", "options"),
    [("ingest", IngestOptions), ("train", TrainOptions), ("predict", WriteOptions), ("evaluate", EvaluateOptions)],
)
def test_help_lists_every_option(cli, monkeypatch, command, options):
    monkeypatch.setenv("COLUMNS", "200")
    expected = {flag(field.name) for field in dataclasses.fields(options)} | {"--quiet", "--json"}
    assert expected - {"--callbacks", "--client"} <= set(cli(f"{command} --help").out.split())


def test_help_imports_no_heavy_library():
    page, imports = start("train --help", "-X", "importtime").communicate()
    assert "--max-depth" in page
    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "cyclopts" in imported
    assert not imported & {"numba", "numpy", "pyarrow"}


def test_a_pipeline_from_standard_input_to_standard_output(customers, trained):
    out, err = start("predict - --model model.json --output - --quiet").communicate(Path("test.csv").read_text())
    assert err == ""
    expected = extboost.load("model.json").predict(customers)
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out))["probability_yes"], expected, rtol=1e-6)


def test_peak_memory_is_that_of_the_command_alone(cli, customers):
    held = np.ones(600 * 2**20, "u1")
    out, _ = start("train train.csv --label left --model m.json --rounds 2 --memory 512M --json").communicate()
    assert 50 * 2**20 < json.loads(out)["peak_memory_bytes"] < 512 * 2**20 < held.nbytes


@posix_only
@pytest.mark.parametrize("line", ["predict test.csv --model model.json --output - --quiet", "info --model model.json"])
def test_a_closed_pipe_is_quiet(trained, line):
    with start(line) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@posix_only
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_training_and_leaves_a_checkpoint(cli, customers, stop):
    before = files()
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job passes on "ignore"
    process = start("train train.csv --label left --valid test.csv --model m.json --rounds 100000")
    signal.signal(signal.SIGINT, inherited)
    with process:
        next(line for line in process.stderr if "logloss" in line and "rounds" in line)
        process.send_signal(stop)
        assert process.stderr.read().splitlines()[-1] == "Stopped."
        assert process.wait() == 128 + stop
    rounds = read_heading(Path("m.json.checkpoint")).rounds + 2
    line = f"train train.csv --label left --valid test.csv --rounds {rounds} --json --model"
    assert cli(f"{line} m.json --resume").report["rounds"] == 2
    assert cli(f"{line} whole.json").report["rounds"] == rounds
    assert Path("m.json").read_bytes() == Path("whole.json").read_bytes()
    Path("m.json").unlink()
    Path("whole.json").unlink()
    assert files() == before
