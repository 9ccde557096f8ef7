"""Seeded synthetic workloads, written to Parquet a chunk at a time.

dense   28 float32 features, binary label; the shape of the Higgs data set.
clicks  13 skewed counts with gaps and 26 string categories of 4 to 1M values; the shape of Criteo's logs.
wide    400 float32 features (a third mostly missing, a third small integers), real label.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

CHUNK_ROWS = 250_000
POPULATION_SEED = 2016  # fixes the label function, so that every seed samples the same population


def _signal(x: np.ndarray) -> np.ndarray:
    """A smooth function of the columns with interactions that trees learn slowly."""
    rng = np.random.default_rng(POPULATION_SEED)
    first = (rng.normal(size=(x.shape[1], 32)) * (rng.random((x.shape[1], 32)) < 4 / x.shape[1])).astype("f4")
    return np.tanh(x @ first + rng.normal(size=32).astype("f4")) @ rng.normal(size=32).astype("f4") / 2


def _coin(rng: np.random.Generator, margin: np.ndarray) -> np.ndarray:
    return (rng.random(len(margin)) < 1 / (1 + np.exp(-margin))).astype("i1")


def dense(rng: np.random.Generator, rows: int) -> pa.Table:
    x = rng.standard_normal((rows, 28), dtype="f4")
    label = _coin(rng, _signal(x))
    x[:, 10:24] = np.exp(x[:, 10:24] / 2)
    x[:, 24:] = np.digitize(x[:, 24:], [0.0, 0.7])
    return pa.table({"label": label} | {f"f{j}": x[:, j] for j in range(28)})


def clicks(rng: np.random.Generator, rows: int) -> pa.Table:
    x = rng.standard_normal((rows, 13), dtype="f4")
    margin = _signal(x) / 2 - 1.5
    columns = {}
    for j in range(13):
        count = np.floor(np.exp(x[:, j] * (0.5 + j / 6))).astype("i8")
        columns[f"i{j}"] = pa.array(count, mask=rng.random(rows) < j % 5 * 0.18)
    for j, cardinality in enumerate(np.geomspace(4, 1_000_000, 26).astype(int)):
        code = np.floor(float(cardinality) ** rng.random(rows)).astype("i8")
        margin += np.sin(code * (1.0 + j) ** 1.5) * (0.4 if j % 2 else 0.1)
        columns[f"c{j}"] = pc.cast(pa.array(code * 2654435761 % 2**32), pa.string())
        columns[f"c{j}"] = pc.binary_join_element_wise("k", columns[f"c{j}"], "")
    return pa.table({"label": _coin(rng, margin)} | columns)


def wide(rng: np.random.Generator, rows: int) -> pa.Table:
    x = rng.standard_normal((rows, 400), dtype="f4")
    label = _signal(x) + rng.standard_normal(rows, dtype="f4") / 2
    x[:, 1::3] = np.round(x[:, 1::3] * 2)
    x[:, 2::3][rng.random((rows, 133)) < 0.9] = np.nan
    return pa.table({"label": label} | {f"f{j}": x[:, j] for j in range(400)})


WORKLOADS: dict[str, Callable[[np.random.Generator, int], pa.Table]] = {
    "dense": dense,
    "clicks": clicks,
    "wide": wide,
}
USUAL_ROWS = {"dense": 10_000_000, "clicks": 5_000_000, "wide": 1_000_000}
HOLD_OUT_ROWS = 250_000


def parts(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.parquet"))


def row_count(folder: Path) -> int:
    return sum(pq.read_metadata(part).num_rows for part in parts(folder))


def training_folder(data: Path, name: str, rows: int | None) -> Path:
    """`data/dense`, made if absent. If that holds another number of rows, `data/dense40` (millions) or the like."""
    folder = data / name
    if rows and folder.exists() and row_count(folder) != rows:
        folder = data / (f"{name}-{rows}" if rows % 10**6 else f"{name}{rows // 10**6}")
    return _made(folder, name, rows or USUAL_ROWS[name], seed=0)


def hold_out_folder(data: Path, name: str) -> Path:
    return _made(data / f"{name}-test", name, HOLD_OUT_ROWS, seed=1)


def _made(folder: Path, name: str, rows: int, seed: int) -> Path:
    if folder.exists():
        return folder
    draft = folder.with_suffix(".partial")  # so that an interrupted run leaves nothing that looks whole
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    for part, start in enumerate(range(0, rows, CHUNK_ROWS)):
        table = WORKLOADS[name](np.random.default_rng([seed, part]), min(CHUNK_ROWS, rows - start))
        strings = [field.name for field in table.schema if field.type == pa.string()]
        pq.write_table(table, draft / f"part-{part:05}.parquet", use_dictionary=strings)
    return draft.rename(folder)
