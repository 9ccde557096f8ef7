from functools import partial

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as reference

from extboost.errors import DataError, UsageError
from extboost.losses.metrics import metrics_for
from extboost.losses.targets import Targets

ROWS = 3000
random = np.random.default_rng(0)
MARGIN, WEIGHT = random.normal(size=ROWS), random.exponential(size=ROWS)
VALUES = MARGIN + random.normal(size=ROWS)
BINARY, COUNTS = (VALUES > 1) * 1.0, np.floor(np.exp(VALUES / 2))
STARTS = np.array([0, 2, 20, 90, 1000, ROWS])


def score(task, name, label, margins, weight=None):
    (metric,) = metrics_for([name], task)
    margins = np.atleast_2d(margins)
    blocks = np.array_split(np.arange(len(label)), 3)
    targets = (Targets(label[rows], None if weight is None else weight[rows]) for rows in blocks)
    return metric.finish(
        sum(map(metric.partial, targets, (margins.take(rows, axis=1) for rows in blocks), strict=True))
    )


def error_rate(label, predicted, sample_weight):
    return 1 - reference.accuracy_score(label, predicted, sample_weight=sample_weight)


@pytest.mark.parametrize(
    ("name", "options", "label", "predicted", "expected"),
    [
        ("rmse", {}, VALUES, MARGIN, reference.root_mean_squared_error),
        ("rmse", {}, BINARY, expit(MARGIN), reference.root_mean_squared_error),
        ("mae", {}, VALUES, MARGIN, reference.mean_absolute_error),
        ("mape", {}, COUNTS, MARGIN, reference.mean_absolute_percentage_error),
        (
            "pinball",
            {"objective": "reg:quantileerror", "quantile_alpha": 0.8},
            VALUES,
            MARGIN,
            partial(reference.mean_pinball_loss, alpha=0.8),
        ),
        ("poisson-deviance", {"objective": "count:poisson"}, COUNTS, np.exp(MARGIN), reference.mean_poisson_deviance),
        ("gamma-deviance", {"objective": "reg:gamma"}, COUNTS + 1, np.exp(MARGIN), reference.mean_gamma_deviance),
        (
            "tweedie-deviance@1.2",
            {"objective": "reg:tweedie"},
            COUNTS,
            np.exp(MARGIN),
            partial(reference.mean_tweedie_deviance, power=1.2),
        ),
        ("logloss", {}, BINARY, expit(MARGIN), reference.log_loss),
        ("error", {}, BINARY, MARGIN > 0, error_rate),
        (lambda label, predicted: np.abs(label - predicted), {}, BINARY, expit(MARGIN), reference.mean_absolute_error),
    ],
)
@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_means_match_scikit_learn(task_for, name, options, label, predicted, expected, weight):
    actual = score(task_for(label, **options), name, label, MARGIN, weight)
    assert actual == pytest.approx(expected(label, predicted, sample_weight=weight), rel=1e-9)


def test_multiclass_metrics_match_scikit_learn(task_for):
    label, margins = COUNTS % 3, np.round([MARGIN, VALUES, WEIGHT])
    task = task_for(label, objective="multi:softprob")
    loss = reference.log_loss(label, softmax(margins.T, axis=1), sample_weight=WEIGHT)
    assert score(task, "mlogloss", label, margins, WEIGHT) == pytest.approx(loss, rel=1e-9)
    assert score(task, "merror", label, margins, WEIGHT) == pytest.approx(error_rate(label, margins.argmax(0), WEIGHT))


@pytest.mark.parametrize(
    ("name", "expected"), [("auc", reference.roc_auc_score), ("aucpr", reference.average_precision_score)]
)
@pytest.mark.parametrize("rows", [60, 3000, 200_000])
@pytest.mark.parametrize("shape", [lambda x: x, np.round, np.zeros_like, lambda x: x * 1e-7, lambda x: x * 300])
def test_areas_are_within_1e_4(task_for, name, expected, rows, shape):
    random = np.random.default_rng(rows)
    signal, weight = random.normal(size=rows), random.exponential(size=rows)
    label = (signal + random.normal(size=rows) > 1) * 1.0
    task = task_for(label)
    margin = task.objective.intercept(lambda function: function(Targets(label, weight))) + shape(signal)
    assert score(task, name, label, margin, weight) == pytest.approx(
        expected(label, margin, sample_weight=weight), abs=1e-4
    )


