"""Choosing splits, by XGBoost's arithmetic. Every tree method and kind of column ends in `best_prefix`.

A candidate is a *prefix*: the sums of what would go left. Prefixes are integer sums, turned into real numbers by
their tree's `units`, the values of one step of gradient and of hessian.
"""

# Numba, not mypy, settles which machine integer each `int` is.
# mypy: disable-error-code="arg-type, assignment, return-value, call-arg"

from typing import NamedTuple

import numpy as np
from numba import uint64

from extboost.runtime.jit import helper, kernel


class Rules(NamedTuple):
    reg_lambda: float
    reg_alpha: float
    min_child_weight: float
    cat_smooth: float
    cat_l2: float
    max_cat_threshold: float
    sketch_eps: float  # 0 makes every cut a candidate


class Scratch(NamedTuple):
    """One thread's working space; `n` is one more than the most codes in a feature."""

    sums: np.ndarray  # (2, n, 2) int64: a feature's sums by code, in the node and where candidates are proposed
    prefixes: np.ndarray  # (n, 2) int64
    reals: np.ndarray  # (3, _TILE) float64: some prefixes' gradients, hessians and scores
    ranked: np.ndarray  # (2, n) int64: category codes in order of effect, for this feature and for the best
    keys: np.ndarray  # (n,) float64

    @classmethod
    def for_codes(cls, codes: int) -> Scratch:
        n = codes + 1
        sums, prefixes = np.empty((2, n, 2), np.int64), np.empty((n, 2), np.int64)
        return cls(sums, prefixes, np.empty((3, _TILE)), np.empty((2, n), np.int64), np.empty(n))


SCRATCH_BYTES_A_CODE = 72
_TILE = 512  # prefixes scored at a time, which stay in L1
_FEW_CATEGORIES = 4  # so few cannot be ordered by chance, and go unpenalised


@helper
def _real(whole: int) -> float:
    """`float(whole)`, from halves that AVX2 can convert four at a time."""
    return (np.int32(whole >> 32) * 2.0**32 + 2.0**31) + np.int32(whole ^ 0x80000000)


@helper
def _clipped(value: float, lower: float, upper: float) -> float:
    """Quicker than `min` and `max`, which spend instructions on NaN."""
    value = value if value > lower else lower
    return value if value < upper else upper


@helper
def _shrunk(gradient: float, l1: float) -> float:
    return gradient - _clipped(gradient, -l1, l1)


@helper
def _weight(gradient: float, hessian: float, l2: float, l1: float, lower: float, upper: float) -> float:
    return _clipped(-_shrunk(gradient, l1) / (hessian + l2), lower, upper)


@helper
def _score(gradient: float, hessian: float, weight: float, l2: float, l1: float) -> float:
    return -(2.0 * gradient * weight + (hessian + l2) * weight * weight + 2.0 * l1 * abs(weight))


@helper
def _own_weight(node: np.record, units: np.ndarray, rules: Rules) -> float:
    gradient, hessian = node.gradient * units[node.output, 0], node.hessian * units[node.output, 1]
    if hessian <= 0 or hessian < rules.min_child_weight:
        gradient, hessian = 0.0, 1.0
    return _weight(gradient, hessian, rules.reg_lambda, rules.reg_alpha, node.lower, node.upper)


