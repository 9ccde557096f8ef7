"""Time `model.predict` beside XGBoost's `inplace_predict`, on a large batch and on one row.

    python -m bench.predict --cases dense-8 clicks

Both libraries train with the same settings on the same rows, and `leaves_ratio` shows how alike the models are.
XGBoost takes no plain strings, so in that case its time includes their conversion to pandas categoricals.
A ratio above 1 means that extboost is faster.
"""

import argparse
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xgboost as xgb
from scipy.sparse import csr_matrix

import extboost
from bench import measure, workloads
from bench.measure import Figures
from bench.peers import TOP_CATEGORIES, Settings
from bench.sparse import LEVELS
from extboost.runtime.threads import thread_count

TRAINING_ROWS = 30_000
LEAST_SECONDS = 0.05  # quicker calls are repeated


@dataclass(frozen=True)
class Case:
    workload: str
    depth: int = 6
    rounds: int = 100
    rows: int = 200_000
    classes: int | None = None
    all_forms: bool = False


CASES = {
    "dense-3": Case("dense", depth=3, all_forms=True),
    "dense-6": Case("dense"),
    "dense-8": Case("dense", depth=8, all_forms=True),
    "dense-12": Case("dense", depth=12, rounds=50),
    "1000-rounds": Case("dense", rounds=1000, rows=50_000),
    "7-classes": Case("dense", rounds=30, rows=100_000, classes=7),
    "wide": Case("wide", rounds=50, rows=50_000, all_forms=True),
    "clicks": Case("clicks", depth=8, rounds=50, rows=100_000, all_forms=True),
    "sparse": Case("sparse", rows=100_000),
}


def one_hot_rows(random: np.random.Generator, rows: int) -> tuple[csr_matrix, np.ndarray]:
    levels = (LEVELS * random.random((rows, len(LEVELS))) ** 2).astype("i4")
    entries = np.ones(levels.size, "f4"), (levels + np.cumsum(LEVELS) - LEVELS).ravel()
    x = csr_matrix((*entries, np.arange(rows + 1) * len(LEVELS)), (rows, LEVELS.sum()))
    return x, (random.logistic(size=rows) < x @ np.sin(np.arange(x.shape[1]) ** 2) / 2).astype("i1")


def generated(case: Case, rows: int, seed: int) -> tuple[Any, np.ndarray]:
    """Features, as a frame or a CSR matrix, and labels."""
    random = np.random.default_rng(seed)
    if case.workload == "sparse":
        return one_hot_rows(random, rows)
    frame = workloads.WORKLOADS[case.workload](random, rows).to_pandas()
    label = frame.pop("label").to_numpy()
    if case.classes:
        label = (frame.iloc[:, : case.classes].to_numpy() + random.gumbel(size=(rows, case.classes))).argmax(axis=1)
    return frame, label


def categorical_types(frame: Any) -> dict[str, Any]:
    """For each text column, its commonest values."""
    texts = [] if isinstance(frame, csr_matrix) else frame.select_dtypes(exclude="number")
    return {name: pd.CategoricalDtype(frame[name].value_counts().index[:TOP_CATEGORIES]) for name in texts}


def with_categoricals(frame: Any, types: dict[str, Any]) -> Any:
    columns = {
        name: pd.Categorical.from_codes(dtype.categories.get_indexer(frame[name]), dtype=dtype)
        for name, dtype in types.items()
    }
    return frame.assign(**columns) if types else frame


def forms(x: Any, types: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(x, csr_matrix):
        yield "csr", x
    elif types:
        yield "pandas categorical", with_categoricals(x, types)
        yield "pandas strings", x
    else:
        yield "float32", np.ascontiguousarray(x, np.float32)
        yield "float64", np.ascontiguousarray(x, np.float64)
        yield "pandas", x
        yield "arrow", pa.Table.from_pandas(x)


def trained(case: Case, x: Any, y: np.ndarray, threads: int) -> tuple[extboost.Model, xgb.Booster]:
    objective = "multi:softprob" if case.classes else "binary:logistic" if y.dtype.kind == "i" else "reg:squarederror"
    settings = Settings(case.rounds, case.depth, eta=0.1, threads=threads)
    ours = extboost.train(
        (x, y), objective=objective, rounds=case.rounds, max_depth=case.depth, eta=settings.eta, threads=threads
    )
    params = settings.xgboost(objective) | ({"num_class": case.classes} if case.classes else {})
    return ours, xgb.train(params, xgb.QuantileDMatrix(x, y, enable_categorical=True, nthread=threads), case.rounds)


def timed(predict: Callable[[Any], Any], data: Any) -> Figures:
    started, calls = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < LEAST_SECONDS or not calls:
        predict(data)
        calls += 1
    return {"seconds": seconds / calls}


def compared(predictors: dict[str, Callable[[Any], Any]], data: Any, repeats: int) -> tuple[float, float]:
    """Our seconds, and XGBoost's as a multiple of them."""
    for predict in predictors.values():
        predict(data[:2])  # loads kernels and packs trees
    figures = measure.side_by_side({name: partial(timed, each, data) for name, each in predictors.items()}, repeats)
    return figures["extboost"]["seconds"], measure.ratio(figures["xgboost"]["seconds"], figures["extboost"]["seconds"])


def run(name: str, args: argparse.Namespace) -> Iterator[Figures]:
    case = CASES[name]
    x, y = generated(case, TRAINING_ROWS, seed=0)
    types = categorical_types(x)
    ours, theirs = trained(case, with_categoricals(x, types), y, args.threads)
    leaves = sum(tree.count("leaf=") for tree in theirs.get_dump())
    for form, data in forms(generated(case, case.rows, seed=1)[0], types):
        coded = types if form == "pandas strings" else {}
        predictors = {
            "extboost": partial(ours.predict, threads=args.threads),
            "xgboost": lambda rows, coded=coded: theirs.inplace_predict(with_categoricals(rows, coded)),
        }
        batch_seconds, batch_ratio = compared(predictors, data, args.repeats)
        row_seconds, row_ratio = compared(predictors, data[:1], args.repeats)
        yield {
            "case": name,
            "input": form,
            "leaves_ratio": measure.ratio(leaves, ours.describe()["leaves"]),
            "rows_per_second": round(case.rows / batch_seconds),
            "batch_ratio": batch_ratio,
            "one_row_microseconds": round(row_seconds * 1e6),
            "one_row_ratio": row_ratio,
        }
        if not case.all_forms:
            break


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=3, help="runs of each contender; the median time is shown")
    parser.add_argument("--threads", type=int, default=thread_count(None))
    args = parser.parse_args()
    logging.getLogger("extboost").setLevel(logging.ERROR)  # most strings of `clicks` are rare, and so unseen
    measure.show({"predict": [row for name in args.cases for row in run(name, args)]}, args)


if __name__ == "__main__":
    main()
