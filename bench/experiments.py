"""What a choice from one store costs: a few columns of a wide one, a filter, a split, and cross-validation.

    python -m bench.experiments --repeats 3

Times are of training alone, as its summary gives them, with the choosing of rows. `features_read` counts only the
store's own feature pages, in units of all of them.
"""

import argparse
from functools import partial
from pathlib import Path
from unittest import mock

import extboost
from bench import measure, workloads
from bench.measure import Figures
from extboost.store.pages import PageReader

CHOICES = {
    "all columns": [],
    "5 adjacent": ["--features", *(f"f{number}" for number in range(200, 205))],
    "5 scattered": ["--features", "f3", "f91", "f170", "f257", "f399"],
    "all but 5 scattered": ["--drop", "f3", "f91", "f170", "f257", "f399"],
    "half the rows": ["--where", "f0 > 0"],
    "a fifth held out": ["--valid-fraction", 0.2],
}


def choices(args: argparse.Namespace, scratch: Path) -> list[Figures]:
    store = scratch / "wide"
    size = measure.ingest(workloads.training_folder(args.data, "wide", None), store, "--label", "label", "--keep", "f0")

    def train(flags: list[object], rounds: int = args.rounds) -> Figures:
        shape = ["--rounds", rounds, "--max-depth", 8]
        report = measure.extboost("train", *measure.shards(store), "--model", scratch / "model.json", *shape, *flags)
        seconds = report["seconds"] + report["ingest_seconds"]
        return {"seconds": seconds, "process_seconds": report["wall_seconds"], "read_bytes": report["bytes_read"]}

    for flags in CHOICES.values():
        train(flags, 2)  # compiles
    runs = measure.side_by_side({name: partial(train, flags) for name, flags in CHOICES.items()}, args.repeats)
    return [
        {"choice": name, **run, "read_share": run["read_bytes"] / size["bytes"]}
        | {"speed_up": measure.ratio(runs["all columns"]["seconds"], run["seconds"])}
        for name, run in runs.items()
    ]


def folds(args: argparse.Namespace, scratch: Path) -> list[Figures]:
    source = workloads.training_folder(args.data, "dense", None)
    store, read = extboost.ingest(source, label="label", shards=[scratch / "1", scratch / "2"]), PageReader.read
    features = range(store.layout.sparse_pages.stop)

    def run(function: object) -> Figures:
        counts: list[int] = []

        def counted(reader: PageReader, block: int, pages: list[int], outs: list) -> int:
            counts.append(sum(store.stored_sizes.item(block, page) for page in pages if page in features))
            return read(reader, block, pages, outs)

        with (
            mock.patch.object(PageReader, "read", counted),
            mock.patch("extboost.boosting.shape.Shape.resident_within", lambda shape, _: shape.sizes == 0),
        ):
            summary = function(store, rounds=args.cv_rounds, memory="512M").summary
        return {"seconds": summary["seconds"], "features_read": sum(counts) / store.stored_sizes[:, features].sum()}

    runs = measure.side_by_side(
        {"train": partial(run, extboost.train), "5-fold cv": partial(run, extboost.cv)}, args.repeats
    )
    return [
        {"streamed": name, **run} | {"read_ratio": measure.ratio(run["features_read"], runs["train"]["features_read"])}
        for name, run in runs.items()
    ]


def main() -> None:
    parser = measure.timing_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--cv-rounds", type=int, default=5)
    args = parser.parse_args()
    with measure.scratch_folder(args) as scratch:
        measure.show({"wide": choices(args, scratch), "dense": folds(args, scratch)}, args)


if __name__ == "__main__":
    main()