@kernel
def best_prefix(
    prefixes: np.ndarray, count: int, extra: tuple, node: np.record, units: np.ndarray, rules: Rules, l2: float,
    monotone: int, reals: np.ndarray,
) -> int:  # fmt: skip
    """If one of `count` prefixes, each with the sums `extra`, beats the node's gain, record it and return its index.

    Otherwise return -1. Ties go to the earlier. The children, but not the node, are penalised by `l2`.
    """
    gradient_unit, hessian_unit = units[node.output, 0], units[node.output, 1]
    gradient, hessian = node.gradient * gradient_unit, node.hessian * hessian_unit
    l1, least, lower, upper = rules.reg_alpha, max(rules.min_child_weight, hessian_unit), node.lower, node.upper
    own = _score(gradient, hessian, node.weight, rules.reg_lambda, l1)
    gradients, hessians, gains = reals[0], reals[1], reals[2]
    best = -1
    for tile in range(0, count, _TILE):
        part, length = prefixes[tile:].flat, uint64(min(count - tile, _TILE))
        # Few tiles hold a better split. A bound on the gain, without limits on weights or division, rules out the rest.
        hopeful, to_beat = 0, node.gain
        bar = (to_beat + own) * (1 - 1e-9)
        for index in range(length):
            left_g = gradients[index] = _real(part[index + index] + extra[0]) * gradient_unit
            left_h = hessians[index] = _real(part[index + index + uint64(1)] + extra[1]) * hessian_unit
            left, right = _shrunk(left_g, l1), _shrunk(gradient - left_g, l1)
            left_d, right_d = left_h + l2, hessian - left_h + l2
            hopeless = left * left * right_d + right * right * left_d - bar * left_d * right_d < 0
            hopeful += (left_h >= least) & (hessian - left_h >= least) & (not hopeless)
        if not hopeful:
            continue
        for index in range(length):
            left_g, left_h = gradients[index], hessians[index]
            right_g, right_h = gradient - left_g, hessian - left_h
            left = _weight(left_g, left_h, l2, l1, lower, upper)
            right = _weight(right_g, right_h, l2, l1, lower, upper)
            allowed = (left_h >= least) & (right_h >= least) & (monotone * (right - left) >= 0)
            gain = _score(left_g, left_h, left, l2, l1) + _score(right_g, right_h, right, l2, l1) - own
            gains[index] = gain if allowed else 0.0
        for index in range(length):
            if gains[index] > to_beat:
                best, to_beat = tile + np.int64(index), gains[index]
        if best >= tile:
            node.gain = to_beat
            node.left_gradient, node.left_hessian = prefixes[best, 0] + extra[0], prefixes[best, 1] + extra[1]
    return best


@kernel
def best_threshold(
    prefixes: np.ndarray, values: int, node: np.record, units: np.ndarray, rules: Rules, monotone: int,
    reals: np.ndarray,
) -> int:  # fmt: skip
    """`best_prefix` for a column of ordered values, trying the missing rows on the right and then on the left.

    prefixes  (values + 1, 2): the sums of the lowest 0, 1, ... `values` values
    """
    missing = (node.gradient - prefixes[values, 0], node.hessian - prefixes[values, 1])
    best = -1
    for missing_left in range(2 if missing[0] or missing[1] else 1):
        extra = (missing[0] * missing_left, missing[1] * missing_left)
        found = best_prefix(prefixes, values + 1, extra, node, units, rules, rules.reg_lambda, monotone, reals)
        if found >= 0:
            best, node.missing_left = found, missing_left
    return best


@kernel
def search(
    histograms: np.ndarray,
    families: np.ndarray,
    nodes: np.ndarray,
    tables: np.ndarray,
    features: np.ndarray,
    allowed: np.ndarray,
    allowed_row: np.ndarray,
    proposing_slot: np.ndarray,
    units: np.ndarray,
    rules: Rules,
    scratch: Scratch,
) -> None:
    """Record the best split of each node of `families`, and its routing table where it needs one.

    families        (n, 2): a node whose histogram was built, and -1 or its sibling, whose slot holds their parent's
    allowed         (rows, features) bool; `allowed_row` (n, 2) says which row each of those nodes uses
    proposing_slot  with `sketch_eps`: the histogram that proposes each tree's cuts; empty if each node's own does
    """
    for family in range(len(families)):
        built, sibling = families[family, 0], families[family, 1]
        if sibling >= 0:
            parent, child = histograms[nodes[sibling].slot], histograms[nodes[built].slot]
            for place in range(uint64(len(parent))):
                parent[place] -= child[place]
        for member in range(2 if sibling >= 0 else 1):
            number = families[family, member]
            node = nodes[number]
            node.weight = _own_weight(node, units, rules)
            if node.hessian * units[node.output, 1] >= 2 * rules.min_child_weight:
                usable, proposer = (
                    allowed[allowed_row[family, member]],
                    proposing_slot[node.output] if len(proposing_slot) else -1,
                )
                root = nodes[node.output]
                _search_node(histograms, node, root, proposer, tables[number], features, usable, units, rules, scratch)


