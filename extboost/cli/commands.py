"""The commands. Each imports the library only when it runs, which keeps --help quick."""

import sys
import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import extboost
from extboost.cli.display import Display, costs
from extboost.cli.flags import FILES, Sources, flags_of
from extboost.cli.paths import check_model_path, source_of, validation_sets
from extboost.cli.progress import showing_progress
from extboost.errors import StoreError, UsageError
from extboost.options.ingest import IngestOptions
from extboost.options.resources import Resources
from extboost.options.scoring import STANDARD_OUTPUT, EvaluateOptions, WriteOptions
from extboost.options.training import CvOptions, TrainOptions
from extboost.runtime.budget import Budget
lazy from extboost.ingestion.preview import preview
lazy from extboost.model.model import Model
lazy from extboost.store.manifest import REMEDY

TOP_FEATURES = 10
SHOWN_ROUNDS = 20
_LOADING_BYTES = 2  # for each byte of a model file

ModelFile = Annotated[str, Parameter(group=FILES, help="A model file from `train`.")]
StoreFolders = Annotated[list[str] | None, Parameter(group=FILES, help="The folders of a store from `ingest`.")]
NeededFolders = Annotated[list[str], Parameter(group=FILES, help="The folders of a store from `ingest`.")]
NewModelFile = Annotated[
    str, Parameter(group=FILES, help="Where to write the model. Until it is done, a checkpoint is kept beside it.")
]
DryRun = Annotated[
    bool, Parameter(group=FILES, help="Show the columns, their roles and the expected size. Write nothing.")
]
ValidationPaths = Annotated[
    list[str] | None,
    Parameter(group=FILES, help="Data to score after each round. Write name=path to score several sets apart."),
]


@flags_of(IngestOptions, Display)
def ingest(*sources: Sources, dry_run: DryRun = False, **given: Any) -> None:
    """Bin data into a store, spread over shard folders, that any number of trainings can use.

    Example: extboost ingest data/ --label clicked --shards /disk1/store /disk2/store
    """
    started, display, source = time.monotonic(), Display.taken_from(given), source_of(sources)
    if dry_run:
        with showing_progress(quiet=display.quiet):
            report = preview(source, **given)
        display.answer(report)
        return
    with showing_progress(quiet=display.quiet):
        store = extboost.ingest(source, **given)
    report = store.describe() | costs(started)
    display.summary(report, unread=("format_version", "decoded_bytes", "zero_as_missing", "columns", "other_columns"))


@flags_of(TrainOptions, Display)
def train(
    *sources: Sources, shards: StoreFolders = None, model: NewModelFile, valid: ValidationPaths = None, **given: Any
) -> None:
    """Train a model on a store, or straight from files.

    Example: extboost train --shards /disk1/store /disk2/store --model model.json --rounds 200 --memory 2G
    """
    started, display = time.monotonic(), Display.taken_from(given)
    _require_one_input("train", sources, shards)
    sets = validation_sets(valid) if valid else None
    check_model_path(model, chain(sources, *(sets.values() if isinstance(sets, dict) else [sets or ()])))
    with showing_progress(quiet=display.quiet):
        data = extboost.open_store(shards) if shards else source_of(sources)
        trained = extboost.train(data, valid=sets, model=model, **given)
    assert trained.summary is not None  # only a loaded model has none
    best = {"best_round": trained.best_round, "best_score": trained.best_score}
    report = {"model": model, **trained.summary, **best, **costs(started), "top_features": top_features(trained)}
    display.summary(report | {"history": trained.history}, unread=("history",))


def _require_one_input(command: str, sources: Sequence[str], shards: list[str] | None) -> None:
    if bool(sources) == bool(shards):
        raise UsageError(
            f"Name either the data (extboost {command} FILE... --label COLUMN) or a store (--shards FOLDER...)."
        )


