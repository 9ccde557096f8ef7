import json
import subprocess
import sys

import pytest

JOB = """
import json, sys
import numpy as np
import extboost
from extboost.cli.display import peak_resident_bytes

def batches():
    x = (np.arange(2**22) % 100).astype("f4")
    for _ in range(2**9):
        yield {"x": x, "y": np.zeros(2**22, "u1")}
    yield {"x": x + 100, "y": np.full(2**22, 7, "u1")}

store = extboost.ingest(batches, label="y", shards=sys.argv[1], memory="1G", compression="none")
model = extboost.train(store, objective="reg:squarederror", rounds=1, max_depth=1, eta=1, memory="1G")
predictions = model.predict({"x": np.array([99.0, 100.0])}).tolist()
last = int(store.contents.table.offset.max())
print(json.dumps([store.rows, last, sorted(model.trees[0].cover), predictions, peak_resident_bytes()]))
"""


@pytest.mark.large
def test_more_than_two_billion_rows_with_the_signal_in_the_last(scratch):
    printed = subprocess.run([sys.executable, "-c", JOB, scratch], stdout=subprocess.PIPE, check=True).stdout
    rows, last_offset, covers, predictions, peak = json.loads(printed)
    print(f"peak {peak / 2**20:.0f} MiB")
    assert rows == 2**31 + 2**22
    assert last_offset > 2**32
    assert covers == [2**22, 2**31, rows]
    assert predictions == pytest.approx([0, 7], abs=1e-4)
    assert peak <= 2**30
