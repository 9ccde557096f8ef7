"""How training uses its disks. Figures at a limited rate are SIMULATED: --max-read-rate stands in for the disks.

    python -m bench.disks overlap folders compression block_size storage

overlap      a streamed round against the longer of its read time (bytes / rate) and its compute time (all resident).
folders      1, 2 and 4 folders, each at a limited rate.
compression  auto, none and zstd at 100 MB/s, 500 MB/s and full speed (a warm cache). MB is 10^6 bytes.
block_size   plots round time against rows in a block.
storage      plots round time against storage form. Raw float32 is not run: it is its bytes divided by the rate.

These stores would stay resident in the least --memory, so the trainer's choice is overridden to stream every page,
with the row state in memory; block_size overrides the rows of a block too. Times are of a round, the first left out,
and medians of --repeats runs that take turns. covertype is tiled; its 92,962 rows do not repeat within a page.
"""

import argparse
import functools
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pyarrow as pa
import pyarrow.csv

import extboost
from bench import measure, workloads
from bench.measure import Figures
from extboost.boosting import shape
from extboost.ingestion import survey
from extboost.runtime.pace import Pace

RATES = {"100 MB/s (simulated)": 10**8, "500 MB/s (simulated)": 5 * 10**8, "full speed": None}
BLOCK_ROWS = (2**10, 2**12, 2**14, 2**16)


