"""Time ingest from the formats that are costly to read, within --memory.

    python -m bench.readers csv row-group libsvm --rows 2000000

csv        dense and clicks as one CSV file each. The ratio is to pyarrow.csv.read_csv plus the Parquet ingest.
row-group  wide, with half as many rows, as one Parquet row group. The ratio is to the same rows in parts.
libsvm     one-hot data. The ratio is of the whole ingest to LightGBM's loading; the parsing is also timed alone.

extboost's times are those of whole command-line processes. A lower ratio is better.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

from bench import measure, workloads
from bench.measure import Figures
from bench.sparse import one_hot_file
from extboost.options.reading import Reading
from extboost.options.resources import MIB
from extboost.runtime.threads import thread_count
from extboost.sources.open import open_source


def read_with_pyarrow(path: Path) -> Figures:
    started = time.perf_counter()
    pyarrow.csv.read_csv(path)
    return {"seconds": time.perf_counter() - started}


def parse(path: Path) -> Figures:
    started = time.perf_counter()
    source = open_source(path, Reading())
    for _ in source.batches(source.infer(["label"]), memory=64 * MIB, threads=thread_count(None)):
        pass
    return {"seconds": time.perf_counter() - started}


def load_with_lightgbm(path: Path) -> Figures:
    import lightgbm as lgb

    started = time.perf_counter()
    lgb.Dataset(path, params={"verbose": -1}).construct()
    return {"seconds": time.perf_counter() - started}


def ingest(source: Path, scratch: Path, args: argparse.Namespace) -> Figures:
    label = [] if source.suffix == ".libsvm" else ["--label", "label"]
    report = measure.ingest(source, scratch / "store", *label, "--memory", args.memory)
    return {"seconds": report["wall_seconds"], "peak_bytes": report["peak_memory_bytes"]}


def beside(
    source: Path, baselines: dict[str, Callable[[], Figures]], scratch: Path, args: argparse.Namespace
) -> Figures:
    """The ingest of `source` against the sum of the baselines."""
    ours = partial(ingest, source, scratch, args)
    ours()  # compiles
    figures = measure.side_by_side({"ingest": ours, **baselines}, args.repeats)
    return {
        "file_bytes": source.stat().st_size,
        "ratio": measure.ratio(figures["ingest"]["seconds"], sum(figures[name]["seconds"] for name in baselines)),
        "steps": [{"step": name, **each} for name, each in figures.items()],
    }


def csv(scratch: Path, args: argparse.Namespace) -> Figures:
    report = {}
    for name in ("dense", "clicks"):
        folder, path = workloads.training_folder(args.data, name, args.rows), scratch / "rows.csv"
        parts = workloads.parts(folder)
        with pyarrow.csv.CSVWriter(path, pq.read_schema(parts[0])) as writer:
            for part in parts:
                writer.write(pq.read_table(part))
        baselines = {
            "pyarrow.csv.read_csv": partial(measure.in_fresh_process, read_with_pyarrow, path),
            "ingest of Parquet": partial(ingest, folder, scratch, args),
        }
        report[name] = beside(path, baselines, scratch, args)
    return report


def row_group(scratch: Path, args: argparse.Namespace) -> Figures:
    folder, path = workloads.training_folder(args.data, "wide", args.rows // 2), scratch / "one-row-group.parquet"
    pq.write_table(pq.read_table(folder), path, row_group_size=args.rows, use_dictionary=False)
    return beside(path, {"ingest of parts": partial(ingest, folder, scratch, args)}, scratch, args)


def libsvm(scratch: Path, args: argparse.Namespace) -> Figures:
    path = one_hot_file(args.data, args.rows)
    baselines = {"lightgbm.Dataset": partial(measure.in_fresh_process, load_with_lightgbm, path)}
    report = beside(path, baselines, scratch, args)
    return report | {"parsing_seconds": measure.in_fresh_process(parse, path)["seconds"]}


CASES = {"csv": csv, "row-group": row_group, "libsvm": libsvm}


def main() -> None:
    parser = measure.timing_parser(__doc__)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--memory", default="512M")
    args = parser.parse_args()
    with measure.scratch_folder(args) as scratch:
        report = {name: CASES[name](scratch, args) for name in args.cases}
    measure.show(report, args)


if __name__ == "__main__":
    main()
