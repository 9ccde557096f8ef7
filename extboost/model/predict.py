"""Predictions as arrays."""

from collections.abc import Generator
from typing import Any

import numpy as np

from extboost.model.scoring import Scorer
from extboost.options.scoring import PredictOptions
lazy from extboost.model.model import Model


def predict_batches(model: Model, data: Any, options: PredictOptions) -> Generator[np.ndarray]:
    scorer = Scorer(model, data, options)
    return scorer.map(scorer.predictions, "Predicting")


def predict(model: Model, data: Any, options: PredictOptions) -> np.ndarray:
    direct = None if options.na_values or options.column_names else model.matrix_scorer
    if direct and (predictions := direct.predict(data, options.threads)) is not None:
        return predictions
    scorer = Scorer(model, data, options)
    pieces = scorer.map(scorer.predictions, "Predicting")
    predictions, done = model.task.objective.blank_predictions(scorer.source.rows or 0), 0
    for piece in pieces:
        if done + len(piece) > len(predictions):  # grown in place, since joining the pieces would hold them twice
            predictions.resize((done + len(piece), *piece.shape[1:]), refcheck=False)
        predictions[done : done + len(piece)] = piece
        done += len(piece)
    return predictions
