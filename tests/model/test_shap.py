import json
import math
import tracemalloc
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.sparse import random_array

from extboost.binning.bins import Vocabulary
from extboost.model.feature import Feature
from extboost.model.forest import DenseCells, SparseCells
from extboost.model.shap import Explainer
from extboost.model.tree import LEAF, Tree
from extboost.sources.batch import Kind

NO_CELLS = DenseCells(np.empty(0, np.float32), 1, np.empty((0, 2), np.int64))


def numbers(count):
    return tuple(Feature(f"f{index}", Kind.NUMBER) for index in range(count))


def cells_of(x):
    return DenseCells(np.float32(x).ravel(), x.shape[1], np.arange(x.shape[1]).repeat(2).reshape(-1, 2))


def table_cells(explainer, features, table):
    cells = np.empty((len(features), len(table)), np.float32)
    for index, feature in enumerate(features):
        column = table[feature.name].combine_chunks()
        explainer.put_cells(index, column if feature.vocabulary else column.to_numpy(), cells[index])
    return DenseCells(cells.ravel(), 1, np.array([[index, index * len(table)] for index in range(len(features))]))


def worth(tree, known, goes_left, node=0):
    """The expected value of a tree when only the `known` features of a row are."""
    if tree.feature[node] == LEAF:
        return tree.value[node]
    left = tree.left[node]
    if tree.feature[node] in known:
        return worth(tree, known, goes_left, left + (not goes_left[node]))
    covers = tree.cover[left : left + 2] if tree.cover[left : left + 2].any() else (1, 1)
    return sum(cover * worth(tree, known, goes_left, left + side) for side, cover in enumerate(covers)) / sum(covers)


def shapley(tree, count, goes_left):
    """By the definition, from every subset of the features."""
    subsets = [frozenset(each) for size in range(count + 1) for each in combinations(range(count), size)]
    worths = {known: worth(tree, known, goes_left) for known in subsets}
    values = [
        sum(
            (worths[known | {feature}] - worths[known]) / (count * math.comb(count - 1, len(known)))
            for known in subsets
            if feature not in known
        )
        for feature in range(count)
    ]
    return np.array([*values, worths[frozenset()]])


def chain(features, random):
    """A tree whose splits, on these features at 0, each have a leaf on the left."""
    nodes, splits = 2 * len(features) + 1, 2 * np.arange(len(features))
    feature, left = np.full((2, nodes), LEAF, np.int32)
    feature[splits], left[splits] = features, splits + 1
    value, cover = random.normal(size=nodes), random.random(nodes) ** 3
    return Tree(feature, left, np.zeros(nodes), random.random(nodes) < 0.5, {}, value, np.zeros(nodes), cover)


@pytest.mark.parametrize(("classes", "zero_as_missing", "empty"), [(None, False, 0), (("a", "b", "c"), True, 0.4)])
def test_values_are_shapleys(make_model, table, plain_margins, classes, zero_as_missing, empty):
    """The random trees have categories, 64-bit numbers, missing values, repeated features and single leaves."""
    model = make_model("multi:softprob" if classes else "reg:squarederror", classes, zero_as_missing=zero_as_missing)
    random, outputs = np.random.default_rng(0), len(model.intercept)
    for tree in model.trees:
        tree.cover[random.random(len(tree.cover)) < empty] = 0
    explainer = Explainer(model.trees, model.features, outputs, zero_as_missing)
    found = explainer.contributions(len(table), table_cells(explainer, model.features, table))
    margins = plain_margins(model, table).reshape(len(table), outputs)
    np.testing.assert_allclose(found.sum(axis=2) + model.intercept, margins, atol=1e-12)

    checked = np.arange(0, len(table), 15)
    expected = np.zeros_like(found[checked])
    for index, tree in enumerate(model.trees):
        goes_left = np.zeros((len(checked), len(tree.left)), bool)
        for node in np.flatnonzero(tree.feature != LEAF):  # the plain scorer, on a tree of this one split
            own = [node, node, node]
            stump = Tree(
                *([tree.feature[node], LEAF, LEAF], [1, LEAF, LEAF], tree.threshold[own], tree.missing_left[own]),
                *({0: tree.right_categories.get(node)}, [0, 1, 0], None, None),
            )
            goes_left[:, node] = plain_margins(
                replace(model, trees=[stump], intercept=np.zeros(1)), table.take(checked)
            )
        expected[:, index % outputs] += [shapley(tree, len(model.features), row) for row in goes_left]
    np.testing.assert_allclose(found[checked], expected, atol=1e-12)


def test_thirty_levels_that_repeat_features():
    random = np.random.default_rng(0)
    tree = chain(random.integers(7, size=30), random)
    tree.threshold[:] = np.linspace(-3, 0, len(tree.left))
    x = random.normal(1, size=(12, 7))
    found = Explainer([tree], numbers(7), 1).contributions(len(x), cells_of(x))
    expected = [shapley(tree, 7, np.float32(row)[tree.feature] < tree.threshold) for row in x]
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-12)


