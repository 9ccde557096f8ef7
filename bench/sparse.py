"""Time training on sparse data.

    python -m bench.sparse --rows 1000000 --news20 ../shared/data/news20/news20.t.gz

one-hot  about 4,000 columns with 30 entries a row, stored as ingest chooses and stored with --layout dense.
news20   62,000 columns of word counts in 20 classes, beside XGBoost.

`boosting` is the time of the rounds alone; `process` is that of the whole `extboost train` command.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from bench import measure
from bench.measure import Figures
from bench.peers import Settings
from extboost.cli.display import peak_resident_bytes
from extboost.runtime.files import published
from extboost.runtime.threads import thread_count

LEVELS = np.geomspace(2, 740, 30).astype(int)  # of each categorical field; they sum to about 4,000


def one_hot_file(data: Path, rows: int) -> Path:
    """A LibSVM file with a binary label, made if absent."""
    path = data / f"one-hot-{rows}.libsvm"
    if not path.exists():
        random = np.random.default_rng(0)
        effects = random.normal(size=LEVELS.sum()) / 3
        columns = (LEVELS * random.random((rows, len(LEVELS))) ** 2).astype("i4") + np.cumsum(LEVELS) - LEVELS
        label = random.logistic(size=rows) < effects[columns].sum(axis=1)
        x = csr_matrix((np.ones(columns.size, "i4"), columns.ravel(), np.arange(rows + 1) * len(LEVELS)))
        data.mkdir(parents=True, exist_ok=True)
        with published(path) as file:
            dump_svmlight_file(x, label.astype("i4"), file)
    return path


def train(store: Path, *flags: object) -> Figures:
    report = measure.extboost("train", *measure.shards(store), "--model", store / "model.json", *flags)
    times = {"boosting_seconds": report["seconds"], "process_seconds": report["wall_seconds"]}
    return times | {"peak_bytes": report["peak_memory_bytes"]}


def train_xgboost(path: Path, settings: Settings) -> Figures:
    import xgboost as xgb

    x, y = load_svmlight_file(path)
    classes, y = np.unique(y, return_inverse=True)
    data = xgb.QuantileDMatrix(x, y)
    started = time.perf_counter()
    xgb.train(settings.xgboost("multi:softprob") | {"num_class": len(classes)}, data, settings.rounds)
    return {"boosting_seconds": time.perf_counter() - started, "peak_bytes": peak_resident_bytes()}


def one_hot(args: argparse.Namespace, settings: Settings, scratch: Path) -> list[Figures]:
    contenders = {}
    for name, flags in {"extboost": [], "extboost --layout dense": ["--layout", "dense"]}.items():
        store = scratch / f"one-hot-{len(contenders)}"
        measure.ingest(one_hot_file(args.data, args.rows), store, *flags)
        train(store, "--rounds", 1)  # compiles
        contenders[name] = partial(train, store, *settings.extboost_flags())
    return _with_ratios(measure.side_by_side(contenders, args.repeats))


def news20(args: argparse.Namespace, settings: Settings, scratch: Path) -> list[Figures]:
    store, objective = scratch / "news20", ["--objective", "multi:softprob"]
    measure.ingest(args.news20, store)
    train(store, *objective, "--rounds", 1)  # compiles
    contenders = {
        "extboost": partial(train, store, *objective, *settings.extboost_flags()),
        "xgboost": partial(measure.in_fresh_process, train_xgboost, args.news20, settings),
    }
    return _with_ratios(measure.side_by_side(contenders, args.repeats))


def _with_ratios(figures: dict[str, Figures]) -> list[Figures]:
    ours = figures["extboost"]["boosting_seconds"]
    return [
        {"trainer": name, **each, "boosting_ratio": measure.ratio(each["boosting_seconds"], ours)}
        for name, each in figures.items()
    ]


def main() -> None:
    parser = measure.timing_parser(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of one-hot data")
    parser.add_argument("--news20", type=Path, help="the LibSVM file; without it, only one-hot data is timed")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--depth", type=int, default=6)
    args = parser.parse_args()
    settings = Settings(args.rounds, args.depth, eta=0.3, threads=thread_count(None))
    with measure.scratch_folder(args) as scratch:
        report = {"one_hot": one_hot(args, settings, scratch)}
        if args.news20:
            report["news20"] = news20(args, settings, scratch)
    measure.show(report, args)


if __name__ == "__main__":
    main()
