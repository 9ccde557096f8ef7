"""`extboost demo`: the whole job on generated data that is larger than the memory budget."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

lazy import numpy as np

import extboost
from extboost.cli.commands import top_features
from extboost.cli.display import Display, costs
from extboost.cli.flags import flags_of
from extboost.cli.progress import showing_progress
from extboost.options.resources import Resources, parse_size
from extboost.runtime import text
from extboost.runtime.files import scratch_folders, scratch_tree
from extboost.runtime.progress import log

SENSORS = 28
BATCH_ROWS = 2**16
HOLD_OUT_ROWS = 200_000
TRAINING_SEED, HOLD_OUT_SEED = 0, 1


@dataclass(frozen=True, kw_only=True)
class DemoOptions(Resources):
    rows: int = 8_000_000
    """Rows to generate."""
    rounds: int = 40
    """Boosting rounds."""
    memory: str | int = "512M"
    """Peak memory."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_whole("rows", 100)
        self.require_whole("rounds", 1)


@flags_of(DemoOptions, Display)
def demo(**given: Any) -> None:
    """Generate more data than fits the memory budget, shard it over two folders, train, and clean up."""
    started, display = time.monotonic(), Display.taken_from(given)
    options = DemoOptions(**given)
    with (
        scratch_tree(scratch_folders(options.scratch)[0]) as folder,
        showing_progress(quiet=display.quiet),
    ):
        report = _run(options, [folder / "shard-1", folder / "shard-2"])
    display.answer(report | costs(started))


def _run(options: DemoOptions, shards: list[Path]) -> dict[str, Any]:
    data_bytes, budget = options.rows * SENSORS * 4, parse_size(options.memory)
    log.info(
        f"Predicting machine faults from {options.rows:,} rows of {SENSORS} sensors: "
        f"{text.size(data_bytes)} of data, with {text.size(budget)} of memory."
    )
    resources: dict[str, Any] = {"memory": options.memory, "threads": options.threads}
    started = time.monotonic()
    store = extboost.ingest(partial(_batches, options.rows, TRAINING_SEED), label="fault", shards=shards, **resources)
    ingest_seconds = time.monotonic() - started
    model = extboost.train(store, rounds=options.rounds, max_depth=8, **resources)
    assert model.summary is not None  # only a loaded model has none
    hold_out = partial(_batches, HOLD_OUT_ROWS, HOLD_OUT_SEED)
    scores = model.evaluate(hold_out, metric=["error", "logloss"], **resources)["metrics"]
    return {
        "rows": options.rows,
        "data_bytes": data_bytes,
        "ingest_rows_per_second": round(options.rows / ingest_seconds),
        "training_row_rounds_per_second": round(options.rows * options.rounds / model.summary["seconds"]),
        "hold_out_accuracy": 1 - scores["error"],
        "best_possible_accuracy": _best_possible_accuracy(),
        "hold_out_logloss": scores["logloss"],
        "top_features": top_features(model)[:5],
        "memory_budget_bytes": budget,
    }


def _readings(rows: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of (sensors, rows) readings, each row's log odds of a fault, and whether it had one."""
    for start in range(0, rows, BATCH_ROWS):
        random = np.random.default_rng([seed, start])
        x = random.random((SENSORS, min(BATCH_ROWS, rows - start)), dtype=np.float32) * 4 - 2
        odds = 2 * x[0] + 1.5 * x[1] * x[2] + 2 * np.sin(2 * x[3]) + (x[4] > 1) * x[5] * 2 + x[6:12].sum(axis=0) / 4
        yield x, odds, random.logistic(size=len(odds)) < odds


def _batches(rows: int, seed: int) -> Iterator[dict[str, np.ndarray]]:
    for x, _, fault in _readings(rows, seed):
        yield {"fault": fault} | {f"sensor_{number}": column for number, column in enumerate(x)}


def _best_possible_accuracy() -> float:
    """What knowing the true odds would score on the hold-out rows."""
    hits = sum(int(((odds > 0) == fault).sum()) for _, odds, fault in _readings(HOLD_OUT_ROWS, HOLD_OUT_SEED))
    return hits / HOLD_OUT_ROWS