class Bench:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self._scratch, self._stores = args, scratch, 0
        self.tables = {
            name: workloads.WORKLOADS[name](np.random.default_rng(0), args.rows) for name in ("dense", "clicks")
        }
        covertype = args.real / "covertype/covertype.csv.gz"
        if covertype.exists():
            table = pyarrow.csv.read_csv(covertype)
            table = table.rename_columns([*table.column_names[:-1], "label"])
            self.tables["covertype"] = pa.concat_tables([table] * -(-args.rows // len(table))).slice(0, args.rows)
        else:
            print(f"Leaving out real data: {covertype} is absent. See --real.", file=sys.stderr)

    def store(self, table: pa.Table, folders: int = 1, **options: Any) -> extboost.Store:
        self._stores += 1
        shards = [self._scratch / f"{self._stores}-{shard}" for shard in range(folders)]
        return extboost.ingest(table, label="label", shards=shards, **options)

    def tiled(self, name: str, share: float) -> pa.Table:
        """A `share` of --tiles copies: enough blocks that the start and the end of a pass count for little."""
        return pa.concat_tables([self.tables[name]] * max(int(share * self.args.tiles), 1))

    def round_of(
        self, store: extboost.Store, rate: int | None = None, streamed: bool = True, rounds: int = 0
    ) -> Figures:
        """The seconds and the bytes read of an average round."""
        marks: list[tuple[float, int]] = []
        objective = "multi:softprob" if len(store.label.values) > 2 else "binary:logistic"
        with _watching(streamed) as bytes_read:
            extboost.train(
                store,
                objective=objective,
                rounds=1 + (rounds or self.args.rounds),
                max_depth=self.args.max_depth,
                max_read_rate=rate,
                callbacks=[lambda _: marks.append((time.perf_counter(), bytes_read()))],
            )
        seconds, count = np.subtract(marks[-1], marks[0]) / (len(marks) - 1)
        assert (count > 0) == streamed, "residency was not as the benchmark needs it"
        return {"seconds": float(seconds), "read_bytes": int(count)}

    def race(self, runs: Mapping[Any, tuple[Any, ...]]) -> dict[Any, Figures]:
        """`round_of` for each tuple of arguments, side by side."""
        contenders = {name: functools.partial(self.round_of, *arguments) for name, arguments in runs.items()}
        return measure.side_by_side(contenders, self.args.repeats)  # type: ignore[arg-type]


@contextmanager
def _watching(streamed: bool) -> Iterator[Callable[[], int]]:
    """Keep every page out of memory if `streamed`, and give the bytes that the readers have taken so far."""
    counts: list[int] = []
    spend = Pace.spend

    def counted(pace: Pace, byte_count: int) -> None:
        counts.append(byte_count)
        spend(pace, byte_count)

    def without_pages(sized: shape.Shape, room: int) -> np.ndarray:
        resident = np.ones(sized.sizes.shape, bool)
        resident[:, shape.PAGES] = not streamed
        return resident

    with mock.patch.object(Pace, "spend", counted), mock.patch.object(shape.Shape, "resident_within", without_pages):
        yield lambda: sum(counts)


def _rounds_at(rate: int | None) -> int:
    """A round at a limited rate is long and steady. One at full speed is neither, so it takes more of them."""
    return 0 if rate else 10


def overlap(bench: Bench) -> Figures:
    shares = {name: share for name, share in (("dense", 1), ("covertype", 0.25)) if name in bench.tables}
    return {name: _overlap_rows(bench, bench.tiled(name, share)) for name, share in shares.items()}


def _overlap_rows(bench: Bench, table: pa.Table) -> list[Figures]:
    store = bench.store(table, compression="none")
    trial = bench.race({"resident": (store, None, False), "streamed": (store,)})
    balanced = trial["streamed"]["read_bytes"] / trial["resident"]["seconds"]
    rates = {f"reading {share:g} x compute": int(balanced / share) for share in (0.3, 1, 3)}
    runs = {"resident": (store, None, False)} | {name: (store, rate) for name, rate in rates.items()}
    times, rows = bench.race(runs), []
    compute = times["resident"]["seconds"]
    for name, rate in rates.items():
        seconds, reading = times[name]["seconds"], times[name]["read_bytes"] / rate
        figures = {"read_seconds": reading, "compute_seconds": compute, "round_seconds": seconds}
        ratio = measure.ratio(seconds, max(reading, compute))
        rows.append({"case": name, "simulated_rate_bytes_per_second": rate, **figures, "over_the_longer": ratio})
    return rows


def folders(bench: Bench) -> Figures:
    table, rate = bench.tiled("dense", 0.5), 4 * 10**8
    times = bench.race({count: (bench.store(table, count, compression="none"), rate) for count in (1, 2, 4)})
    rows = [
        {"folders": count, "simulated_rate_bytes_per_second": rate, "round_seconds": each["seconds"]}
        | {"speed_up": measure.ratio(times[1]["seconds"], each["seconds"])}
        for count, each in times.items()
    ]
    return {"rounds": rows}


def compression(bench: Bench) -> Figures:
    return {"rounds": [row for name in bench.tables for row in _compression_rows(bench, name)]}


@functools.cache  # `storage` plots the same runs
def _compression_rows(bench: Bench, name: str) -> list[Figures]:
    table, rows = bench.tables[name], []
    stores = {method: bench.store(table, compression=method) for method in ("none", "zstd")}
    for speed, rate in RATES.items():
        stores["auto"] = bench.store(table, max_read_rate=rate)
        times = bench.race({method: (store, rate, True, _rounds_at(rate)) for method, store in stores.items()})
        best = min(times["none"]["seconds"], times["zstd"]["seconds"])
        rows.append(
            {"data": name, "speed": speed}
            | {f"{method}_seconds": each["seconds"] for method, each in times.items()}
            | {"auto_over_the_better": measure.ratio(times["auto"]["seconds"], best)}
        )
    return rows


def block_size(bench: Bench) -> Figures:
    speeds = {name: rate for name, rate in RATES.items() if rate != 10**8}  # there, any size keeps up with the disk
    rows = []
    for name in [name for name in bench.tables if name != "clicks"]:
        stores = {}
        for size in BLOCK_ROWS:
            with mock.patch.object(survey, "block_rows", return_value=size):
                stores[size] = bench.store(bench.tables[name], compression="none")
        for speed, rate in speeds.items():
            times = bench.race({size: (store, rate) for size, store in stores.items()})
            rows.append(
                {"data": name, "speed": speed} | {f"{size}_rows_seconds": times[size]["seconds"] for size in times}
            )
    with _panels(bench, "block-size", rows) as panels:
        for axes, own in panels:
            for row in own:
                axes.plot(BLOCK_ROWS, [row[f"{size}_rows_seconds"] for size in BLOCK_ROWS], "o-", label=row["speed"])
            axes.set_xscale("log", base=2)
            axes.set(xlabel="rows in a block", ylim=0)
    return {"rounds": rows}


def storage(bench: Bench) -> Figures:
    forms = {"float32_seconds": "raw float32\n(computed)", "none_seconds": "bins", "zstd_seconds": "bins + zstd"}
    rows = []
    for name, table in bench.tables.items():
        for row in _compression_rows(bench, name):
            if rate := RATES[row["speed"]]:
                raw = 4 * len(table) * (table.num_columns - 1) * bench.args.max_depth / rate  # a pass for each level
                rows.append({"data": name, "speed": row["speed"], "float32_seconds": raw})
                rows[-1] |= {key: row[key] for key in ("none_seconds", "zstd_seconds")}
    with _panels(bench, "storage-form", rows) as panels:
        for axes, own in panels:
            for place, row in enumerate(own):
                bars = axes.bar(np.arange(3) + 0.4 * place - 0.2, [row[key] for key in forms], 0.4)
                bars[1].set_label(row["speed"])
                bars[0].set(hatch="//", alpha=0.5)
                axes.bar_label(bars, fmt="%.2f", fontsize=8)
            axes.set_xticks(range(3), forms.values())
    return {"float32": "computed from the rate, not run", "rounds": rows}


@contextmanager
def _panels(bench: Bench, title: str, rows: list[Figures]) -> Iterator[list[tuple[Any, list[Figures]]]]:
    """Axes for each data set, with its rows. The figure is saved at the end."""
    names = list(dict.fromkeys(row["data"] for row in rows))
    figure, (all_axes,) = plt.subplots(
        1, len(names), figsize=(3.7 * len(names), 3.6), layout="constrained", squeeze=False
    )
    for axes, name in zip(all_axes, names, strict=True):
        axes.set_title(f"{name}, {bench.args.rows:,} rows")
    yield [(axes, [row for row in rows if row["data"] == name]) for axes, name in zip(all_axes, names, strict=True)]
    all_axes[0].set_ylabel("seconds a round")
    all_axes[0].legend(fontsize=8)
    figure.savefig(bench.args.folder / f"{title}.png", dpi=100)


BENCHMARKS = {each.__name__: each for each in (overlap, folders, compression, block_size, storage)}


def main() -> None:
    parser = measure.timing_parser(__doc__)
    parser.set_defaults(repeats=3)
    parser.add_argument("names", nargs="+", choices=BENCHMARKS)
    parser.add_argument("--rows", type=int, default=2**19, help="of each data set")
    parser.add_argument("--tiles", type=int, default=16, help="most copies of them, for overlap and folders")
    parser.add_argument("--rounds", type=int, default=2, help="timed in a run, and more where they are short")
    parser.add_argument("--max-depth", type=int, default=8)
    parser.add_argument("--real", type=Path, default=Path("../shared/data"), help="holds covertype/covertype.csv.gz")
    parser.add_argument("--folder", type=Path, default=Path("docs"), help="for the plots")
    args = parser.parse_args()
    with measure.scratch_folder(args) as scratch:
        bench = Bench(args, scratch)
        measure.show({name: BENCHMARKS[name](bench) for name in args.names}, args)


if __name__ == "__main__":
    main()
