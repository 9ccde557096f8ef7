"""Where a training stands between two rounds. With the data and the options, it settles all that follows."""

from dataclasses import dataclass, replace

from extboost.boosting.fixed_point import Scale
from extboost.model.tree import Tree

History = dict[str, dict[str, list[float]]]  # by validation set, metric and round


@dataclass(frozen=True)
class Drawn:
    """How the next round's gradient-based sample was drawn."""

    trees: list[Tree]  # of the latest round, with their provisional values
    scale: Scale


@dataclass(frozen=True)
class Standing:
    """`trees` and `history` are the training's own, and may have grown since. Only their first `rounds` count."""

    rounds: int  # those of an initial model included
    trees: list[Tree]  # with the store's feature numbers
    history: History
    best_round: int | None
    eta: float
    drawn: Drawn | None

    def alone(self, outputs: int) -> Standing:
        """With trees and a history of its own, which have only what counts."""
        history = {name: {m: scores[: self.rounds] for m, scores in own.items()} for name, own in self.history.items()}
        return replace(self, trees=self.trees[: self.rounds * outputs], history=history)