@helper
def _search_node(
    histograms: np.ndarray, node: np.record, root: np.record, proposer: int, table: np.ndarray, features: np.ndarray,
    usable: np.ndarray, units: np.ndarray, rules: Rules, scratch: Scratch,
) -> None:  # fmt: skip
    histogram, sums, guide, prefixes = histograms[node.slot], scratch.sums[0], scratch.sums[1], scratch.prefixes
    least = max(rules.min_child_weight / units[node.output, 1], 1.0)
    chosen = 0
    for number in range(len(features)):
        feature = features[number]
        if not usable[number] or feature.is_swept:
            continue
        if feature.word < 0 and _stored_hessian(histogram, feature) < least:
            continue
        sums_by_code(histogram, feature, node, sums)
        if feature.is_category:
            found = _best_categories(sums, np.int64(feature.codes), node, units, rules, scratch)
        else:
            values = feature.codes - 1
            if rules.sketch_eps:
                if proposer >= 0:
                    sums_by_code(histograms[proposer], feature, root, guide)
                _merge_to_quantiles(sums, guide if proposer >= 0 else sums, values, rules.sketch_eps)
            gradient = hessian = 0
            for code in range(uint64(values + 1)):
                prefixes[code, 0], prefixes[code, 1] = gradient, hessian
                gradient, hessian = gradient + sums[code, 0], hessian + sums[code, 1]
            found = best_threshold(prefixes, values, node, units, rules, np.int64(feature.monotone), scratch.reals)
        if found >= 0:
            node.feature, chosen = number, found
    if node.feature >= 0:
        _write_route(histogram, node, features[node.feature], chosen, table, scratch)


@helper
def _stored_hessian(histogram: np.ndarray, feature: np.record) -> int:
    hessian = 0
    for place in range(uint64(feature.first_bin), uint64(feature.first_bin + feature.bins)):
        hessian += histogram[place + place + uint64(1)]
    return hessian


@kernel
def sums_by_code(histogram: np.ndarray, feature: np.record, node: np.record, sums: np.ndarray) -> None:
    """Fill `sums[:feature.codes]` from the histogram of `node`."""
    at, codes = uint64(2 * feature.first_bin), uint64(feature.codes)
    if feature.word >= 0 and feature.bins == feature.codes:
        for code in range(codes):
            sums[code, 0], sums[code, 1] = histogram[at + code + code], histogram[at + code + code + uint64(1)]
        return
    for code in range(codes):
        sums[code, 0] = sums[code, 1] = 0
    code, repeats, gradient, hessian = uint64(0), 0, node.gradient, node.hessian
    for value in range(uint64(feature.bins)):
        pair = histogram[at + value + value], histogram[at + value + value + uint64(1)]
        sums[code, 0] += pair[0]
        sums[code, 1] += pair[1]
        gradient, hessian, repeats = gradient - pair[0], hessian - pair[1], repeats + 1
        if repeats == feature.divisor:
            code, repeats = uint64(0) if code + uint64(1) == codes else code + uint64(1), 0
    if feature.word < 0:
        sums[feature.usual_code, 0], sums[feature.usual_code, 1] = gradient, hessian


@helper
def _merge_to_quantiles(sums: np.ndarray, guide: np.ndarray, values: int, eps: float) -> None:
    """Leave cuts only where the guide's hessian passes a multiple of `eps`, by moving sums up to the next such code."""
    total = 0
    for code in range(values):
        total += guide[code, 1]
    step = max(total * eps, 1.0)
    below, goal, gradient, hessian = 0, step, 0, 0
    for code in range(values):
        below += guide[code, 1]
        gradient, hessian = gradient + sums[code, 0], hessian + sums[code, 1]
        sums[code, 0] = sums[code, 1] = 0
        # A value that is heavier than a step gets a cut on both sides.
        if below >= goal or code == values - 1 or guide[code + 1, 1] >= step:
            sums[code, 0], sums[code, 1] = gradient, hessian
            goal, gradient, hessian = (np.floor(below / step) + 1) * step, 0, 0


