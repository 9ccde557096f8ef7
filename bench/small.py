"""Time start-up, and training on small data.

    python -m bench.small

commands    Whole processes: --help, and `train` on a file of 10,000 rows, first with an empty kernel cache.
in_process  `extboost.train` beside XGBoost on NumPy arrays, binning included. A ratio above 1 means extboost is faster.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import xgboost as xgb

import extboost
from bench import measure, workloads
from bench.measure import Figures
from bench.peers import Settings
from extboost.runtime.threads import thread_count

COMMAND_ROWS = 10_000


def command(scratch: Path, *arguments: object, cold: bool = False) -> Figures:
    """A cold command has an empty kernel cache; the others share one."""
    cache = tempfile.mkdtemp(dir=scratch) if cold else scratch / "kernels"
    # An installed package has its bytecode, so the source is not to be compiled again in every run.
    settings = {"NUMBA_CACHE_DIR": cache, "PYTHONPYCACHEPREFIX": scratch / "bytecode", "PYTHONDONTWRITEBYTECODE": ""}
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    words = [sys.executable, "-m", "extboost", *map(str, arguments)]
    started = time.perf_counter()
    finished = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    if finished.returncode:
        sys.exit(finished.stderr)
    return {"seconds": seconds, "compile_notices": finished.stderr.count("Compiling")}


def commands(args: argparse.Namespace, scratch: Path) -> list[Figures]:
    pq.write_table(workloads.dense(np.random.default_rng(0), COMMAND_ROWS), scratch / "rows.parquet")
    train = ["train", scratch / "rows.parquet", "--label", "label", "--model", scratch / "model.json"]
    command(scratch, "--help")
    command(scratch, *train)  # fills both caches
    contenders = {
        "--help": partial(command, scratch, "--help"),
        "train, first ever": partial(command, scratch, *train, cold=True),
        "train": partial(command, scratch, *train),
    }
    return [{"command": name, **each} for name, each in measure.side_by_side(contenders, args.repeats).items()]


def train_extboost(x: np.ndarray, y: np.ndarray, settings: Settings) -> Figures:
    started = time.perf_counter()
    extboost.train((x, y), rounds=settings.rounds, max_depth=settings.depth, eta=settings.eta, threads=settings.threads)
    return {"seconds": time.perf_counter() - started}


def train_xgboost(x: np.ndarray, y: np.ndarray, settings: Settings) -> Figures:
    started = time.perf_counter()
    xgb.train(settings.xgboost("binary:logistic"), xgb.QuantileDMatrix(x, y, nthread=settings.threads), settings.rounds)
    return {"seconds": time.perf_counter() - started}


def in_process(rows: int, settings: Settings, repeats: int) -> Figures:
    table = workloads.dense(np.random.default_rng(0), rows)
    x, y = np.column_stack(table.columns[1:]), table["label"].to_numpy()
    trainers = {"extboost": train_extboost, "xgboost": train_xgboost}
    for trainer in trainers.values():
        trainer(x, y, replace(settings, rounds=2))  # imports, and loads kernels
    figures = measure.side_by_side({name: partial(each, x, y, settings) for name, each in trainers.items()}, repeats)
    ours, theirs = figures["extboost"]["seconds"], figures["xgboost"]["seconds"]
    return {"rows": rows, "extboost_seconds": ours, "xgboost_seconds": theirs, "ratio": measure.ratio(theirs, ours)}


def main() -> None:
    parser = measure.timing_parser(__doc__)
    parser.set_defaults(repeats=3)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 30_000, 100_000, 300_000], help="in process")
    parser.add_argument("--rounds", type=int, default=100, help="in process")
    parser.add_argument("--depth", type=int, default=6, help="in process")
    parser.add_argument("--threads", type=int, default=thread_count(None), help="in process")
    args = parser.parse_args()
    settings = Settings(args.rounds, args.depth, eta=0.3, threads=args.threads)
    with measure.scratch_folder(args) as scratch:
        report = {"commands": commands(args, scratch)}
    report["in_process"] = [in_process(rows, settings, args.repeats) for rows in args.rows]
    measure.show(report, args)


if __name__ == "__main__":
    main()
