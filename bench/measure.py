"""What the benchmarks share: fresh processes, medians, and the printing of results."""

import argparse
import json
import multiprocessing
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from extboost.cli.display import Display

Figures = dict[str, Any]


def parser(description: str | None) -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    shared.add_argument("--json", action="store_true", help="print JSON instead of tables")
    return shared


def timing_parser(description: str | None) -> argparse.ArgumentParser:
    shared = parser(description)
    shared.add_argument("--data", type=Path, default=Path("bench/data"), help="where generated data is kept")
    shared.add_argument("--scratch", type=Path, help="where stores and caches go (default: the --data folder)")
    shared.add_argument("--repeats", type=int, default=1, help="runs of each contender; the median time is shown")
    return shared


@contextmanager
def scratch_folder(args: argparse.Namespace) -> Iterator[Path]:
    parent = args.scratch or args.data
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=parent) as folder:
        yield Path(folder)


def extboost(*arguments: object) -> Figures:
    """The report of one command, with the wall time of its whole process, start-up included."""
    command = [sys.executable, "-m", "extboost", *map(str, arguments), "--quiet", "--json"]
    started = time.perf_counter()
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    wall_seconds = time.perf_counter() - started
    if finished.returncode:
        sys.exit(f"Failed with status {finished.returncode}: {' '.join(command)}")
    return json.loads(finished.stdout) | {"wall_seconds": wall_seconds}


def ingest(source: Path, store: Path, *flags: object) -> Figures:
    """Ingest into two new folders under `store`."""
    shutil.rmtree(store, ignore_errors=True)
    return extboost("ingest", source, *shards(store), *flags)


def shards(store: Path) -> list[object]:
    return ["--shards", store / "1", store / "2"]


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def side_by_side(contenders: dict[str, Callable[[], Figures]], repeats: int) -> dict[str, Figures]:
    """Each one's median figures and highest memory. They take turns, so a slow spell of the machine hits them all."""
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, contender in contenders.items():
            runs[name].append(contender())
            print(name, json.dumps(runs[name][-1]), file=sys.stderr, flush=True)
    return {
        name: {key: (max if "bytes" in key else statistics.median)([run[key] for run in each]) for key in each[0]}
        for name, each in runs.items()
    }


def log_loss(probability_of_truth: np.ndarray) -> float:
    return float(-np.mean(np.log(probability_of_truth.astype("f8").clip(1e-15))))


def loss(truth: np.ndarray, prediction: np.ndarray, *, classes: bool) -> float:
    """Log loss for classes numbered from 0, otherwise RMSE."""
    if not classes:
        return float(np.sqrt(np.mean((truth.astype("f8") - prediction) ** 2)))
    if prediction.ndim == 1:
        return log_loss(np.where(truth == 1, prediction, 1 - prediction))
    return log_loss(prediction[np.arange(len(truth)), truth])


def ratio(numerator: float, denominator: float) -> float:
    return round(numerator / denominator, 2)


def show(report: Figures, args: argparse.Namespace) -> None:
    Display(json=args.json).answer(report)
