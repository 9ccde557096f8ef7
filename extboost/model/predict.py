"""Predictions, and the other answers, as arrays."""

from collections.abc import Generator
from typing import Any

import numpy as np

from extboost.errors import UsageError
from extboost.model.answers import Contributions, Leaves, Margins, Predictions
from extboost.model.scoring import Scorer
from extboost.options.scoring import PredictOptions
lazy from extboost.model.model import Model
lazy from extboost.model.remote import cluster_pieces


def answer_for(model: Model, options: PredictOptions) -> Margins:
    if not (options.margin or options.leaves or options.contributions):
        return model.answer(Predictions)
    if sum(map(bool, (options.margin, options.leaves, options.contributions))) > 1:
        raise UsageError("An array holds one of margin, leaves and contributions. Ask for each in a call of its own.")
    return model.answer(Margins if options.margin else Leaves if options.leaves else Contributions)


def pieces_of(scorer: Scorer, answer: Margins) -> Generator[np.ndarray]:
    return scorer.map(lambda batch: answer.of(batch.rows, scorer.offset(batch), scorer.cells(batch)), "Predicting")


def predict_batches(model: Model, data: Any, options: PredictOptions) -> Generator[np.ndarray]:
    answer = answer_for(model, options)
    if options.on_cluster:
        return cluster_pieces(model, data, options)
    return pieces_of(Scorer(model, data, options, [answer]), answer)


def predict(model: Model, data: Any, options: PredictOptions) -> np.ndarray:
    answer = answer_for(model, options)
    direct = None if options.na_values or options.column_names or options.on_cluster else model.matrix_scorer
    if direct and (result := direct.predict(data, answer, options.threads)) is not None:
        return result
    scorer = None if options.on_cluster else Scorer(model, data, options, [answer])
    result, done = answer.blank((scorer and scorer.source.rows) or 0), 0
    for piece in pieces_of(scorer, answer) if scorer else cluster_pieces(model, data, options):
        if done + len(piece) > len(result):  # grown in place, since joining the pieces would hold them twice
            result.resize((done + len(piece), *piece.shape[1:]), refcheck=False)
        result[done : done + len(piece)] = piece
        done += len(piece)
    return result
