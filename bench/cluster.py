"""Training on a Dask cluster of one-thread workers on this machine.

    python -m bench.cluster speed scaling --repeats 3

speed    two workers, beside a local run with two threads and `xgboost.dask` on the same workers. Times are of training
         alone: XGBoost's is its call less that of a call for no rounds, which builds its matrix.
scaling  1, 2 and 4 workers, each with a folder of its own at a SIMULATED read rate, and with every page streamed.

Times are of all the rounds (two, in scaling). Passes and bytes are of one round, for all workers together.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
from xgboost import dask as xgboost_dask

import extboost
from bench import measure, peers, workloads
from bench.loopback import Loopback
from bench.measure import Figures
from extboost.boosting import shape

COSTS = ("passes", "bytes_read", "histogram_bytes", "plan_bytes")


def timed(store: extboost.Store, rounds: int, **options: Any) -> Figures:
    started = time.perf_counter()
    summary = extboost.train(store, rounds=rounds, max_depth=8, **options).summary
    return {"seconds": time.perf_counter() - started} | {key: summary.get(key, 0) // rounds for key in COSTS}


def speed(cluster: Loopback, source: Path, args: argparse.Namespace) -> Figures:
    client, ingests = cluster.keep(0, 1), {}
    for name, options in {
        "local": {"shards": cluster.folder / "local"},
        "cluster": {"shards": "own", "client": client},
    }.items():
        for data in (workloads.parts(source)[0], source):  # the first compiles
            started = time.perf_counter()
            store = extboost.ingest(data, label="label", overwrite=True, **options)
            ingests[name] = store, time.perf_counter() - started
            timed(store, 2)
    frame = client.persist(dd.read_parquet(source))
    params = peers.Settings(args.rounds, 8, 0.3, 1).xgboost("binary:logistic")

    def xgboost() -> Figures:
        with client.as_current():
            matrix, marks = xgboost_dask.DaskQuantileDMatrix(client, frame.drop(columns="label"), frame["label"]), []
            for rounds in (0, args.rounds):
                started = time.perf_counter()
                xgboost_dask.train(client, params, matrix, rounds)
                marks.append(time.perf_counter() - started)
        return {"seconds": marks[1] - marks[0], "prepare_seconds": marks[0]}

    contenders = {name: partial(timed, store, args.rounds) for name, (store, _) in ingests.items()}
    runs = measure.side_by_side(contenders | {"xgboost.dask": xgboost}, args.repeats)
    for name, (_, seconds) in ingests.items():
        runs[name]["prepare_seconds"] = seconds
    ours = runs["cluster"]["seconds"]
    return {
        "runs": [
            {"trainer": name, **run, "over_cluster": measure.ratio(run["seconds"], ours)} for name, run in runs.items()
        ]
    }


def _stream_pages() -> None:
    def without_pages(sized: shape.Shape, room: int) -> np.ndarray:
        return np.broadcast_to(np.arange(len(shape.PARTS)) != shape.PAGES, sized.sizes.shape)

    shape.Shape.resident_within = without_pages


def scaling(cluster: Loopback, source: Path, args: argparse.Namespace) -> Figures:
    rows = []
    cluster.keep()
    for workers in (1, 2, 4):
        client = cluster.keep(*range(workers))
        client.run(_stream_pages)
        store = extboost.ingest(source, label="label", shards=f"of-{workers}", compression="none", client=client)
        timed(store, 1)  # compiles
        run = partial(timed, store, 2, max_read_rate=args.rate)
        rows.append({"workers": workers, **measure.side_by_side({"": run}, args.repeats)[""]})
    return {"runs": [row | {"speed_up": measure.ratio(rows[0]["seconds"], row["seconds"])} for row in rows]}


def main() -> None:
    parser = measure.timing_parser(__doc__)
    parser.add_argument("names", nargs="+", choices=("speed", "scaling"))
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--rate", type=int, default=10**8, help="bytes a second from each folder")
    args = parser.parse_args()
    source = workloads.training_folder(args.data, "dense", None).absolute()
    with measure.scratch_folder(args) as scratch, Loopback(scratch.absolute()) as cluster:
        measure.show({name: globals()[name](cluster, source, args) for name in args.names}, args)


if __name__ == "__main__":
    main()
