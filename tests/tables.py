"""Seeded tables that between them reach every form a column can be stored in."""

import numpy as np
import pyarrow as pa


def few_valued(rows, seed=0, columns=8):
    """A matrix whose columns have 2 to 250 distinct values, with gaps, and a smooth signal over it."""
    rng = np.random.default_rng(seed)
    counts = np.resize([250, 2, 40, 3, 120, 5, 200, 17], columns)
    x = (rng.random((rows, columns)) * counts).astype(int) / counts
    signal = np.sin(6 * x[:, 0]) + x[:, 1] * x[:, 2] * 3 - x[:, 3] + (x[:, 4] > 0.6) * x[:, 6] + x[:, 7] / 2
    x[:, -1] = np.where(rng.random(rows) < 0.99, 0, x[:, -1] + 1)  # rare enough to be stored sparse
    signal += x[:, -1]
    gaps = rng.random(x.shape) < np.resize([0.1, 0, 0.3, 0.05, 0, 0, 0, 0], columns)
    return np.where(gaps, np.nan, x).astype("f4"), signal + gaps[:, 2] - 1


def mixed(rows, seed=0, classes=0):
    """Continuous, few-valued, sparse, constant and text columns, a weight and a label `y`."""
    rng = np.random.default_rng([seed, 1])
    x, signal = few_valued(rows, seed)
    city, smooth = (600 ** rng.random(rows)).astype(int), rng.normal(size=rows)
    signal = signal + np.sin(city * 1.7) + smooth / 2 + rng.normal(size=rows) / 2
    colour, rare = rng.integers(0, 3, rows), rng.random(rows) < 0.004
    signal += colour / 2 + 3 * rare
    columns = {f"x{j}": x[:, j] for j in range(x.shape[1])} | {
        "smooth": smooth,
        "constant": np.ones(rows),
        "city": pa.array(np.char.add("c", city.astype(str)), mask=rng.random(rows) < 0.05),
        "colour": np.array(["red", "green", "blue"])[colour],
        "flag": np.where(rare, "odd", "usual"),
        "w": rng.uniform(0.5, 2, rows),
    }
    label = np.digitize(signal, np.linspace(-1, 2, classes + 1)[1:-1]) if classes else signal
    return pa.table(columns | {"y": label})
