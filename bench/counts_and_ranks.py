"""Poisson regression with exposure, and ranking, on public data sets beside XGBoost.

    python -m bench.counts_and_ranks --data ../shared/data

Each library trains 200 rounds at eta 0.1 on the same folds: depth 3 for claims, depth 6 for ranking. Scores are
scikit-learn's, averaged over the folds.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import xgboost as xgb
from scipy.sparse import vstack
from sklearn.datasets import load_svmlight_files
from sklearn.metrics import mean_poisson_deviance, ndcg_score
from sklearn.model_selection import KFold

import extboost
from bench import measure
from bench.measure import Figures

ROUNDS = 200
NOT_FEATURES = ["id", "claim", "amount", "average", "nclaims", "expo"]


def claims(folder: Path, folds: KFold) -> Figures:
    frame = pd.read_csv(folder / "bemtpl97" / "beMTPL97.csv.zst")
    x = frame.drop(columns=NOT_FEATURES)
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
    y, exposure, shape = frame["nclaims"].to_numpy(), frame["expo"].to_numpy(), {"eta": 0.1, "max_depth": 3}
    predictions = {"extboost": np.empty(len(y)), "xgboost": np.empty(len(y))}
    for training, test in folds.split(y):
        table = x.assign(y=y, exposure=exposure)
        model = extboost.train(table.iloc[training], label="y", exposure="exposure", rounds=ROUNDS, **shape)
        predictions["extboost"][test] = model.predict(table.iloc[test])
        # XGBoost fits no intercept beside an offset, so it is given one.
        margin = np.log(exposure * y[training].sum() / exposure[training].sum())
        matrix = xgb.DMatrix(x, y, base_margin=margin, enable_categorical=True)
        booster = xgb.train({"objective": "count:poisson", **shape}, matrix.slice(training), ROUNDS)
        predictions["xgboost"][test] = booster.predict(matrix.slice(test))
    deviances = {library: mean_poisson_deviance(y, predicted) for library, predicted in predictions.items()}
    return deviances | {"predicted_over_actual": float(predictions["extboost"].sum() / y.sum())}


def ranking(folder: Path, folds: KFold) -> Figures:
    files = [folder / "lambdarank" / name for name in ("rank.train.gz", "rank.test")]
    parts = load_svmlight_files(files, zero_based=True)
    x, y = vstack(parts[::2]).toarray(), np.concatenate(parts[1::2])
    sizes = np.concatenate([np.loadtxt(f"{str(file).removesuffix('.gz')}.query", int) for file in files])
    query, shape = np.repeat(np.arange(len(sizes)), sizes), {"objective": "rank:ndcg", "eta": 0.1}
    scores: dict[str, list[float]] = {"extboost": [], "xgboost": []}
    for training, test in folds.split(sizes):
        rows = np.isin(query, training)
        table = {f"f{j}": column for j, column in enumerate(x[rows].T)} | {"y": y[rows], "query": query[rows]}
        model = extboost.train(table, label="y", group="query", rounds=ROUNDS, **shape)
        booster = xgb.train(shape, xgb.DMatrix(x[rows], y[rows], qid=query[rows]), ROUNDS)
        for library, predicted in (("extboost", model.predict(x)), ("xgboost", booster.inplace_predict(x))):
            for each in (query == number for number in test if sizes[number] > 1):
                scores[library].append(ndcg_score([2 ** y[each] - 1], [predicted[each]], k=10))
    return {library: float(np.mean(each)) for library, each in scores.items()}


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--folds", type=int, default=5)
    args = parser.parse_args()
    folds = KFold(args.folds, shuffle=True, random_state=0)
    measure.show({"bemtpl97_deviance": claims(args.data, folds), "lambdarank_ndcg10": ranking(args.data, folds)}, args)


if __name__ == "__main__":
    main()
