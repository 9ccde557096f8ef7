"""Whole jobs of many shapes, from a Parquet file to a model, through the command line and Python, beside XGBoost.

    python -m bench.jobs --repeats 3

Each time includes reading and binning, and the command line's also its start-up. A ratio is XGBoost's time over
extboost's, so above 1 means that extboost is faster.
"""

import argparse
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost as xgb

import extboost
from bench import accuracy, measure, workloads
from bench.measure import Figures
from extboost.options.base import flag


@dataclass(frozen=True)
class Job:
    data: str  # a workload, or one of the public sets
    rows: int = 0
    depth: int = 6
    rounds: int = 100
    classes: int = 0
    validates: bool = False


JOBS = {
    "depth 2": Job("dense", 2_000_000, depth=2),
    "depth 4, wide": Job("wide", 100_000, depth=4),
    "depth 12": Job("dense", 1_000_000, depth=12, rounds=30),
    "depth 12, small": Job("dense", 20_000, depth=12),
    "7 classes": Job("dense", 1_000_000, rounds=15, classes=7),
    "7 classes, small": Job("dense", 20_000, classes=7),
    "1,000 rounds": Job("dense", 200_000, rounds=1000),
    "1,000 rounds, small": Job("dense", 10_000, rounds=1000),
    "validation": Job("dense", 2_000_000, rounds=50, validates=True),
    "validation, small": Job("dense", 20_000, validates=True),
    "covertype": Job("covertype", validates=True),
    "flights": Job("flights", validates=True),
    "adult": Job("adult", validates=True),
    "california-housing": Job("california-housing", validates=True),
}


def frame_of(job: Job, real: Path) -> tuple[pd.DataFrame, str]:
    """The rows with a column `label`, and the objective."""
    if data_set := accuracy.DATA_SETS.get(job.data):
        features, label = accuracy.load(data_set, real)
        return features.assign(label=label).sample(frac=1, random_state=0), data_set.objective
    random = np.random.default_rng(3)
    frame = workloads.WORKLOADS[job.data](random, job.rows).to_pandas()
    if job.classes:
        scores = frame.iloc[:, 1 : 1 + job.classes].to_numpy() + random.gumbel(size=(job.rows, job.classes))
        return frame.assign(label=scores.argmax(axis=1)), "multi:softprob"
    return frame, "reg:squarederror" if job.data == "wide" else "binary:logistic"


def through_cli(source: Path, options: dict[str, Any]) -> Figures:
    flags = [word for name, value in options.items() for word in (flag(name), value)]
    return {
        "seconds": measure.extboost("train", source, "--model", source.with_suffix(".json"), *flags)["wall_seconds"]
    }


def through_python(source: Path, options: dict[str, Any]) -> Figures:
    started = time.perf_counter()
    extboost.train(source, **options)
    return {"seconds": time.perf_counter() - started}


def through_xgboost(source: Path, options: dict[str, Any]) -> Figures:
    def matrix(path: Path, reference: xgb.DMatrix | None = None) -> xgb.DMatrix:
        frame = pd.read_parquet(path)
        return xgb.QuantileDMatrix(frame.drop(columns="label"), frame["label"], ref=reference, enable_categorical=True)

    started = time.perf_counter()
    rows, params = matrix(source), {name: options[name] for name in ("objective", "max_depth")}
    if options["objective"] == "multi:softprob":
        params["num_class"] = int(rows.get_label().max()) + 1
    watched = [(matrix(options["valid"], rows), "valid")] if "valid" in options else []
    xgb.train(params, rows, options["rounds"], evals=watched, verbose_eval=False)
    return {"seconds": time.perf_counter() - started}


def compare(name: str, args: argparse.Namespace, scratch: Path) -> Figures:
    job, source = JOBS[name], scratch / "rows.parquet"
    frame, objective = frame_of(job, args.real)
    options = {"label": "label", "objective": objective, "max_depth": job.depth, "rounds": job.rounds}
    if job.validates:
        options["valid"] = scratch / "valid.parquet"
        frame[: len(frame) // 5].to_parquet(options["valid"], index=False)
        frame = frame[len(frame) // 5 :]
    frame.to_parquet(source, index=False)
    through_python(source, options | {"rounds": 2})  # compiles
    ways = {"cli": through_cli, "python": through_python, "xgboost": through_xgboost}
    runs = measure.side_by_side({way: partial(run, source, options) for way, run in ways.items()}, args.repeats)
    ratios = {
        f"{way}_ratio": measure.ratio(runs["xgboost"]["seconds"], runs[way]["seconds"]) for way in ("cli", "python")
    }
    return {
        "job": name,
        "rows": len(frame),
        **{f"{way}_seconds": run["seconds"] for way, run in runs.items()},
        **ratios,
    }


def main() -> None:
    parser = measure.timing_parser(__doc__)
    parser.add_argument("names", nargs="*", choices=JOBS, help="default: all")
    parser.add_argument("--real", type=Path, default=Path("../shared/data"), help="the folder of public data sets")
    args = parser.parse_args()
    names = args.names or list(JOBS)
    if not args.real.is_dir():
        print(f"Leaving out real data: {args.real} is absent. See --real.", file=sys.stderr)
        names = [name for name in names if JOBS[name].data in workloads.WORKLOADS]
    with measure.scratch_folder(args) as scratch:
        measure.show({"jobs": [compare(name, args, scratch) for name in names]}, args)


if __name__ == "__main__":
    main()
