"""Time each objective, tree method, sampling option and metric beside XGBoost, on a million rows of dense data.

    python -m bench.toolbox --repeats 3

Times are those of the boosting alone, on data that each library has prepared. For a metric, the million rows are the
validation set of a small training, so that scoring them is most of the work.
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xgboost as xgb

import extboost
from bench import measure, workloads
from bench.measure import Figures

QUERY_ROWS = 50
SMALL_ROWS = 2_000

# name: (kind of label, options that both libraries take)
JOBS: dict[str, tuple[str, dict[str, Any]]] = {
    **{
        name: ("real", {"objective": name})
        for name in ("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror")
    },
    "reg:quantileerror": ("real", {"objective": "reg:quantileerror", "quantile_alpha": 0.9}),
    "count:poisson": ("count", {"objective": "count:poisson"}),
    "reg:tweedie": ("count", {"objective": "reg:tweedie"}),
    "reg:gamma": ("positive", {"objective": "reg:gamma"}),
    "binary:logistic": ("binary", {"objective": "binary:logistic"}),
    "multi:softprob": ("class", {"objective": "multi:softprob", "num_class": 5}),
    **{name: ("grade", {"objective": name}) for name in ("rank:ndcg", "rank:pairwise")},
    "rank:map": ("relevant", {"objective": "rank:map"}),
    "approx": ("real", {"tree_method": "approx"}),
    "approx, local": ("real", {"tree_method": "approx", "proposal": "local"}),
    "exact": ("real", {"tree_method": "exact"}),
    "4,096 bins": ("real", {"max_bin": 4096}),
    "subsample": ("real", {"subsample": 0.5}),
    "colsample": ("real", {"colsample_bytree": 0.7, "colsample_bylevel": 0.7, "colsample_bynode": 0.7}),
    "monotone": ("real", {"monotone_constraints": (1, -1, 1)}),
    "interaction": ("real", {"interaction_constraints": "[[0, 1, 2, 3, 4, 5], [5, 6, 7, 8, 9, 10]]"}),
    "max_leaves": ("real", {"max_leaves": 31}),
}
# metric: (the job that it is scored on, XGBoost's nearest metric)
METRICS = {
    **{name: ("reg:squarederror", name) for name in ("rmse", "mae", "mape")},
    **{name: ("binary:logistic", name) for name in ("logloss", "error", "auc", "aucpr")},
    **{name: ("multi:softprob", name) for name in ("mlogloss", "merror")},
    "pinball": ("reg:quantileerror", "quantile"),
    "poisson-deviance": ("count:poisson", "poisson-nloglik"),
    "gamma-deviance": ("reg:gamma", "gamma-deviance"),
    "tweedie-deviance": ("reg:tweedie", "tweedie-nloglik@1.5"),
    "ndcg@10": ("rank:ndcg", "ndcg@10"),
    "map@10": ("rank:map", "map@10"),
}


class Data:
    def __init__(self, rows: int) -> None:
        random = np.random.default_rng(0)
        table = workloads.dense(random, rows)
        self.x = np.column_stack(table.drop_columns("label").columns)
        real = np.tanh(self.x[:, :10]).sum(axis=1) / 2 + self.x[:, 0] * self.x[:, 24] + random.normal(size=rows)
        grade, binary = np.digitize(real, [-1, 0, 1, 2]), table["label"].to_numpy()
        self.labels = {"real": real, "count": random.poisson(np.exp(real / 3)), "positive": np.exp(real / 3)}
        self.labels |= {"binary": binary, "relevant": binary, "class": grade, "grade": grade}

    def both(self, kind: str, rows: int | None = None) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Columns for extboost, and the keywords of an XGBoost matrix."""
        x, y = self.x[:rows], self.labels[kind][:rows]
        query = {"qid": np.arange(len(y)) // QUERY_ROWS} if kind in ("grade", "relevant") else {}
        return {f"f{j}": column for j, column in enumerate(x.T)} | {"y": y} | query, {"data": x, "label": y} | query


def compare(data: Data, job: str, metric: str | None, args: argparse.Namespace, scratch: Path) -> Figures:
    kind, options = JOBS[job]
    method, bins = options.get("tree_method", "hist"), options.get("max_bin", 256)
    columns, keywords = data.both(kind, SMALL_ROWS if metric else None)
    ingest = {"group": "qid" if "qid" in columns else None, "max_bin": "all" if method == "exact" else bins}
    store = extboost.ingest(columns, label="y", shards=scratch / "store", overwrite=True, **ingest)
    matrix = xgb.QuantileDMatrix(**keywords, max_bin=bins) if method == "hist" else xgb.DMatrix(**keywords)
    ours = {name: value for name, value in options.items() if name != "max_bin"}
    theirs, watched = {name: value for name, value in options.items() if name != "proposal"}, []
    if metric:
        columns, keywords = data.both(kind)
        ours, theirs["eval_metric"] = ours | {"valid": columns, "metric": metric}, METRICS[metric][1]
        watched = [(xgb.DMatrix(**keywords), "valid")]

    def run_extboost(rounds: int) -> Figures:
        return {"seconds": (extboost.train(store, rounds=rounds, **ours).summary or {})["seconds"]}

    def run_xgboost() -> Figures:
        started = time.perf_counter()
        xgb.train(theirs, matrix, args.rounds, evals=watched, verbose_eval=False)
        return {"seconds": time.perf_counter() - started}

    run_extboost(1)  # compiles
    runs = measure.side_by_side({"extboost": partial(run_extboost, args.rounds), "xgboost": run_xgboost}, args.repeats)
    times = {f"{library}_seconds": run["seconds"] for library, run in runs.items()}
    return {"job": metric or job, **times, "ratio": measure.ratio(times["xgboost_seconds"], times["extboost_seconds"])}


def main() -> None:
    parser = measure.timing_parser(__doc__)
    parser.add_argument("names", nargs="*", help="jobs and metrics (default: all)")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=10)
    args = parser.parse_args()
    data, names = Data(args.rows), args.names or [*JOBS, *METRICS]
    with measure.scratch_folder(args) as scratch:
        training = [compare(data, name, None, args, scratch) for name in names if name not in METRICS]
        scoring = [compare(data, METRICS[name][0], name, args, scratch) for name in names if name in METRICS]
    measure.show({"training": training, "metrics": scoring}, args)


if __name__ == "__main__":
    main()
