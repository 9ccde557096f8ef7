"""Hold-out loss on public data sets, beside XGBoost and LightGBM with their native categories.

    python -m bench.accuracy --data ../shared/data

Each library trains 200 rounds at eta 0.1 and depth 6 on the same random 75% of the rows. The loss is RMSE or log loss.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from sklearn.model_selection import train_test_split

import extboost
from bench import measure
from bench.peers import Settings
from extboost.runtime.threads import thread_count

SETTINGS = Settings(rounds=200, depth=6, eta=0.1, threads=thread_count(None))
LIGHTGBM_OBJECTIVES = {"reg:squarederror": "regression", "binary:logistic": "binary", "multi:softprob": "multiclass"}


@dataclass(frozen=True)
class DataSet:
    file: str
    label: str
    objective: str = "reg:squarederror"
    drop: tuple[str, ...] = ()
    reading: dict[str, Any] = field(default_factory=dict)

    @property
    def has_classes(self) -> bool:
        return self.objective != "reg:squarederror"


FLIGHTS = "nycflights13/flights.csv.gz"
ADULT_READING = {"names": [f"f{number}" for number in range(15)], "skipinitialspace": True}
DATA_SETS = {
    "flights": DataSet(FLIGHTS, "arr_delay", reading={"parse_dates": ["time_hour"]}),
    "flights-no-leaks": DataSet(FLIGHTS, "arr_delay", drop=("arr_time", "air_time", "time_hour")),
    "adult": DataSet("adult/adult.data.gz", "f14", "binary:logistic", reading=ADULT_READING),
    "covertype": DataSet("covertype/covertype.csv.gz", "Cover_Type", "multi:softprob"),
    "california-housing": DataSet("california-housing/housing.csv.gz", "median_house_value"),
}


def load(data_set: DataSet, folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Features that every library takes (times as seconds, text as categories), and classes numbered from 0."""
    frame = pd.read_csv(folder / data_set.file, **data_set.reading)
    frame = frame.drop(columns=list(data_set.drop)).dropna(subset=data_set.label)
    label = frame.pop(data_set.label).to_numpy()
    for name, column in frame.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            frame[name] = (column - column.min()).dt.total_seconds()
        elif not pd.api.types.is_numeric_dtype(column):
            frame[name] = column.astype("category")
    return frame, np.unique(label, return_inverse=True)[1] if data_set.has_classes else label


def predictions(x: pd.DataFrame, y: np.ndarray, held_out: pd.DataFrame, objective: str) -> dict[str, np.ndarray]:
    classes = {"num_class": int(y.max()) + 1} if objective == "multi:softprob" else {}
    shape = {"rounds": SETTINGS.rounds, "max_depth": SETTINGS.depth, "eta": SETTINGS.eta}
    ours = extboost.train(x.assign(label=y), label="label", objective=objective, **shape)
    xgboost = xgb.train(
        SETTINGS.xgboost(objective) | classes, xgb.QuantileDMatrix(x, y, enable_categorical=True), SETTINGS.rounds
    )
    lightgbm = lgb.train(
        SETTINGS.lightgbm(LIGHTGBM_OBJECTIVES[objective]) | classes, lgb.Dataset(x, y), SETTINGS.rounds
    )
    return {
        "extboost": ours.predict(held_out),
        "xgboost": xgboost.inplace_predict(held_out),
        "lightgbm": lightgbm.predict(held_out),
    }


def losses(data_set: DataSet, folder: Path, seed: int) -> dict[str, float]:
    x, held_out, y, truth = train_test_split(*load(data_set, folder), test_size=0.25, random_state=seed)
    return {
        library: measure.loss(truth, prediction, classes=data_set.has_classes)
        for library, prediction in predictions(x, y, held_out, data_set.objective).items()
    }


def compare(name: str, folder: Path, splits: int) -> measure.Figures:
    each = pd.DataFrame([losses(DATA_SETS[name], folder, seed) for seed in range(splits)])
    mean = each.mean().to_dict()
    excess = {f"share_above_{peer}": mean["extboost"] / mean[peer] - 1 for peer in ("xgboost", "lightgbm")}
    return {"data": name, **mean, **excess, "worst_share_above_xgboost": (each.extboost / each.xgboost - 1).max()}


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--sets", nargs="+", choices=DATA_SETS, default=list(DATA_SETS), help="default: all")
    parser.add_argument("--splits", type=int, default=5, help="random splits to average over")
    args = parser.parse_args()
    measure.show({"hold_out_loss": [compare(name, args.data, args.splits) for name in args.sets]}, args)


if __name__ == "__main__":
    main()