def test_auc_of_one_class_is_undefined(task_for):
    assert np.isnan(score(task_for(BINARY), "auc", np.ones(ROWS), MARGIN))


def ranking_score(task_for, name, label, margin, starts=STARTS):
    (metric,) = metrics_for([name], task_for(label, ["group"]))
    return metric.finish(metric.partial(Targets(label, query_starts=starts), margin[None]))


@pytest.mark.parametrize("margin", [MARGIN, np.round(MARGIN)])
def test_ranking_metrics_match_scikit_learn(task_for, margin):
    grades, relevant = COUNTS % 4, BINARY.copy()
    grades[0] = relevant[0] = relevant[2] = 1
    queries = np.split(np.arange(ROWS), STARTS[1:-1])
    for name, top in (("ndcg@10", 10), ("ndcg", None)):
        expected = np.mean([reference.ndcg_score([2 ** grades[rows] - 1], [margin[rows]], k=top) for rows in queries])
        assert ranking_score(task_for, name, grades, margin) == pytest.approx(expected)
    expected = np.mean([reference.average_precision_score(relevant[rows], margin[rows]) for rows in queries])
    assert ranking_score(task_for, "map", relevant, margin) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "label"), [("map@5", BINARY), ("map@5-", BINARY), ("ndcg@3", BINARY * 3), ("ndcg@3-", BINARY)]
)
def test_cut_offs_and_empty_queries_match_xgboost(task_for, name, label):
    xgboost = pytest.importorskip("xgboost")
    data = xgboost.DMatrix(np.zeros((ROWS, 1)), label, base_margin=MARGIN, group=[10] * (ROWS // 10))
    report = xgboost.train({"objective": "rank:pairwise", "eval_metric": name}, data, 1).eval(data)
    actual = ranking_score(task_for, name, label, MARGIN, np.arange(0, ROWS + 1, 10))
    assert actual == pytest.approx(float(report.rpartition(":")[2]))


@pytest.mark.parametrize(
    ("name", "label", "error", "message"),
    [
        ("loglos", BINARY, UsageError, "Did you mean 'logloss'"),
        ("error@0.7", BINARY, UsageError, "no metric"),
        ("auc", VALUES, UsageError, "binary classifier.*rmse"),
        ("mlogloss", BINARY, UsageError, "multiclass.*logloss"),
        ("ndcg@10", BINARY, UsageError, "--group"),
        ("ndcg@0", BINARY, UsageError, "cut-off"),
        ("tweedie-deviance@3", COUNTS, UsageError, "power"),
        ("gamma-deviance", COUNTS, DataError, "above 0"),
        (reference.mean_absolute_error, VALUES, UsageError, "one value for each row"),
    ],
)
def test_refusals(task_for, name, label, error, message):
    with pytest.raises(error, match=message):
        score(task_for(label), name, label, MARGIN)


def test_auc_of_more_weighted_rows_than_float32_can_count(task_for):
    (metric,) = metrics_for(["auc"], task_for([0, 1]))
    generator, scores = np.random.default_rng(1), np.linspace(-4, 4, 3001)
    total, weights = 0, np.zeros((2, len(scores)))
    for _ in range(2**6 + 1):
        level = generator.integers(len(scores), size=2**18)
        label = generator.random(2**18) < expit(scores)[level]
        weight = generator.random(2**18) * (1 + level % 7)
        total = total + metric.partial(Targets(label * 1.0, weight), scores[level][None])
        weights += np.bincount(label * len(scores) + level, weight, weights.size).reshape(2, -1)
    expected = reference.roc_auc_score(
        np.repeat([0, 1], len(scores)), np.tile(scores, 2), sample_weight=weights.ravel()
    )
    assert metric.finish(total) == pytest.approx(expected, abs=1e-4)
