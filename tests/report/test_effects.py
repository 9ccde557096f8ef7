import itertools

import numpy as np
import pandas as pd
import pytest

import extboost
from extboost.report import effects
from extboost.report.effects import effects_of


@pytest.fixture(scope="module")
def crossed():
    """Every combination once. The features are independent, so cover gives the same averages as the rows do."""
    levels = {"a": [*range(9), np.nan], "b": np.linspace(-1, 1, 7), "word": ["p", "q", "r", "s", None]}
    frame = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))
    y = np.sin(frame["a"].fillna(20)) * (2 + frame["b"]) + frame["word"].isin(["q", None]) * frame["b"] ** 2
    return frame, y.to_numpy()


def averages(frame, effect, predict):
    feature = effect.feature
    values = [*feature.vocabulary.values, None] if feature.vocabulary else [-99, *effect.cuts, np.nan]
    found = [predict(frame.assign(**{feature.name: [value] * len(frame)})).mean(axis=0) for value in values]
    return np.array(found) - predict(frame).mean(axis=0)


def test_effects_are_the_average_predictions(crossed):
    frame, y = crossed
    model = extboost.train((frame, y), rounds=10, max_depth=6)
    found = effects_of(model, [0, 1, 2], [0])
    assert [len(effect.cuts) for effect in found] == [8, 6, 0]
    for effect in found:
        np.testing.assert_allclose(effect.margins[0], averages(frame, effect, model.predict), atol=1e-9)


def test_each_output_has_its_own_trees(crossed):
    frame, y = crossed
    model = extboost.train((frame, y), objective="reg:quantileerror", quantile_alpha=[0.1, 0.5, 0.9], rounds=3)
    alone = extboost.train((frame, y), rounds=1)
    alone.features, alone.trees = model.features, model.trees[2::3]
    effect = effects_of(model, [0], [2])[0]
    assert effect.margins.any()
    assert (effect.margins == effects_of(alone, [0], [0])[0].margins).all()


def test_thinned_cuts_keep_their_values(crossed, monkeypatch):
    frame, y = crossed
    model = extboost.train((frame, y), rounds=10)
    monkeypatch.setattr(effects, "MOST_CUTS", 3)
    effect = effects_of(model, [0], [0])[0]
    assert len(effect.cuts) == 3
    np.testing.assert_allclose(effect.margins[0], averages(frame, effect, model.predict), atol=1e-9)
