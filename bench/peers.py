"""XGBoost and LightGBM on a folder of Parquet parts, each used as its own documentation recommends."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench import measure, workloads
from extboost.cli.display import peak_resident_bytes

TOP_CATEGORIES = 254
PARTS_PER_BATCH = 2

Predict = Callable[[pd.DataFrame], np.ndarray]
Train = Callable[[], Predict]


@dataclass(frozen=True)
class Settings:
    rounds: int
    depth: int
    eta: float
    threads: int

    def extboost_flags(self) -> list[object]:
        return ["--rounds", self.rounds, "--max-depth", self.depth, "--eta", self.eta, "--threads", self.threads]

    def xgboost(self, objective: str) -> dict[str, Any]:
        return {"objective": objective, "max_depth": self.depth, "eta": self.eta, "nthread": self.threads}

    def lightgbm(self, objective: str) -> dict[str, Any]:
        shape = {"max_depth": self.depth, "num_leaves": 2**self.depth, "lambda_l2": 1}
        return shape | {"objective": objective, "learning_rate": self.eta, "num_threads": self.threads, "verbose": -1}


class Frames:
    """Reads parts as pandas frames. Strings keep the first part's commonest values; the rest share one code."""

    def __init__(self, folder: Path) -> None:
        self.parts = workloads.parts(folder)
        table = pq.read_table(self.parts[0])
        self.binary = pa.types.is_integer(table["label"].type)
        self.vocabulary = {}
        for name in table.column_names:
            if table[name].type == pa.string():
                counts = pc.value_counts(table[name])
                order = np.argsort(-counts.field("counts").to_numpy())[:TOP_CATEGORIES]
                self.vocabulary[name] = counts.field("values").take(order)

    def read(self, parts: list[Path]) -> tuple[pd.DataFrame, np.ndarray]:
        table = pa.concat_tables(pq.read_table(part) for part in parts)
        columns = {}
        for name in table.column_names[1:]:
            if name in self.vocabulary:
                known = self.vocabulary[name]
                codes = pc.index_in(table[name], known).fill_null(len(known)).to_numpy()
                columns[name] = pd.Categorical.from_codes(codes, range(len(known) + 1))
            else:
                columns[name] = table[name].to_numpy().astype("f4", copy=False)
        return pd.DataFrame(columns, copy=False), table["label"].to_numpy()


def _prepare_xgboost(frames: Frames, settings: Settings, scratch: Path, *, external: bool) -> Train:
    import xgboost as xgb

    class Batches(xgb.DataIter):
        position = 0

        def reset(self) -> None:
            self.position = 0

        def next(self, input_data: Callable[..., None]) -> bool:
            chosen = frames.parts[self.position : self.position + PARTS_PER_BATCH]
            if chosen:
                x, y = frames.read(chosen)
                input_data(data=x, label=y)
                self.position += len(chosen)
            return bool(chosen)

    matrix = xgb.ExtMemQuantileDMatrix if external else xgb.QuantileDMatrix
    batches = Batches(cache_prefix=str(scratch / "xgboost") if external else None)
    data = matrix(batches, enable_categorical=True, nthread=settings.threads)
    params = settings.xgboost("binary:logistic" if frames.binary else "reg:squarederror")
    return lambda: xgb.train(params, data, settings.rounds).inplace_predict


def _prepare_lightgbm(frames: Frames, settings: Settings, scratch: Path, *, quantized: bool) -> Train:
    import lightgbm as lgb

    params = settings.lightgbm("binary" if frames.binary else "regression") | {"use_quantized_grad": quantized}
    data = lgb.Dataset(*frames.read(frames.parts), params=params).construct()
    return lambda: lgb.train(params, data, settings.rounds).predict


PEERS = {
    "xgboost": partial(_prepare_xgboost, external=False),
    "xgboost-extmem": partial(_prepare_xgboost, external=True),
    "lightgbm": partial(_prepare_lightgbm, quantized=False),
    "lightgbm-quantized": partial(_prepare_lightgbm, quantized=True),
}


def run(peer: str, training: Path, hold_out: Path, settings: Settings, scratch: Path) -> measure.Figures:
    """A peer's figures. Its imports are not timed, nor is the reading of the rows that it predicts."""
    __import__(peer.split("-")[0])
    frames = Frames(training)
    started = time.perf_counter()
    train = PEERS[peer](frames, settings, scratch)
    prepared = time.perf_counter()
    predict = train()
    trained = time.perf_counter()
    peak = peak_resident_bytes()
    x, y = frames.read(workloads.parts(hold_out))
    loaded = time.perf_counter()
    prediction = predict(x)
    return {
        "prepare_seconds": prepared - started,
        "train_seconds": trained - prepared,
        "predict_seconds": time.perf_counter() - loaded,
        "peak_bytes": peak,
        "loss": measure.loss(y, prediction, classes=frames.binary),
    }
