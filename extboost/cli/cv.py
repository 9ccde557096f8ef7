"""The `cv` command."""

import time
from typing import Any

import extboost
from extboost.cli.display import Display, costs
from extboost.cli.flags import Sources, flags_of
from extboost.cli.inputs import StoreFolders, store_or_source
from extboost.cli.paths import check_model_path
from extboost.cli.progress import showing_progress
from extboost.errors import UsageError
from extboost.options.training import CvOptions

SHOWN_ROUNDS = 20


@flags_of(CvOptions, Display)
def cv(*sources: Sources, shards: StoreFolders = None, **given: Any) -> None:
    """Cross-validate: at random, by entity or forward in time.

    Example: extboost cv --shards store/ --folds 5 --early-stopping-rounds 20 --refit --model model.json
    """
    started, display = time.monotonic(), Display.taken_from(given)
    if given.get("model"):
        check_model_path(given["model"], sources)
    elif given.get("refit"):
        raise UsageError("--refit trains a model on all the rows. Say where to write it with --model.")
    with showing_progress(quiet=display.quiet):
        result = extboost.cv(store_or_source("cv", sources, shards), **given)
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
