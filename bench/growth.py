"""How time and memory grow at ten times the rows, columns, classes, files and rounds.

    python -m bench.growth

Each step is a whole command at the default budget. Its time and peak are counted above those of the same command on a
hundred rows, which are start-up. A figure of 10 is linear growth, and with more files the rows stay the same.
"""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench import measure
from bench.measure import Figures


@dataclass(frozen=True)
class Size:
    rows: int = 200_000
    columns: int = 20
    classes: int = 0
    files: int = 1
    rounds: int = 20


SMALLER = {
    "rows": Size(rows=1_500_000, rounds=10),
    "columns": Size(columns=100, rounds=10),
    "classes": Size(classes=10, rounds=5),
    "files": Size(rows=1_000_000, files=200),
    "rounds": Size(rounds=150),
}


def steps(size: Size, scratch: Path, repeats: int) -> dict[str, Figures]:
    data, model, store = scratch / "data", scratch / "model.json", scratch / "store"
    shutil.rmtree(data, ignore_errors=True)
    data.mkdir()
    for number in range(size.files):
        x = np.random.default_rng(number).standard_normal((size.columns, size.rows // size.files), "f4")
        signal = x[0] * x[1] + x[2:12].sum(axis=0)
        label = (np.abs(signal) * size.classes / 4).astype("i4") % size.classes if size.classes else signal
        pq.write_table(
            pa.table([label, *x], ["y", *map(str, range(len(x)))]), data / f"{number}.parquet", use_dictionary=False
        )
    objective = ["--objective", "multi:softprob" if size.classes else "reg:squarederror", "--rounds", size.rounds]
    commands = {
        "ingest": lambda: measure.ingest(data, store, "--label", "y"),
        "train": lambda: measure.extboost("train", *measure.shards(store), "--model", model, *objective),
        "predict": lambda: measure.extboost("predict", data, "--model", model, "--output", scratch / "scores.parquet"),
    }
    costs = {name: lambda run=run: _costs(run()) for name, run in commands.items()}
    return measure.side_by_side(costs, repeats)


def _costs(report: Figures) -> Figures:
    return {"seconds": report["wall_seconds"], "peak_bytes": report["peak_memory_bytes"]}


def main() -> None:
    parser = measure.timing_parser(__doc__)
    args = parser.parse_args()
    rows = []
    with measure.scratch_folder(args) as scratch:
        for classes in (0, 3):
            steps(Size(classes=classes), scratch, 1)  # compiles
        idle = steps(Size(rows=100, rounds=1), scratch, 3)
        for name, size in SMALLER.items():
            small = steps(size, scratch, args.repeats)
            large = steps(replace(size, **{name: 10 * getattr(size, name)}), scratch, args.repeats)
            for step, base in idle.items():
                growth = {key: (large[step][key] - base[key]) / max(small[step][key] - base[key], 1e-3) for key in base}
                figures = {
                    f"{when}_{key}": each[step][key] for key in base for when, each in (("from", small), ("to", large))
                }
                factors = {"time_factor": round(growth["seconds"], 1), "memory_factor": round(growth["peak_bytes"], 1)}
                rows.append({"ten_times_the": name, "step": step} | figures | factors)
    measure.show({"growth": rows}, args)


if __name__ == "__main__":
    main()
