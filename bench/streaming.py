"""Training on a store larger than its budget, beside XGBoost's external memory.

    python -m bench.streaming peers sampling
    python -m bench.streaming larger --rounds 5

peers     all rows, for the same rounds.
sampling  gradient-based sampling, for as many rounds as it takes to reach XGBoost's hold-out loss.
larger    the time a row takes when the store holds the rows --copies times.

Times are of training alone, and extboost's of its whole process. To keep the page cache from hiding the disk, run it
while another process holds most of the memory.
"""

import argparse
import functools
import sys
from collections.abc import Callable
from pathlib import Path

from bench import measure, peers, workloads
from bench.measure import Figures
from extboost.runtime.threads import thread_count

PEER = "xgboost-extmem"
REPORTED = ("rounds", "passes", "bytes_read", "waiting_seconds", "resident_share")


class Bench:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch
        self.training = workloads.training_folder(args.data, "dense", args.rows)
        self.hold_out = workloads.hold_out_folder(args.data, "dense")
        self.settings = peers.Settings(args.rounds, 8, 0.3, thread_count(None))
        self.store = self.ingest("store", 1)
        self.train(self.store, 2)  # compiles
        self._peer_loss = 0.0

    def ingest(self, name: str, copies: int) -> Path:
        store, flags = self.scratch / name, ["--label", "label", "--memory", self.args.memory]
        measure.ingest(self.training, store, *flags)
        for _ in range(copies - 1):
            measure.extboost("ingest", self.training, *measure.shards(store), "--append", *flags)
        return store

    def run(self, store: Path, rounds: int, *flags: object) -> Figures:
        shape = ["--rounds", rounds, "--max-depth", self.settings.depth, "--eta", self.settings.eta]
        files = [*measure.shards(store), "--model", self.scratch / "model.json"]
        return measure.extboost("train", *files, *shape, "--memory", self.args.memory, *flags)

    def train(self, store: Path, rounds: int, *flags: object) -> Figures:
        report = self.run(store, rounds, *flags)
        scores = measure.extboost("evaluate", self.hold_out, "--model", self.scratch / "model.json")
        return {
            "train_seconds": report["wall_seconds"],
            "peak_bytes": report["peak_memory_bytes"],
            "loss": scores["metrics"]["logloss"],
            "row_round_nanoseconds": 1e9 * report["wall_seconds"] / report["rows"] / rounds,
        } | {key: report[key] for key in REPORTED}

    def peer(self) -> Figures:
        figures = measure.in_fresh_process(peers.run, PEER, self.training, self.hold_out, self.settings, self.scratch)
        self._peer_loss = figures["loss"]
        return {key: figures[key] for key in ("train_seconds", "peak_bytes", "loss")}

    def sampled(self) -> Figures:
        return self.train(self.store, self._sampled_rounds, *self._sampling)

    @property
    def _sampling(self) -> list[object]:
        return ["--sampling-method", "gradient_based", "--subsample", self.args.subsample]

    @functools.cached_property
    def _sampled_rounds(self) -> int:
        """Found in a run of its own, after the peer's first."""
        report = self.run(self.store, 2 * self.args.rounds, *self._sampling, "--valid", self.hold_out)
        for number, loss in enumerate(report["history"]["valid"]["logloss"], 1):
            if loss <= self._peer_loss:
                return number
        sys.exit("Twice the rounds on a sample did not reach the peer's loss.")


def main() -> None:
    parser = measure.timing_parser(__doc__)
    parser.set_defaults(repeats=3)
    parser.add_argument("names", nargs="+", choices=("peers", "sampling", "larger"))
    parser.add_argument("--rows", type=int, default=40_000_000)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--memory", default="512M")
    parser.add_argument("--subsample", type=float, default=0.05)
    parser.add_argument("--copies", type=int, default=5)
    args = parser.parse_args()
    with measure.scratch_folder(args) as scratch:
        bench = Bench(args, scratch)
        contenders: dict[str, Callable[[], Figures]] = {PEER: bench.peer} if {*args.names} - {"larger"} else {}
        contenders["extboost"] = functools.partial(bench.train, bench.store, args.rounds)
        if "sampling" in args.names:
            contenders["extboost, sampled"] = bench.sampled
        if "larger" in args.names:
            larger = bench.ingest("larger", args.copies)
            contenders[f"extboost, {args.copies} copies"] = functools.partial(bench.train, larger, args.rounds)
        figures = measure.side_by_side(contenders, args.repeats)
    for name, each in figures.items():
        if PEER in figures and "copies" not in name:
            each["ratio"] = measure.ratio(figures[PEER]["train_seconds"], each["train_seconds"])
    measure.show(figures, args)


if __name__ == "__main__":
    main()
