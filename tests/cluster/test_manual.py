"""The examples on the page about clusters, with this machine's paths and address."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd

from tests.cli.test_examples import examples


def test_they_run(cluster, tmp_path, monkeypatch):
    def adapted(language):
        text = examples("cluster.md", language).replace("tcp://10.0.0.1:8786", cluster.address)
        return re.sub(r"/(disk\d)", r"\1", text)

    cluster.keep(0, 1)
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=(4, 3000))
    for number, name in enumerate(("clicks/a", "clicks/b", "test/a", "test/b")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pd.DataFrame({"x": x[number], "clicked": x[number] > 0}).to_parquet(f"{name}.parquet")
    for line in adapted("sh").splitlines():
        subprocess.run([sys.executable, "-m", *line.split()], check=True)
    names = {}
    exec(adapted("python"), names)
    assert names["same_store"].rows == 6000
    for guesses in (names["probabilities"] > 0.5, pd.read_parquet("scores.parquet")["prediction"]):
        assert np.mean(guesses == (x[2:].ravel() > 0)) > 0.99
