"""The trained model, as users hold it."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from extboost.errors import UsageError
from extboost.losses.task import Task
from extboost.model import evaluate, file, output, predict
from extboost.model.answers import BIAS, Margins, TrainingColumns
from extboost.model.columns import implied_width
from extboost.model.drift import Expected
from extboost.model.feature import Feature
from extboost.model.forest import Forest
from extboost.model.matrix import MatrixScorer
from extboost.model.tree import LEAF, Tree
from extboost.options.base import method_keywords_of
from extboost.options.scoring import EvaluateOptions, PredictOptions, WriteOptions

__all__ = ["Feature", "Model", "load"]


@dataclass(eq=False, repr=False, kw_only=True)
class Model:
    """Boosted trees with all that they need to score new rows."""

    task: Task
    intercept: np.ndarray  # (outputs,) margin
    features: tuple[Feature, ...]  # those that some tree uses
    trees: list[Tree]  # round by round: tree i adds to output i % outputs
    input_names: tuple[str, ...] = ()  # all named training features, in order: the columns of a bare array
    sparse_width: int | None = None
    width: int | None = None  # of training data with numbered columns, if the last of them went unused
    reading: Mapping[str, Any] = field(default_factory=dict)  # the options that said what its values mean
    roles: Mapping[str, str] = field(default_factory=dict)
    zero_as_missing: bool = False
    parameters: dict[str, Any] = field(default_factory=dict)
    history: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    best_round: int | None = None
    best_score: float | None = None
    summary: dict[str, Any] | None = None  # the timings of the run that trained it; never saved

    def __post_init__(self) -> None:
        self.task.objective.centre = float(self.intercept[0])
        if self.width and self.width <= implied_width([*self.input_names, *self.roles.values()]):
            self.width = None  # so that the file is the same as from named columns
        self._answers: dict[type[Margins], Margins] = {}
        self._shortened: Model | None = None

    def __repr__(self) -> str:
        return f"<extboost.Model: {self.task.objective.name}, {self.rounds} rounds, {len(self.features)} features used>"

    @property
    def rounds(self) -> int:
        return len(self.trees) // self.task.objective.outputs

    @cached_property
    def forest(self) -> Forest:
        """The trees as the kernel reads them, packed when first needed."""
        return Forest(self.trees, self.features, self.zero_as_missing)

    @cached_property
    def expected(self) -> Expected | None:
        """What new rows are compared with, if training recorded it."""
        return Expected(self.features, self.zero_as_missing) if any(each.seen for each in self.features) else None

    @cached_property
    def matrix_scorer(self) -> MatrixScorer | None:
        return MatrixScorer.of(self)

    @property
    def contribution_names(self) -> list[str]:
        """The last axis of `predict(contributions=True)`: every training feature in order, then the bias."""
        return [*TrainingColumns(self).names(), BIAS]

    def answer(self, kind: type[Margins]) -> Margins:
        """What turns cells into one kind of result, built when first needed."""
        if kind not in self._answers:
            self._answers[kind] = kind(self)
        return self._answers[kind]

    def _first(self, rounds: int | None) -> Model:
        """This model cut to `rounds`. The latest cut is kept, so that repeated calls pack its trees once."""
        if rounds is None or rounds == self.rounds:
            return self
        if rounds > self.rounds:
            raise UsageError(f"--rounds is {rounds:,}, but the model has {self.rounds:,}. Ask for that many or fewer.")
        cut = self._shortened
        if cut is None or cut.rounds != rounds:
            cut = self._shortened = replace(self, trees=self.trees[: rounds * self.task.objective.outputs])
        return cut

    @method_keywords_of(PredictOptions)
    def predict(self, data: Any, options: PredictOptions) -> np.ndarray:
        """For each row of any source: the value, the probability of the positive class, or one for each class.

        `margin` gives the same shape, `leaves` (rows, trees), and `contributions` one more axis: `contribution_names`.
        """
        return predict.predict(self._first(options.rounds), data, options.following(self.reading))

    @method_keywords_of(PredictOptions)
    def predict_batches(self, data: Any, options: PredictOptions) -> Iterator[np.ndarray]:
        """What `predict` returns, in pieces and in bounded memory."""
        return predict.predict_batches(self._first(options.rounds), data, options.following(self.reading))

    @method_keywords_of(WriteOptions)
    def write_predictions(self, data: Any, options: WriteOptions) -> dict[str, Any]:
        """Write a row of predictions for each row of `data`.

        Returns the `output`, its `rows`, its `columns`, and in `drift` the columns of `data` unlike training's.
        """
        return output.write_predictions(self._first(options.rounds), data, options.following(self.reading))

    @method_keywords_of(EvaluateOptions)
    def evaluate(self, data: Any, options: EvaluateOptions) -> dict[str, Any]:
        """`metrics` by name, over the `rows` that have a label; the others are counted in `rows_left_out`.

        With `by`, `segments` has a record for each value of that column: its metrics, and actual and predicted totals.
        """
        return evaluate.evaluate(self._first(options.rounds), data, options.following(self.reading))

    def importance(self, by: Literal["gain", "cover", "count"] = "gain") -> dict[str, float]:
        """The total gain, the total cover or the number of each feature's splits, greatest first."""
        if by not in ("gain", "cover", "count"):
            raise UsageError(f"Importance goes by 'gain', 'cover' or 'count', not {by!r}.")
        totals = np.zeros(len(self.features))
        for tree in self.trees:
            splits = tree.feature != LEAF
            np.add.at(totals, tree.feature[splits], 1 if by == "count" else getattr(tree, by)[splits])
        return {self.features[index].name: float(totals[index]) for index in np.argsort(-totals, kind="stable")}

    def describe(self) -> dict[str, Any]:
        """An overview, ready for JSON."""
        classes = self.task.classes
        overview = {
            "objective": self.task.objective.name,
            "label": self.task.label_name,
            "classes": classes,
            "rounds": self.rounds,
            "trees": len(self.trees),
            "leaves": sum(int((tree.feature == LEAF).sum()) for tree in self.trees),
            "features": len(self.input_names) + (self.sparse_width or 0),
            "features_used": len(self.features),
            "roles": self.roles,
            **({"reading": self.reading} if self.reading else {}),
            "parameters": self.parameters,
            "best_round": self.best_round,
            "best_score": self.best_score,
            "importance": self.importance(),
        }
        return dict(file.json_ready(overview))

    def save(self, path: str | Path) -> None:
        """Write the model as JSON. The file appears whole or not at all."""
        with file.reserved(Path(path)) as write:
            write(self)


def given_model(given: Any) -> Model:
    """A model, the one in a file, or that of a fitted estimator."""
    model = load(Path(given)) if isinstance(given, str | os.PathLike) else getattr(given, "model_", given)
    if not isinstance(model, Model):
        raise UsageError(f"A model, its file or a fitted estimator is needed, not a {type(given).__name__}.")
    return model


def load(path: str | Path) -> Model:
    """Read a model that `Model.save` or `extboost train` wrote."""
    return Model(**file.read(Path(path)))
