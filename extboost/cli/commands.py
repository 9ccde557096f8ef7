"""The commands. Each imports the library only when it runs, which keeps --help quick."""

import sys
import time
from itertools import chain
from typing import Annotated, Any

from cyclopts import Parameter

import extboost
from extboost.cli.display import Display, costs
from extboost.cli.flags import FILES, Sources, flags_of
from extboost.cli.inputs import ModelFile, StoreFolders, loaded_model, store_or_source
from extboost.cli.paths import check_model_path, source_of, validation_sets
from extboost.cli.progress import showing_progress
from extboost.cli.report import TrainingReport, reporting
from extboost.errors import StoreError, UsageError
from extboost.options.cluster import Cluster
from extboost.options.ingest import IngestOptions
from extboost.options.resources import Resources
from extboost.options.scoring import STANDARD_OUTPUT, EvaluateOptions, WriteOptions
from extboost.options.training import TrainOptions
lazy from extboost.ingestion.preview import preview
lazy from extboost.model.model import Model
lazy from extboost.store.manifest import REMEDY

TOP_FEATURES = 10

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
    *sources: Sources,
    shards: StoreFolders = None,
    model: NewModelFile,
    valid: ValidationPaths = None,
    report: TrainingReport = None,
    **given: Any,
) -> None:
    """Train a model on a store, or straight from files.

    Example: extboost train --shards /disk1/store /disk2/store --model model.json --rounds 200 --memory 2G
    """
    started, display = time.monotonic(), Display.taken_from(given)
    sets = validation_sets(valid) if valid else None
    check_model_path(model, chain(sources, *(sets.values() if isinstance(sets, dict) else [sets or ()])))
    with showing_progress(quiet=display.quiet), reporting(report, model, given.get("memory")) as write_report:
        data = store_or_source("train", sources, shards, given.get("scheduler"))
        trained = extboost.train(data, valid=sets, model=model, **given)
        write_report(trained)
    assert trained.summary is not None  # only a loaded model has none
    best = {"best_round": trained.best_round, "best_score": trained.best_score}
    result = {"model": model, **trained.summary, **best, **costs(started), "top_features": top_features(trained)}
    display.summary(result | {"history": trained.history}, unread=("history",))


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
        report = loaded_model(model, given).write_predictions(source, **given)
    display.summary(report | costs(started))


@flags_of(EvaluateOptions, Display)
def evaluate(*sources: Sources, model: ModelFile, **given: Any) -> None:
    """Score a model on labelled data.

    Example: extboost evaluate test.parquet --model model.json --metric auc logloss
    """
    started, display, source = time.monotonic(), Display.taken_from(given), source_of(sources)
    with showing_progress(quiet=display.quiet):
        report = loaded_model(model, given).evaluate(source, **given)
    display.answer(report | costs(started), unread=costs(started))


@flags_of(Resources, Cluster, Display)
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
    scheduler = given.pop("scheduler", None)
    Resources(**given)  # checked, so that a script can pass the same flags to every command
    if shards and not model:
        display.answer(extboost.open_store(shards, scheduler=scheduler).describe())
    elif model and not shards:
        loaded = loaded_model(model, given)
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
