"""The boosting loop: grow, score, report, and decide whether to go on."""

from dataclasses import dataclass

from extboost.binning.bins import Bins
from extboost.boosting.booster import Booster
from extboost.boosting.validation import Validation
from extboost.errors import UsageError
from extboost.model.tree import Tree
from extboost.options.training import TrainOptions
from extboost.runtime.progress import log, stage
from extboost.trees.export import trees_of


@dataclass
class RoundEnd:
    """What a callback is told after each round."""

    round: int  # from 0, counting those of an initial model
    scores: dict[str, dict[str, float]]  # by validation set, then by metric
    best_round: int | None
    eta: float  # a callback may set this, for the rounds to come


def boost(booster: Booster, validation: Validation, bins: Bins, options: TrainOptions, first: int) -> list[Tree]:
    """The trees of the rounds from number `first` on."""
    trees, eta = [], options.eta
    with stage("Training", options.rounds, "rounds") as advance:
        for number in range(first, first + options.rounds):
            finish = booster.next_round(eta)
            trees += trees_of(finish.forest, bins, eta)
            validation.score(finish)
            end = RoundEnd(number, validation.latest(), validation.best_round, eta)
            advance(1, _status(end))
            if any([callback(end) for callback in options.callbacks]):  # noqa: C419 - each hears of the last round
                break
            if not 0 < (eta := end.eta) < float("inf"):
                raise UsageError(f"A callback set eta to {eta!r}. It must be above 0.")
            patience, best = options.early_stopping_rounds, validation.best_round
            if patience and best is not None and number - best >= patience:
                log.info("Stopped early: nothing has beaten round %d, which the model ends with.", best)
                break
    return trees


def _status(end: RoundEnd) -> str:
    return "  ".join(f"{name} {m} {score:.6g}" for name, scores in end.scores.items() for m, score in scores.items())
