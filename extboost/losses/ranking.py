"""LambdaMART, as XGBoost's top-k pairing has it."""

import math

import numpy as np

from extboost.errors import DataError
from extboost.losses import pointwise
from extboost.losses.objective import NOT_NEGATIVE, LabelRange, Objective
from extboost.losses.queries import discounts_for, gains_of, order_by, starts_of, top_sums
from extboost.losses.targets import Targets
from extboost.options.losses import LossOptions
from extboost.runtime.jit import summing_kernel

Array = np.ndarray
_PAIRWISE, _NDCG, _MAP = range(3)
GRADES = LabelRange(0, 31, "from 0 to 31 (or use --no-ndcg-exp-gain)")
RELEVANT_OR_NOT = LabelRange(0, 1, "0 or 1")


class _Queries:
    """The queries of a block, with its rows in the order of their scores."""

    def __init__(self, targets: Targets, score: Array) -> None:
        self.starts = starts_of(targets)
        self.firsts, self.sizes = self.starts[:-1], np.diff(self.starts)
        self.order = order_by(score, self.starts)
        self.score, self.label = score.take(self.order), targets.label.take(self.order)
        self.rank = np.arange(len(score)) - self.by_row(self.firsts)

    def by_row(self, by_query: Array) -> Array:
        return np.repeat(by_query, self.sizes)

    def sums(self, by_row: Array) -> Array:
        return np.add.reduceat(by_row, self.firsts)

    def running_sums(self, by_row: Array) -> Array:
        """Cumulative sums that start again with each query."""
        running = by_row.cumsum()
        return running - self.by_row(running[self.firsts] - by_row[self.firsts])


@summing_kernel
def _add_pairs(method: int, top: int, starts: Array, rows: Array, gradient: Array, hessian: Array) -> None:
    """Pair the `top` rows of each query with all rows below them. Everything is in the order of the scores.

    `rows` is (5, rows): score, label, e^(score - the query's best), then two terms of the change in the metric.
    """
    score, label, power, a, b = rows[0], rows[1], rows[2], rows[3], rows[4]
    for query in range(len(starts) - 1):
        first, end = starts[query], starts[query + 1]
        varied, pull = score[first] != score[end - 1], 0.0
        for i in range(first, min(first + top, end)):
            score_i, label_i, power_i, a_i, b_i = score[i], label[i], power[i], a[i], b[i]
            own_gradient = own_hessian = 0.0
            for j in range(np.uint64(i + 1), np.uint64(end)):
                better = label_i > label[j]
                if method == _NDCG:
                    change = abs((a_i - a[j]) * (b_i - b[j]))
                elif method == _MAP:
                    change = abs(a_i - b[j])
                else:
                    change = 1.0
                change = 0.0 if label_i == label[j] else change / (score_i - score[j] + 0.01 if varied else 1.0)
                swapped = power[j] / (power_i + power[j])  # the modelled chance that j beats i
                push = (swapped if better else swapped - 1.0) * change
                curvature = 2.0 * max(swapped * (1.0 - swapped), 1e-16) * change
                gradient[j] += push
                hessian[j] += curvature
                own_gradient -= push
                own_hessian += curvature
                pull += 2.0 * abs(push)
            gradient[i] += own_gradient
            hessian[i] += own_hessian
        norm = math.log1p(pull) / (pull * math.log(2)) if pull > 0 else 1.0
        for i in range(first, end):
            gradient[i] *= norm
            hessian[i] *= norm


class Pairwise(Objective):
    name = "rank:pairwise"
    label_range = NOT_NEGATIVE
    own_options: tuple[str, ...] = ("lambdarank_num_pair_per_sample", "ndcg_exp_gain")
    _method, _metric = _PAIRWISE, "ndcg"

    def __init__(self, options: LossOptions, outputs: int = 1) -> None:
        super().__init__(options)
        self.default_metric = f"{self._metric}@{options.lambdarank_num_pair_per_sample}"

    def gradients(self, targets: Targets, margins: Array, gradient: Array, hessian: Array) -> None:
        queries = _Queries(targets, margins[0])
        rows, pair = np.zeros((5, len(queries.score))), np.zeros((2, len(queries.score)))
        rows[0], rows[1] = queries.score, queries.label
        pointwise.exponentials(queries.score - queries.by_row(queries.score[queries.firsts]), rows[2])
        self._put_terms(queries, rows[3:])
        _add_pairs(self._method, int(self.options.lambdarank_num_pair_per_sample), queries.starts, rows, *pair)
        gradient[0][queries.order], hessian[0][queries.order] = pair

    def _put_terms(self, queries: _Queries, terms: Array) -> None:
        """What `_add_pairs` needs to tell how much swapping two rows changes the metric."""


class Ndcg(Pairwise):
    name = "rank:ndcg"
    _method = _NDCG

    def __init__(self, options: LossOptions, outputs: int = 1) -> None:
        super().__init__(options)
        self.label_range = GRADES if options.ndcg_exp_gain else NOT_NEGATIVE

    def _put_terms(self, queries: _Queries, terms: Array) -> None:
        gains = gains_of(queries.label, self.options.ndcg_exp_gain)
        best = top_sums(gains, gains, queries.starts, int(self.options.lambdarank_num_pair_per_sample))[0]
        terms[1] = discounts_for(queries.starts).take(queries.rank)
        terms[0] = gains / queries.by_row(np.where(best > 0, best, 1))


class Map(Pairwise):
    name = "rank:map"
    label_range = RELEVANT_OR_NOT
    _method, _metric = _MAP, "map"

    def _put_terms(self, queries: _Queries, terms: Array) -> None:
        if ((queries.label != 0) & (queries.label != 1)).any():
            raise DataError(f"{self.name} needs labels that are 0 or 1. Use --objective {Ndcg.name} for grades.")
        label, place = queries.label, queries.rank + 1
        hits, reciprocals = queries.running_sums(label), queries.running_sums(label / place)
        relevant = queries.by_row(np.maximum(queries.sums(label), 1))
        # Swapping rows i above j changes the sum of precisions by terms[0][i] - terms[1][j].
        terms[0] = ((hits + 1 - label) / place - reciprocals) / relevant
        terms[1] = (hits / place - reciprocals + label / place) / relevant
