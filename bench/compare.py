"""Time extboost and its peers side by side on generated workloads, each in a fresh process.

    python -m bench.compare dense clicks wide --repeats 3
    python -m bench.compare dense --rows 40000000 --memory 512M --peers xgboost-extmem

extboost's times are those of whole command-line processes, with kernels already compiled. A peer's leave out its
start-up, and its prediction time leaves out reading and writing. A ratio is the peer's time over extboost's.
"""

import argparse
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from bench import measure, peers, workloads
from bench.measure import Figures
from extboost.runtime.threads import thread_count


def run_extboost(
    training: Path, hold_out: Path, settings: peers.Settings, scratch: Path, args: argparse.Namespace
) -> Figures:
    store, model, scores = scratch / "store", scratch / "model.json", scratch / "scores.parquet"
    memory, threads = _memory(args.memory), ["--threads", settings.threads]
    ingest_flags = ["--label", "label", *_memory(args.ingest_memory or args.memory), *threads, *args.ingest_flags]
    train_flags = [*measure.shards(store), *settings.extboost_flags(), *memory, *args.train_flags]
    steps = {
        "prepare": measure.ingest(training, store, *ingest_flags),
        "train": measure.extboost("train", "--model", model, *train_flags),
        "predict": measure.extboost("predict", hold_out, "--model", model, "--output", scores, *memory, *threads),
    }
    predictions = pq.read_table(scores)
    binary = "probability_1" in predictions.column_names
    truth = pq.read_table(hold_out, columns=["label"])["label"].to_numpy()
    return {
        **{f"{step}_seconds": report["wall_seconds"] for step, report in steps.items()},
        **{f"{step}_peak_bytes": report["peak_memory_bytes"] for step, report in steps.items()},
        "peak_bytes": max(report["peak_memory_bytes"] for report in steps.values()),
        "boosting_seconds": steps["train"]["seconds"],
        "loss": measure.loss(
            truth, predictions["probability_1" if binary else "prediction"].to_numpy(), classes=binary
        ),
    }


def _memory(size: str | None) -> list[str]:
    return ["--memory", size] if size else []


def compare(name: str, args: argparse.Namespace) -> Figures:
    training = workloads.training_folder(args.data, name, args.rows)
    hold_out = workloads.hold_out_folder(args.data, name)
    settings = peers.Settings(args.rounds, args.depth, args.eta, thread_count(args.threads))
    with measure.scratch_folder(args) as scratch:
        run_extboost(workloads.parts(training)[0], hold_out, replace(settings, rounds=2), scratch, args)  # compiles
        job = (training, hold_out, settings, scratch)
        contenders = {"extboost": partial(run_extboost, *job, args)}
        contenders |= {peer: partial(measure.in_fresh_process, peers.run, peer, *job) for peer in args.peers}
        figures = measure.side_by_side(contenders, args.repeats)
    ours = figures["extboost"]
    return {
        "rows": workloads.row_count(training),
        "results": [_beside(library, theirs, ours) for library, theirs in figures.items()],
        "extboost": {key: value for key, value in ours.items() if key.endswith(("_peak_bytes", "boosting_seconds"))},
    }


def _beside(library: str, theirs: Figures, ours: Figures) -> Figures:
    return {
        "library": library,
        "prepare_seconds": theirs["prepare_seconds"],
        "prepare_ratio": measure.ratio(theirs["prepare_seconds"], ours["prepare_seconds"]),
        "train_seconds": theirs["train_seconds"],
        "train_ratio": measure.ratio(theirs["train_seconds"], ours["train_seconds"]),
        **{key: theirs[key] for key in ("predict_seconds", "peak_bytes", "loss")},
    }


def main() -> None:
    parser = measure.timing_parser(__doc__)
    parser.add_argument("workloads", nargs="+", choices=workloads.WORKLOADS)
    parser.add_argument("--rows", type=int, help="default: what --data holds, or else 10M dense, 5M clicks, 1M wide")
    parser.add_argument("--peers", nargs="*", choices=peers.PEERS, default=list(peers.PEERS), help="default: all")
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--depth", type=int, default=8)
    parser.add_argument("--eta", type=float, default=0.3)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--memory", help="extboost's budget in every step")
    parser.add_argument("--ingest-memory", help="another budget for ingest")
    for step in ("ingest", "train"):
        hint = f'more flags for extboost {step}, as --{step}-flags="--name value"'
        parser.add_argument(f"--{step}-flags", type=shlex.split, default=[], help=hint)
    args = parser.parse_args()
    measure.show({name: compare(name, args) for name in args.workloads}, args)


if __name__ == "__main__":
    main()
