"""Predictions as arrays."""

from collections import deque
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import numpy as np

from extboost.model.forest import DenseCells, as_cells
from extboost.model.scoring import FEW_ROWS, Scorer
from extboost.options.scoring import PredictOptions
from extboost.runtime.threads import map_ahead, thread_count
from extboost.sources.batch import Kind

if TYPE_CHECKING:
    from extboost.model.model import Model

_PIECE_VALUES = 2**20  # cells and margins that a thread holds at a time


def predict_batches(model: "Model", data: Any, options: PredictOptions) -> Generator[np.ndarray, None, None]:
    scorer = Scorer(model, data, options)
    return scorer.map(scorer.predictions, "Predicting")


def predict(model: "Model", data: Any, options: PredictOptions) -> np.ndarray:
    if _is_plain_matrix(model, data, options):
        return _predict_matrix(model, data, options)
    scorer = Scorer(model, data, options)
    pieces = scorer.map(scorer.predictions, "Predicting")
    predictions, done = _empty(model, scorer.source.rows or 0), 0
    for piece in pieces:
        if done + len(piece) > len(predictions):  # grown in place, since joining the pieces would hold them twice
            predictions.resize((done + len(piece), *piece.shape[1:]), refcheck=False)
        predictions[done : done + len(piece)] = piece
        done += len(piece)
    return predictions


def _empty(model: "Model", rows: int) -> np.ndarray:
    outputs = model.task.objective.outputs
    return np.empty(rows if outputs == 1 else (rows, outputs))


def matrix_places(model: "Model") -> np.ndarray | None:
    """Each feature and its column in a bare array; None if some input needs more than a numeric conversion."""
    if model.sparse_width is not None or model.roles.keys() & {"offset", "exposure"}:
        return None
    position = {name: index for index, name in enumerate(model.input_names)}
    if any(feature.kind is not Kind.NUMBER or feature.name not in position for feature in model.features):
        return None
    pairs = [(index, position[feature.name]) for index, feature in enumerate(model.features)]
    return np.array(pairs, np.int64).reshape(-1, 2)


def _is_plain_matrix(model: "Model", data: Any, options: PredictOptions) -> bool:
    """Whether the kernel can take the rows as they lie, without the readers."""
    return (
        type(data) in (np.ndarray, np.memmap)
        and data.shape[1:] == (len(model.input_names),)
        and data.dtype in (np.float32, np.float64)
        and not (options.na_values or options.column_names)
        and model.matrix_places is not None
    )


def _predict_matrix(model: "Model", matrix: np.ndarray, options: PredictOptions) -> np.ndarray:
    forest, places, objective = model.forest, model.matrix_places, model.task.objective
    assert places is not None
    predictions = _empty(model, len(matrix))
    threads = 1 if len(matrix) <= FEW_ROWS else thread_count(options.threads)
    step = max(min(_PIECE_VALUES // (matrix.shape[1] + objective.outputs), -(-len(matrix) // threads)), 1)

    def score(top: int) -> None:
        rows = matrix[top : top + step]
        cells = as_cells(rows) if forest.only_rounds else forest.matrix_cells(rows, places)
        margins = np.repeat(model.intercept[:, None], len(rows), axis=1)
        forest.add_to(margins, DenseCells(cells.ravel(), matrix.shape[1], places))
        predictions[top : top + step] = objective.transform(margins)

    tops = range(0, len(matrix), step)
    deque(map_ahead(score, tops, threads) if threads > 1 else map(score, tops), maxlen=0)
    return predictions
