"""Random models and awkward data, with a slow and plain scorer to check against."""

import numpy as np
import pyarrow as pa
import pytest

from extboost.binning.bins import Vocabulary
from extboost.losses.task import OBJECTIVES, Task
from extboost.model.model import Feature, Model
from extboost.model.tree import LEAF, Tree
from extboost.options.losses import LossOptions
from extboost.sources.batch import Kind

NUMBERS = [-np.inf, -1e300, -2.5, -0.0, 0.0, 1e-49, 0.1, float(np.float32(0.1)), 1, 20180130, 20180131, 1e300, np.inf]
WORDS = ("größe", "=1+1", *(f"word {index}" for index in range(62)))
FEATURES = (
    Feature("x", Kind.NUMBER),
    Feature("day", Kind.NUMBER, keeps_64_bits=True),
    Feature("city", Kind.CATEGORY, vocabulary=Vocabulary(WORDS, has_rare=True)),
    Feature("size", Kind.CATEGORY, vocabulary=Vocabulary(WORDS[:3], has_rare=False)),
)


def random_tree(random, features):
    feature, left, depth = [], [], [0]
    while len(feature) < len(depth):
        splits = bool(features) and depth[len(feature)] < 6 and random.random() < 0.8
        left.append(len(depth) if splits else LEAF)
        depth += [depth[len(feature)] + 1] * 2 * splits
        feature.append(random.integers(len(features)) if splits else LEAF)
    sets = {
        node: tuple(np.flatnonzero(random.random(features[index].codes) < 0.5).tolist())
        for node, index in enumerate(feature)
        if index != LEAF and features[index].vocabulary
    }
    nodes = len(feature)
    value, gain, cover = random.normal(size=nodes), *random.random((2, nodes))
    missing_left = random.random(nodes) < 0.5
    return Tree(
        np.int32(feature), np.int32(left), random.choice(NUMBERS, nodes), missing_left, sets, value, gain, cover
    )


def goes_left(model, tree, node, row):
    feature = model.features[tree.feature[node]]
    value = row[feature.name]
    if feature.vocabulary:
        known = feature.vocabulary.values
        if value is None or not (value in known or feature.vocabulary.has_rare):
            return tree.missing_left[node]
        return (known.index(value) if value in known else len(known)) not in tree.right_categories[node]
    if value is None or np.isnan(value) or (value == 0 and model.zero_as_missing):
        return tree.missing_left[node]
    with np.errstate(over="ignore"):
        return (value if feature.keeps_64_bits else float(np.float32(value))) < tree.threshold[node]


@pytest.fixture
def plain_margins():
    def margins(model, table):
        result = np.tile(model.intercept, (len(table), 1))
        for position, row in enumerate(table.to_pylist()):
            for index, tree in enumerate(model.trees):
                node = 0
                while tree.feature[node] != LEAF:
                    node = tree.left[node] + (not goes_left(model, tree, node, row))
                result[position, index % len(model.intercept)] += tree.value[node]
        return result[:, 0] if len(model.intercept) == 1 else result

    return margins


@pytest.fixture
def make_model():
    def make(objective="reg:squarederror", classes=None, features=FEATURES, seed=0, options=None, **fields):
        random = np.random.default_rng(seed)
        loss = OBJECTIVES[objective](LossOptions(**options or {}), len(classes) if "multi" in objective else 1)
        return Model(
            task=Task(loss, classes, "y"),
            intercept=random.normal(size=loss.outputs),
            features=features,
            trees=[random_tree(random, features) for _ in range(6 * loss.outputs)],
            **{"input_names": tuple(feature.name for feature in features), **fields},
        )

    return make


@pytest.fixture
def table():
    random = np.random.default_rng(1)
    numbers = {name: random.choice([*NUMBERS, np.nan], 301) for name in ("day", "x")}
    size, city = (random.choice([*WORDS[:count], "new", None], 301).tolist() for count in (3, 64))
    return pa.table({"id": np.arange(301), "size": size, "city": pa.array(city).dictionary_encode(), **numbers})
