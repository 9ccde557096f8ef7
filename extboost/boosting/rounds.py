"""The boosting loop: grow, score, report, and decide whether to go on."""

from collections.abc import Generator
from dataclasses import dataclass

from extboost.binning.bins import Bins
from extboost.boosting.booster import Booster
from extboost.boosting.standing import Standing
from extboost.boosting.validation import Validation
from extboost.errors import UsageError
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


def boost(
    booster: Booster, validation: Validation, bins: Bins, options: TrainOptions, start: Standing, last: int
) -> Generator[Standing]:
    """Add to `start.trees` until there are `last` rounds. Yields after each round that another may follow."""
    trees, eta = start.trees, start.eta
    with stage("Training", last - start.rounds, "rounds") as advance:
        for number in range(start.rounds, last):
            finish = booster.next_round(eta)
            trees += trees_of(finish.forest, bins, finish.values)
            validation.score(finish)
            end = RoundEnd(number, validation.latest(), validation.best_round, eta)
            is_ended = any([callback(end) for callback in options.callbacks])  # noqa: C419 - each hears of the last round
            if not (is_ended or 0 < (eta := end.eta) < float("inf")):
                raise UsageError(f"A callback set eta to {eta!r}. It must be above 0.")
            patience, best = options.early_stopping_rounds, validation.best_round
            is_stale = bool(patience and best is not None and number - best >= patience)
            if not (is_ended or is_stale):
                yield Standing(number + 1, trees, validation.history, best, eta, booster.drawn(bins))
            advance(1, _status(end))
            if is_stale:
                log.info("Stopped early: nothing has beaten round %d, which the model ends with.", best)
            if is_ended or is_stale:
                break


def _status(end: RoundEnd) -> str:
    return "  ".join(f"{name} {m} {score:.6g}" for name, scores in end.scores.items() for m, score in scores.items())
