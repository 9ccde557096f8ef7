"""Kill commands, damage their files and fail their disks, at seeded places. Linux and macOS only.

    tools/run faults [--seed N]

Each trial must end in the right result or in a clear error, with earlier data intact, and a rerun must then give the
right result and leave no stray file. Blocks are made small and nothing stays in memory, so that a little data reaches
every kind of file.
"""

import argparse
import dataclasses
import multiprocessing
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from unittest import mock

import pyarrow.csv
import pyarrow.parquet as pq

import extboost
from extboost.boosting import allotment, scans
from extboost.cli.main import run
from extboost.ingestion import survey
from tests import tables
from tools import injection
from tools.injection import READS, WRITES, Outcome, run_in_child

TRAIN = (
    "train --shards d1 d2 --model model.json --valid valid.parquet --rounds 12 --max-depth 3 --eta 1.9 "
    "--early-stopping-rounds 2 --colsample-bytree 0.8 --subsample 0.5 --checkpoint-seconds 0 --resume"
)
JOBS = {
    "ingest": "ingest more.csv --label y --shards new1 new2",
    "overwrite": "ingest more.csv --label y --shards d1 d2 --overwrite",
    "append": "ingest more.csv --shards d1 d2 --append",
    "train": TRAIN,
    "train sampled": f"{TRAIN} --sampling-method gradient_based",
    "predict": "predict valid.parquet --model model.json --output scores.csv",
}
# The job that reads each kind of file.
DAMAGED = {"d?/*.pages": "train", "d?/*.manifest": "train", "*.checkpoint": "train sampled", "model.json": "predict"}


class Wrong(Exception):
    pass


def expect(holds: object, fault: str, outcome: Outcome | None = None) -> None:
    if not holds:
        raise Wrong(f"{fault}: {outcome}")


def state_of(folder: Path) -> dict[str, object]:
    """All that a user would keep."""
    state: dict[str, object] = {name: (folder / name).read_bytes() for name in ("model.json", "scores.csv")}
    for name in ("d", "new"):
        shards = [folder / f"{name}1", folder / f"{name}2"]
        try:
            digests = extboost.open_store(shards).contents.table.digests.tolist()
            state[name] = digests, extboost.verify(shards)["damaged"]
        except extboost.StoreError:
            state[name] = None
    return state


def file_kinds(folder: Path) -> Counter[str]:
    return Counter(path.suffix for path in folder.rglob("*") if path.is_file())