@flags_of(CvOptions, Display)
def cv(*sources: Sources, shards: StoreFolders = None, **given: Any) -> None:
    """Cross-validate: at random, by entity or forward in time.

    Example: extboost cv --shards store/ --folds 5 --early-stopping-rounds 20 --refit --model model.json
    """
    started, display = time.monotonic(), Display.taken_from(given)
    _require_one_input("cv", sources, shards)
    if given.get("model"):
        check_model_path(given["model"], sources)
    elif given.get("refit"):
        raise UsageError("--refit trains a model on all the rows. Say where to write it with --model.")
    with showing_progress(quiet=display.quiet):
        result = extboost.cv(extboost.open_store(shards) if shards else source_of(sources), **given)
    rounds = result.summary["rounds"]
    shown = (
        range(rounds)
        if display.json
        else sorted({*range(0, rounds, -(-rounds // SHOWN_ROUNDS)), result.best_round, rounds - 1})
    )
    curves = [(f"{name}_{kind}", getattr(result, kind)[name]) for name in result.mean for kind in ("mean", "spread")]
    report = {
        "model": given.get("model"),
        **{key: getattr(result, key) for key in ("metric", "best_round", "best_score", "best_spread")},
        **result.summary,
        **costs(started),
        "by_round": [{"round": number} | {name: curve[number] for name, curve in curves} for number in shown],
        "folds": result.folds,
    }
    display.answer(report, unread=("folds",))


def _loaded(model: str, given: dict[str, Any]) -> Model:
    if Path(model).is_file():
        Budget.of(given.get("memory")).require(int(_LOADING_BYTES * Path(model).stat().st_size), f"Loading {model}")
    return extboost.load(model)


def top_features(model: Model) -> list[dict[str, Any]]:
    """The features that gained most. One that takes nearly all the gain may be leaking the label."""
    gains = model.importance()
    total = sum(gains.values())
    ranked = sorted(gains, key=lambda name: -gains[name])[:TOP_FEATURES]
    return [{"feature": name, "gain_share": gains[name] / total} for name in ranked if gains[name] > 0]


@flags_of(WriteOptions, Display)
def predict(*sources: Sources, model: ModelFile, **given: Any) -> None:
    """Write a prediction for each row, in the order of the input.

    Example: extboost predict new.csv --model model.json --output scores.parquet --keep id
    """
    started, display, source = time.monotonic(), Display.taken_from(given), source_of(sources)
    piped = WriteOptions(**given).output == STANDARD_OUTPUT
    if piped and display.json:
        raise UsageError("--json and the predictions cannot share standard output. Name a file with --output.")
    with showing_progress(quiet=display.quiet, bars=not (piped and sys.stdout.isatty())):
        report = _loaded(model, given).write_predictions(source, **given)
    display.summary(report | costs(started))


@flags_of(EvaluateOptions, Display)
def evaluate(*sources: Sources, model: ModelFile, **given: Any) -> None:
    """Score a model on labelled data.

    Example: extboost evaluate test.parquet --model model.json --metric auc logloss
    """
    started, display, source = time.monotonic(), Display.taken_from(given), source_of(sources)
    with showing_progress(quiet=display.quiet):
        report = _loaded(model, given).evaluate(source, **given)
    display.answer(report | costs(started), unread=costs(started))


@flags_of(Resources, Display)
def info(
    *,
    shards: StoreFolders = None,
    model: Annotated[str | None, Parameter(group=FILES, help="A model file from `train`.")] = None,
    **given: Any,
) -> None:
    """Describe a store or a model.

    Example: extboost info --shards /disk1/store /disk2/store
    """
    display = Display.taken_from(given)
    Resources(**given)  # checked, so that a script can pass the same flags to every command
    if shards and not model:
        display.answer(extboost.open_store(shards).describe())
    elif model and not shards:
        loaded = _loaded(model, given)
        display.answer(loaded.describe() | {"top_features": top_features(loaded)}, unread=("importance",))
    else:
        raise UsageError("Name either a store (--shards FOLDER...) or a model (--model FILE).")


@flags_of(Resources, Display)
def verify(*, shards: NeededFolders, **given: Any) -> None:
    """Check every block of a store, and name what is damaged.

    Example: extboost verify --shards /disk1/store /disk2/store
    """
    display = Display.taken_from(given)
    with showing_progress(quiet=display.quiet):
        report = extboost.verify(shards, **given)
    damaged = report["damaged"]
    display.answer(report if display.json else report | {"damaged": [{"what": each} for each in damaged] or "nothing"})
    if damaged:
        sys.stdout.flush()
        raise StoreError(f"{damaged[0]} {REMEDY}")


@flags_of(Resources, Display)
def bench_io(*, shards: NeededFolders, **given: Any) -> None:
    """Measure how fast each shard folder is read, verified and decompressed, cold and warm.

    Example: extboost bench-io --shards /disk1/store /disk2/store
    """
    display, resources = Display.taken_from(given), Resources(**given)
    with showing_progress(quiet=display.quiet):
        report = extboost.open_store(shards).bench_io(resources.memory)
    display.answer(report)
