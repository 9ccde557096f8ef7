"""The sieve against the model's own predictions, which share no code with it."""

import numpy as np
import pytest

import extboost
from extboost.trees.sieve import Sieve
from tests import tables


@pytest.mark.parametrize("depth", range(1, 10))
@pytest.mark.parametrize("objective", ["reg:squarederror", "multi:softprob"])
def test_validation_rows_reach_the_leaves_that_prediction_gives_them(monkeypatch, depth, objective):
    def table(rows, seed):
        x, signal = tables.few_valued(rows, seed, 12)
        smooth = np.random.default_rng(seed).normal(size=rows)
        x[:, -1], signal = np.where(smooth > 1, np.nan, smooth), signal + smooth
        return x, np.digitize(signal, [0, 1]) if objective == "multi:softprob" else signal

    made, make = [], Sieve.of
    monkeypatch.setattr(Sieve, "of", lambda *given: made.append(make(*given)) or made[-1])
    held_out = table(70_001, 1)
    model = extboost.train(table(20_000, 0), objective=objective, valid=held_out, rounds=6, max_depth=depth, gamma=0.5)
    ((metric, scores),) = model.history["valid"].items()
    assert scores[-1] == pytest.approx(model.evaluate(held_out)["metrics"][metric], rel=1e-10)
    assert all(made) == (depth <= 8)