class Trials:
    def __init__(self, root: Path) -> None:
        self.root, self.origin = root, root / "origin"
        self.origin.mkdir()
        with chdir(self.origin):
            pq.write_table(tables.mixed(12_000), "first.parquet")
            pq.write_table(tables.mixed(3_000, 1), "valid.parquet")
            pyarrow.csv.write_csv(tables.mixed(5_000, 2), "more.csv")
            ingest = "ingest first.parquet --label y --weight w --shards d1 d2 --compression zstd"
            for line in (ingest, "train --shards d1 d2 --model model.json --rounds 3 --max-depth 3", JOBS["predict"]):
                expect(not run([*line.split(), "--quiet"]), f"{line} fails without a fault")
            Path("scores.csv").write_text("earlier")
        self.before = state_of(self.origin)
        self.after, self.files, self.calls = {}, {}, {}
        for job, line in JOBS.items():
            with chdir(folder := self.copy()):
                expect(not run([*line.split(), "--quiet"]), f"{line} fails without a fault")  # loads the kernels too
            self.after[job], self.files[job] = state_of(folder), file_kinds(folder)
            self.calls[job] = run_in_child(line, self.copy()).calls
        run_in_child(JOBS["train sampled"], folder := self.copy(), injection.killing("replace", 3))
        self.checkpoint = (folder / "model.json.checkpoint").read_bytes()

    def copy(self) -> Path:
        return shutil.copytree(self.origin, Path(tempfile.mkdtemp(dir=self.root), "work"))

    def some_call(self, job: str, rng: random.Random, names: tuple[str, ...] = ()) -> tuple[str, int]:
        name = rng.choice(sorted(name for name in self.calls[job] if name in names or not names))
        return name, rng.randint(1, self.calls[job][name])

    def kill(self, folder: Path, rng: random.Random) -> str:
        job = rng.choice(list(JOBS))
        outcome = run_in_child(JOBS[job], folder, injection.killing(*self.some_call(job, rng)))
        expect(outcome.status in (0, -signal.SIGKILL), f"{job} crashed", outcome)
        self.recover(job, folder)
        return f"{job}: {'killed' if outcome.status else 'finished first'}"

    def fill(self, folder: Path, rng: random.Random) -> str:
        job = rng.choice(list(JOBS))
        is_real = rng.random() < 0.5
        fault = injection.capping(int(2 ** rng.uniform(6, 19))) if is_real else None
        return self.survive(job, folder, fault or injection.failing(*self.some_call(job, rng, WRITES)))

    def fail_reading(self, folder: Path, rng: random.Random) -> str:
        job = rng.choice(list(JOBS))
        return self.survive(job, folder, injection.failing(*self.some_call(job, rng, READS)))

    def damage_scratch(self, folder: Path, rng: random.Random) -> str:
        job = rng.choice(["append", "train"])
        call = self.some_call(job, rng, ("preadv",))
        return self.survive(job, folder, injection.spoiling_scratch(*call, lambda data: damaged(data, rng)))

    def survive(self, job: str, folder: Path, fault: injection.Fault) -> str:
        outcome = run_in_child(JOBS[job], folder, fault)
        if outcome.status:
            expect(outcome.status == 1 and "Error: " in outcome.message, f"{job} gave no clear error", outcome)
            expect(not file_kinds(folder).keys() & {".partial", ".draft"}, f"{job} left a draft", outcome)
        else:
            expect(state_of(folder) == self.after[job], f"{job} gave a wrong result", outcome)
        self.recover(job, folder)
        return f"{job}: {'clear error' if outcome.status else 'right result'}"

    def recover(self, job: str, folder: Path) -> None:
        state = state_of(folder)
        expect(state in (self.before, self.after[job]), f"{job} lost data, or left a wrong result")
        if state == self.before or JOBS[job].startswith(("train", "predict")):
            outcome = run_in_child(JOBS[job], folder)
            expect(not outcome.status and state_of(folder) == self.after[job], f"{job} cannot be repeated", outcome)
            expect(file_kinds(folder) == self.files[job], f"{job} left {file_kinds(folder) - self.files[job]}")

    def damage(self, pattern: str, folder: Path, rng: random.Random) -> str:
        job, result = DAMAGED[pattern], "scores.csv" if DAMAGED[pattern] == "predict" else "model.json"
        if pattern == "*.checkpoint":
            (folder / "model.json.checkpoint").write_bytes(self.checkpoint)
        path = rng.choice(sorted(folder.glob(pattern)))
        path.write_bytes(damaged(path.read_bytes(), rng))
        outcome = run_in_child(JOBS[job], folder)
        expect(outcome.status == 0 or (outcome.status == 1 and path.name in outcome.message), "not named", outcome)
        expected = (self.before if outcome.status else self.after[job])[result]
        expect((folder / result).read_bytes() == expected, "a wrong result", outcome)
        if path.parent != folder:
            found = extboost.verify([folder / "d1", folder / "d2"])["damaged"]
            expect(found and all(str(path) in message for message in found), f"verify says {found}")
        return "clear error" if outcome.status else "right result"


def damaged(data: bytes, rng: random.Random) -> bytes:
    at = rng.randrange(len(data))
    return data[:at] if rng.random() < 0.25 else data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]


def kinds_of(trials: Trials, args: argparse.Namespace) -> dict[str, tuple[Callable[[Path, random.Random], str], int]]:
    kinds = {"kill": (trials.kill, args.kills), "full disk": (trials.fill, args.errors)}
    kinds |= {
        "read error": (trials.fail_reading, args.errors),
        "damaged scratch": (trials.damage_scratch, args.damages),
    }
    for pattern in DAMAGED:
        kinds[f"damaged {pattern}"] = (lambda *given, pattern=pattern: trials.damage(pattern, *given)), args.damages
    return kinds


def attempt(kind: str, seed: str) -> tuple[str, str]:
    """In a forked worker, which has inherited the globals of `main`."""
    folder = TRIALS.copy()
    try:
        return kind, KINDS[kind][0](folder, random.Random(seed))
    except Wrong as fault:
        return kind, f"WRONG, in trial {seed!r}: {fault}"
    finally:
        shutil.rmtree(folder.parent)


def nothing_resident(*given: object) -> allotment.Allotment:
    shares = allotment.allot(*given)
    return dataclasses.replace(shares, resident_bytes=[0] * len(shares.resident_bytes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=360)
    parser.add_argument("--errors", type=int, default=150, help="full disks, and as many read errors")
    parser.add_argument("--damages", type=int, default=1000, help="for each kind of file")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="extboost-faults-") as scratch,
        mock.patch.object(survey, "block_rows", return_value=4096),
        mock.patch.object(scans, "allot", nothing_resident),
    ):
        TRIALS = Trials(Path(scratch))
        KINDS = kinds_of(TRIALS, arguments)
        seeds = [(kind, f"{arguments.seed} {kind} {n}") for kind, (_, count) in KINDS.items() for n in range(count)]
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as pool:
            tally = Counter(pool.map(attempt, *zip(*seeds, strict=True), chunksize=4))
    for (kind, ending), count in sorted(tally.items()):
        print(f"{count:6,}  {kind}, {ending}")
    sys.exit(any(ending.startswith("WRONG") for _, ending in tally))