@helper
def _best_categories(
    sums: np.ndarray, codes: int, node: np.record, units: np.ndarray, rules: Rules, scratch: Scratch
) -> int:
    """Try sending left the categories with the lowest, then the highest, smoothed effect. Missing is one of them.

    Returns how many go left, having put them in `scratch.ranked[1]`, or -1 if the node has a better split.
    """
    ranked, keys, prefixes = scratch.ranked[0], scratch.keys, scratch.prefixes
    gradient_unit, hessian_unit = units[node.output, 0], units[node.output, 1]
    l2 = rules.reg_lambda + (rules.cat_l2 if codes > _FEW_CATEGORIES + 1 else 0.0)
    most, best = int(rules.max_cat_threshold), -1
    for sign in range(1, -2, -2):
        count = 0
        for code in range(codes):  # an insertion sort that keeps only the first `most`
            if not sums[code, 0] | sums[code, 1]:
                continue
            key = sign * sums[code, 0] * gradient_unit / (sums[code, 1] * hessian_unit + rules.cat_smooth)
            if count == most and key >= keys[count - 1]:
                continue
            count = min(count + 1, most)
            place = uint64(count - 1)
            while place and keys[place - uint64(1)] > key:
                keys[place], ranked[place] = keys[place - uint64(1)], ranked[place - uint64(1)]
                place -= uint64(1)
            keys[place], ranked[place] = key, code
        gradient = hessian = 0
        for index in range(count):
            gradient, hessian = gradient + sums[ranked[index], 0], hessian + sums[ranked[index], 1]
            prefixes[index, 0], prefixes[index, 1] = gradient, hessian
        zero = count - count  # not a literal, for which `best_prefix` would be compiled again
        found = best_prefix(prefixes, count + zero, (zero, zero), node, units, rules, l2, zero, scratch.reals)
        if found >= 0:
            best = found + 1
            for index in range(best):
                scratch.ranked[1, index] = ranked[index]
    return best


@helper
def _follow_zero(node: np.record, feature: np.record) -> None:
    if feature.missing_follows >= 0:
        node.missing_left = feature.missing_follows < node.first_right