def test_thirty_different_features_agree_with_exact_fractions():
    random = np.random.default_rng(0)
    tree = chain(np.arange(30), random)
    tree.value[:-1] = 0  # so the tree is one path, whose subsets can be summed by size
    tree.cover[1::2] /= 50
    x = random.normal(2, size=(4, 30))
    found = Explainer([tree], numbers(30), 1).contributions(len(x), cells_of(x))
    shares = [Fraction(right) / (Fraction(left) + Fraction(right)) for left, right in tree.cover[1:].reshape(-1, 2)]
    for row, follows in enumerate((x >= 0).tolist()):
        for feature in range(30):
            by_size = [Fraction(tree.value[-1]) * (follows[feature] - shares[feature])]
            for other in set(range(30)) - {feature}:
                pairs = zip([*by_size, 0], [0, *by_size], strict=True)
                by_size = [without * shares[other] + known * follows[other] for without, known in pairs]
            exact = sum(total / (30 * math.comb(29, size)) for size, total in enumerate(by_size))
            assert found[row, 0, feature] == pytest.approx(float(exact), abs=1e-13)


def test_no_trees_no_splits_and_no_rows():
    leaf = chain(np.empty(0, int), np.random.default_rng(0))
    assert Explainer([leaf, leaf], (), 1).contributions(3, NO_CELLS).tolist() == [[[2 * leaf.value[0]]]] * 3
    assert Explainer([], (), 2).contributions(1, NO_CELLS).tolist() == [[[0], [0]]]
    assert Explainer([leaf], numbers(2), 1).contributions(0, cells_of(np.empty((0, 2)))).shape == (0, 1, 3)


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_sparse_rows_are_explained_as_dense_ones(make_model, zero_as_missing):
    model = make_model(features=numbers(9))
    x = random_array((700, 9), density=0.3, format="csr", rng=0)
    explainer = Explainer(model.trees, model.features, 1, zero_as_missing)
    sparse = SparseCells(x.indptr, x.indices, explainer.entry_cells(x.indices, x.data))
    dense = np.where(x.toarray() == 0, np.nan if zero_as_missing else 0, x.toarray())
    assert (explainer.contributions(700, NO_CELLS, sparse) == explainer.contributions(700, cells_of(dense))).all()


@pytest.mark.parametrize("features", [30, 20_000])
def test_stated_memory_is_what_a_call_takes(features):
    explainer = Explainer([chain(np.arange(30), np.random.default_rng(0))], numbers(features), 1)
    cells = cells_of(np.ones((300, features)))
    explainer.contributions(1, cells)
    tracemalloc.start()
    explainer.contributions(300, cells)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - 300 * explainer.row_bytes == pytest.approx(explainer.scratch_bytes, rel=0.05)


def tree_from_xgboost(entry):
    left = np.int32(entry["left_children"])
    conditions = np.float32(entry["split_conditions"]).astype(np.float64)
    spans = zip(entry["categories_nodes"], entry["categories_segments"], entry["categories_sizes"], strict=True)
    sets = {node: tuple(entry["categories"][start : start + size]) for node, start, size in spans}
    feature = np.where(left == LEAF, LEAF, np.int32(entry["split_indices"]))
    missing_left, cover = np.array(entry["default_left"], bool), np.array(entry["sum_hessian"])
    return Tree(feature, left, conditions, missing_left, sets, conditions, np.zeros(len(left)), cover)


@pytest.mark.parametrize(("depth", "classes"), [(3, 1), (12, 1), (6, 3)])
def test_values_are_xgboosts(depth, classes):
    random = np.random.default_rng(0)
    x = np.float32(random.normal(size=(2000, 12)))
    words, codes = tuple(f"{index:02}" for index in range(40)), random.integers(-1, 40, len(x))
    y = x[:, 0] * x[:, 1] + np.sin(x[:, 2:]).sum(axis=1) + codes % 3
    x[random.random(x.shape) < 0.1] = np.nan
    frame = pd.DataFrame(x).add_prefix("f").assign(word=pd.Categorical.from_codes(codes, words))
    task = {"objective": "multi:softprob", "num_class": classes} if classes > 1 else {}
    data = xgb.DMatrix(frame, np.digitize(y, [0, 2]) if task else y, enable_categorical=True)
    booster = xgb.train({"max_depth": depth, "base_score": 0, "nthread": 1, "max_cat_to_onehot": 4, **task}, data, 5)
    entries = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    trees = list(map(tree_from_xgboost, entries))
    assert any(tree.right_categories for tree in trees)

    features = (*numbers(12), Feature("word", Kind.CATEGORY, vocabulary=Vocabulary(words, has_rare=False)))
    cells = cells_of(np.column_stack([x, np.uint32(codes % 41).view(np.float32)]))
    found = Explainer(trees, features, classes).contributions(len(x), cells)
    expected = booster.predict(data, pred_contribs=True, strict_shape=True)
    np.testing.assert_allclose(found, expected, atol=2e-5)  # XGBoost works in float32
