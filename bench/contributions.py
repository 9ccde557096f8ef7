"""Time `model.predict(data, contributions=True)` beside XGBoost's `pred_contribs`.

    python -m bench.contributions --cases dense-6 clicks --threads 1

Both libraries train with the same settings on the same rows, and `leaves_ratio` shows how alike the models are.
XGBoost's time includes making its DMatrix. A ratio above 1 means that extboost is faster.
"""

import argparse
import logging
from functools import partial

import xgboost as xgb

from bench import measure
from bench.measure import Figures
from bench.predict import TRAINING_ROWS, Case, categorical_types, compared, forms, generated, trained, with_categoricals
from extboost.runtime.threads import thread_count

CASES = {
    "dense-3": Case("dense", depth=3, rows=20_000),
    "dense-6": Case("dense", rows=4000),
    "dense-8": Case("dense", depth=8, rounds=50, rows=2000),
    "dense-12": Case("dense", depth=12, rounds=10, rows=2000),
    "7-classes": Case("dense", rounds=10, rows=4000, classes=7),
    "clicks": Case("clicks", depth=8, rounds=20, rows=4000),
    "sparse": Case("sparse", rows=2000),
}


def run(name: str, args: argparse.Namespace) -> Figures:
    case = CASES[name]
    x, y = generated(case, TRAINING_ROWS, seed=0)
    types = categorical_types(x)
    ours, theirs = trained(case, with_categoricals(x, types), y, args.threads)
    form, data = next(forms(generated(case, case.rows, seed=1)[0], types))
    matrix = partial(xgb.DMatrix, enable_categorical=True, nthread=args.threads)
    explainers = {
        "extboost": partial(ours.predict, contributions=True, threads=args.threads),
        "xgboost": lambda rows: theirs.predict(matrix(rows), pred_contribs=True, validate_features=False),
    }
    batch_seconds, batch_ratio = compared(explainers, data, args.repeats)
    row_seconds, row_ratio = compared(explainers, data[:1], args.repeats)
    leaves = sum(tree.count("leaf=") for tree in theirs.get_dump())
    return {
        "case": name,
        "input": form,
        "leaves_ratio": measure.ratio(leaves, ours.describe()["leaves"]),
        "rows_per_second": round(case.rows / batch_seconds),
        "batch_ratio": batch_ratio,
        "one_row_microseconds": round(row_seconds * 1e6),
        "one_row_ratio": row_ratio,
    }


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=3, help="runs of each contender; the median time is shown")
    parser.add_argument("--threads", type=int, default=thread_count(None))
    args = parser.parse_args()
    logging.getLogger("extboost").setLevel(logging.ERROR)  # most strings of `clicks` are rare, and so unseen
    measure.show({"contributions": [run(name, args) for name in args.cases]}, args)


if __name__ == "__main__":
    main()
