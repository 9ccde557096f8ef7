"""The TreeSHAP kernel: a tile of rows visits every node of one tree at a time, a vector of rows at a step.

Of a path's splits on one feature, let z be the share of the cover that passes them all, and o be 1 if the row does.
Shapley's weights are Beta integrals, so a leaf gives feature i

    value * integral over t in (0, 1) of  product_j f_j(t) * g_i(t),   f = z (1 - t) + o t,   g = (o - z) / f

The integrand is a polynomial of a degree below the number of features on the path, and Gauss-Legendre quadrature at
half as many *points* is exact for it. The *products* are carried down the tree, and their *sums* over the leaves, times
the values, back up. Each edge credits its feature with the sum below it times the change that it makes to g, so a
feature's repeated splits telescope. The work is nodes * points a row, and no division depends on the row.
"""

import numpy as np

from extboost.model.walk import ABREAST, _child  # numba's cache misses edits to these: touch this file after one
from extboost.runtime.jit import helper, kernel, loop

# A row's state at an edge, among the path's edges on the same feature. Floats, to fill the same vector lanes.
_FOLLOWS, _STRAYS, _STRAYED = 2.0, 1.0, 0.0
_NODE, _FEATURE, _NEXT_SIDE, _EARLIER = range(4)  # of a level of the path
PATH_FIELDS = 4
_LEAF = -1

Array = np.ndarray
u64 = np.uint64


@loop
def _route(tests: Array, jumps: Array, sets: Array | None, tiles: Array, node: int, children: Array) -> None:
    for group in range(u64(len(tiles))):
        keys = tiles[group]
        for lane in range(ABREAST):
            children[group * u64(ABREAST) + u64(lane)] = _child(tests, jumps, sets, keys, u64(lane), u64(node))


@helper
def _mark(earlier: Array, children: Array, child: int, rows: u64, states: Array) -> None:
    for row in range(rows):
        state = _FOLLOWS if children[row] == child else _STRAYS
        states[row] = state if earlier[row] == _FOLLOWS else _STRAYED


@helper
def _by_state(state: float, follows: float, strays: float, strayed: float) -> float:
    other = strays if state == _STRAYS else strayed
    return follows if state == _FOLLOWS else other


@helper
def _edge(t: float, before: float, share: float) -> tuple[float, float, float, float]:
    """The factor on f for a row that follows and one that strays here, then the change in g for each."""
    z = before * share
    f, over_earlier_f = z * (1 - t) + t, 1 / (before * (1 - t) + t)
    earlier_g = (1 - before) * over_earlier_f
    return f * over_earlier_f, z * (1 - t) * over_earlier_f, (1 - z) / f - earlier_g, -1 / (1 - t) - earlier_g


@loop
def _descend(points: Array, before: float, share: float, states: Array, rows: u64, above: Array, below: Array) -> None:
    for point in range(len(points)):
        follows, strays, _, _ = _edge(points[point], before, share)
        parent, child = above[point], below[point]
        for row in range(rows):
            child[row] = parent[row] * _by_state(states[row], follows, strays, share)


@loop
def _leaf(
    points: Array,
    before: float,
    share: float,
    value: float,
    states: Array,
    rows: u64,
    products: Array,
    sums: Array,
    credit: Array,
) -> None:
    """`_descend` and `_ascend` in one, for half of all edges."""
    for point in range(len(points)):
        follows, strays, gained, lost = _edge(points[point], before, share)
        product, total = products[point], sums[point]
        for row in range(rows):
            state = states[row]
            part = product[row] * _by_state(state, value * follows, value * strays, value * share)
            total[row] += part
            credit[row] += part * _by_state(state, gained, lost, 0.0)


@loop
def _ascend(
    points: Array, before: float, share: float, states: Array, rows: u64, below: Array, above: Array, credit: Array
) -> None:
    for point in range(len(points)):
        _, _, gained, lost = _edge(points[point], before, share)
        child, parent = below[point], above[point]
        for row in range(rows):
            part = child[row]
            child[row] = 0.0
            parent[row] += part
            credit[row] += part * _by_state(states[row], gained, lost, 0.0)


@helper
def _earlier_level(path: Array, level: int) -> int:
    """The last level whose edge tests the feature that `level` splits, or 0, whose edge tests nothing."""
    for above in range(level - 1, -1, -1):
        if path[above, _FEATURE] == path[level, _FEATURE]:
            return above + 1
    return 0


@kernel
def add_credits(
    tests: Array,
    jumps: Array,
    sets: Array | None,
    nodes: Array,
    heads: Array,
    rules: Array,
    tiles: Array,
    count: int,
    path: Array,
    passing: Array,
    children: Array,
    states: Array,
    products: Array,
    sums: Array,
    credits: Array,
) -> None:
    """Add the trees' Shapley values to `credits` (features, rows). No index is checked.

    tests, jumps, sets, tiles  as in `walk.add_trees`; `count` of the tiles' rows are used
    nodes   (nodes,) records: feature, left, share of the parent's cover, value
    heads   (trees, 2) root and number of points; no tree is a single leaf
    rules   (most points + 1, 2, most points) the points and weights of each quadrature

    The rest is scratch space with an entry for each level, which describes its node and the edge into it:
    path (PATH_FIELDS), passing (z), children and states (rows), products and sums (most points, rows).
    `sums` must be 0, and is left so.
    """
    rows = u64(count)
    passing[0] = 1.0
    for row in range(rows):
        states[0, row] = _FOLLOWS
    for tree in range(len(heads)):
        points = rules[heads[tree, 1], 0, : heads[tree, 1]]
        for point in range(len(points)):
            for row in range(rows):
                products[0, point, row] = rules[len(points), 1, point]
        level, path[0, _NODE], path[0, _NEXT_SIDE] = 0, heads[tree, 0], 0
        while level or path[0, _NEXT_SIDE] < 2:
            node, side = path[level, _NODE], path[level, _NEXT_SIDE]
            if side == 2:
                level -= 1
                before, credit = passing[path[level, _EARLIER]], credits[path[level, _FEATURE]]
                _ascend(
                    points, before, nodes[node].share, states[level + 1], rows, sums[level + 1], sums[level], credit
                )
                continue
            if side == 0:
                path[level, _FEATURE] = nodes[node].feature
                path[level, _EARLIER] = _earlier_level(path, level)
                _route(tests, jumps, sets, tiles, node, children[level])
            path[level, _NEXT_SIDE] += 1
            child, earlier, own = nodes[node].left + side, path[level, _EARLIER], states[level + 1]
            before, share = passing[earlier], nodes[child].share
            _mark(states[earlier], children[level], child, rows, own)
            if nodes[child].feature == _LEAF:
                credit = credits[path[level, _FEATURE]]
                _leaf(points, before, share, nodes[child].value, own, rows, products[level], sums[level], credit)
            else:
                _descend(points, before, share, own, rows, products[level], products[level + 1])
                level += 1
                path[level, _NODE], path[level, _NEXT_SIDE], passing[level] = child, 0, before * share
        for point in range(len(points)):
            for row in range(rows):
                sums[0, point, row] = 0.0
