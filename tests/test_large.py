import numpy as np
import pytest

import extboost

BATCH = 2**22


@pytest.mark.large
def test_more_than_two_billion_rows_with_the_signal_in_the_last(tmp_path):
    def batches():
        x = (np.arange(BATCH) % 100).astype("f4")
        for _ in range(2**31 // BATCH):
            yield {"x": x, "y": np.zeros(BATCH, "u1")}
        yield {"x": x + 100, "y": np.full(BATCH, 7, "u1")}

    store = extboost.ingest(batches, label="y", shards=tmp_path / "store", memory="1G", compression="none")
    assert store.rows == 2**31 + BATCH
    assert store.contents.table.offset.max() > 2**32
    model = extboost.train(store, objective="reg:squarederror", rounds=1, max_depth=1, eta=1, memory="1G")
    assert sorted(model.trees[0].cover) == [BATCH, 2**31, 2**31 + BATCH]
    assert model.predict({"x": np.array([99.0, 100.0])}) == pytest.approx([0, 7], abs=1e-4)
