"""Each worker's memory grows by no more than the budget. Add -s to see the figures."""

import psutil
import pytest

from bench.loopback import Loopback
from extboost.cli.display import peak_resident_bytes
from tests.large.test_memory import SHAPES, command

pytestmark = pytest.mark.large


@pytest.mark.parametrize("shape", ["tall", "wide", "deep", "unique texts"])
def test_workers_and_driver(scratch, shape):
    write, _, flags = SHAPES[shape]
    (scratch / "data").mkdir()
    write(scratch / "data")
    with Loopback(scratch) as cluster:
        for line in (
            "ingest data --label label --shards own",
            f"train --shards own --model m.json --rounds 2 {flags}",
            "evaluate data --model m.json",
            "predict data --model m.json --output scores.parquet",
        ):
            cluster.keep()
            client = cluster.keep(0, 1)
            idle = client.run(lambda: psutil.Process().memory_info().rss)
            command(scratch, f"{line} --scheduler {cluster.address}", "512M")
            growth = max(peak - idle[address] for address, peak in client.run(peak_resident_bytes).items())
            print(f"  a worker grew by {growth / 2**20:.0f} MiB")
            assert growth <= 2**29
