import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import extboost


def test_the_same_rows_give_one_model_from_any_source(tmp_path):
    chance = np.random.default_rng(0)
    x, city = chance.normal(size=500), chance.choice(["Oslo", "Zürich", "NA", None], 500)
    day = np.datetime64("2024-01-01") + chance.integers(0, 90, 500)
    table = pa.table({"x": x, "city": city, "day": day, "y": x + (city == "Oslo") + (day > day[0])})
    pq.write_table(table, tmp_path / "all.parquet")
    pyarrow.csv.write_csv(table, tmp_path / "all.csv")
    (tmp_path / "parts").mkdir()
    for row in range(0, 500, 5):
        pyarrow.csv.write_csv(table.slice(row, 5), tmp_path / "parts" / f"{row}.csv")
    models = set()
    for data in (tmp_path / "all.parquet", tmp_path / "all.csv", tmp_path / "parts", iter(table.to_batches(1))):
        extboost.train(data, label="y", rounds=3).save(tmp_path / "model.json")
        models.add((tmp_path / "model.json").read_bytes())
    assert len(models) == 1
