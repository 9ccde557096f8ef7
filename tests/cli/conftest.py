import json
import shlex
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from extboost.cli.main import run


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def report(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command line in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return lambda line: Outcome(run(shlex.split(line)), *capfd.readouterr())


@pytest.fixture
def customers(tmp_path):
    """Writes train.csv and test.csv, in which only `spend` and `plan` bear on `left`. Returns the test rows."""
    random = np.random.default_rng(0)
    rows = 4000
    frame = pd.DataFrame(
        {
            "id": np.arange(rows),
            "spend": random.normal(size=rows).round(3),
            "plan": random.choice(["basic", "plus", "pro"], rows),
            "noise": random.random(rows).round(3),
        }
    )
    odds = 3 * frame["spend"] + 2 * (frame["plan"] == "plus")
    frame["left"] = np.where(random.logistic(size=rows) < odds, "yes", "no")
    frame[:3000].to_csv(tmp_path / "train.csv", index=False)
    frame[3000:].to_csv(tmp_path / "test.csv", index=False)
    return frame[3000:].reset_index(drop=True)


@pytest.fixture
def trained(cli, customers):
    """Leaves a store in d1 and d2, and model.json. Returns the report of the training."""
    assert cli("ingest train.csv --label left --drop id --shards d1/ d2/ --json").report["rows"] == 3000
    return cli("train --shards d1/ d2/ --model model.json --rounds 10 --max-depth 3 --json").report