@helper
def _write_route(
    histogram: np.ndarray, node: np.record, feature: np.record, chosen: int, table: np.ndarray, scratch: Scratch
) -> None:
    """Say which codes go right. `chosen` is how many codes go left."""
    node.first_right, node.by_table = chosen, feature.is_category or feature.bins > feature.codes
    _follow_zero(node, feature)
    if not node.by_table:
        return
    goes_right, sums, missing = scratch.ranked[0], scratch.sums[0], feature.codes - 1
    if feature.is_category:
        sums_by_code(histogram, feature, node, sums)
        for code in range(feature.codes):  # a category that the node never saw joins its heavier child
            goes_right[code] = (sums[code, 0] | sums[code, 1]) != 0 or 2 * node.left_hessian <= node.hessian
        for index in range(chosen):
            goes_right[scratch.ranked[1, index]] = 0
        node.missing_left = not goes_right[missing]
    else:
        for code in range(missing):
            goes_right[code] = code >= chosen
        goes_right[missing] = not node.missing_left
    for place in range(len(table)):
        table[place] = 0
    for value in range(max(feature.bins, feature.codes)):
        table[value >> 3] |= goes_right[uint64(value) // uint64(feature.divisor) % uint64(feature.codes)] << (value & 7)


@kernel
def add_children(
    nodes: np.ndarray, parents: np.ndarray, count: int, features: np.ndarray, units: np.ndarray, rules: Rules
) -> None:
    """Carry out the recorded splits of `parents`. The children are blank records from `nodes[count]` on."""
    for index in range(len(parents)):
        parent = nodes[parents[index]]
        parent.left = count + 2 * index
        left, right = nodes[parent.left], nodes[parent.left + 1]
        left.gradient, left.hessian = parent.left_gradient, parent.left_hessian
        right.gradient, right.hessian = parent.gradient - left.gradient, parent.hessian - left.hessian
        for child in (left, right):
            child.output, child.parent = parent.output, parents[index]
            child.lower, child.upper = parent.lower, parent.upper
            child.weight = _own_weight(child, units, rules)
        monotone, middle = features[parent.feature].monotone, (left.weight + right.weight) / 2
        if monotone > 0:
            left.upper = right.lower = middle
        elif monotone < 0:
            left.lower = right.upper = middle
        # The heavier child gets its histogram by subtraction from the parent's.
        (left if left.hessian > right.hessian else right).slot, parent.slot = parent.slot, -1


@kernel
def reweigh(nodes: np.ndarray, sums: np.ndarray, units: np.ndarray, rules: Rules) -> None:
    """Replace the nodes' sums, given those of the leaves, and their weights."""
    for number in range(len(nodes) - 1, -1, -1):
        node = nodes[number]
        node.gradient, node.hessian = sums[number, 0], sums[number, 1]
        if node.left >= 0:
            left, right = nodes[node.left], nodes[node.left + 1]
            node.gradient, node.hessian = left.gradient + right.gradient, left.hessian + right.hessian
        node.weight = _own_weight(node, units, rules)


@kernel
def sweep(
    feature: int, rows: np.ndarray, codes: np.ndarray, placed: np.ndarray, first: int, nodes: np.ndarray,
    starts: np.ndarray, wanted: np.ndarray, features: np.ndarray, units: np.ndarray, rules: Rules,
    prefixes: np.ndarray, last_codes: np.ndarray, running: np.ndarray, gathered: np.ndarray, reals: np.ndarray,
) -> None:  # fmt: skip
    """Try every distinct value of one sorted column, in the `wanted` ones of `nodes`, which are numbered from `first`.

    placed   (all rows,) PLACED_ROW, for one tree; `gathered` is scratch for a few of them
    starts   where each node's stretch of the scratch arrays `prefixes` and `last_codes` begins
    running  (nodes, 4) scratch: a node's sums so far, its last code, and the place of its last prefix
    """
    for index in range(len(nodes)):
        running[index, 0], running[index, 1], running[index, 2], running[index, 3] = 0, 0, -1, starts[index]
        if wanted[index]:
            prefixes[starts[index], 0] = prefixes[starts[index], 1] = 0
    for tile in range(0, len(rows), len(gathered)):
        some, length = rows[tile:], uint64(min(len(rows) - tile, len(gathered)))
        for index in range(length):  # a loop of its own, so that many cache misses overlap
            gathered[index] = placed[some[index]]
        for index in range(length):
            row, code = gathered[index], np.int64(codes[uint64(tile) + index])
            if row.node >= first and wanted[uint64(row.node - first)]:
                own = running[uint64(row.node - first)]
                at = uint64(own[3] + (own[2] != code))
                own[0] = prefixes[at, 0] = own[0] + np.int64(row.gradient)
                own[1] = prefixes[at, 1] = own[1] + np.int64(row.hessian)
                own[2], own[3], last_codes[at] = code, at, code
    monotone = np.int64(features[feature].monotone)
    for index in range(len(nodes)):
        node, start, values = nodes[index], starts[index], running[index, 3] - starts[index]
        if wanted[index]:
            found = best_threshold(prefixes[start:], values, node, units, rules, monotone, reals)
            if found >= 0:
                node.feature, node.by_table = feature, False
                if 0 < found < values:  # halfway between the node's values on either side
                    node.first_right = (np.int64(last_codes[start + found]) + last_codes[start + found + 1]) // 2 + 1
                else:
                    node.first_right = features[feature].codes - 1 if found else 0
                _follow_zero(node, features[feature])
