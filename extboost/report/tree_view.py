"""The top of a tree as nested lists, which the style sheet lays out from left to right."""

from collections.abc import Sequence

import numpy as np

from extboost.model.feature import Feature
from extboost.model.shap import reach_of, shares_of
from extboost.model.tree import LEAF, Tree
from extboost.report.markup import Html, html, name, signed, value_text

LEVELS = 4
_LISTED = 3
_UP, _DOWN = "37 99 184", "224 123 26"
_NOTHING = Html("")


def tree_view(tree: Tree, features: Sequence[Feature]) -> Html:
    reach = reach_of(tree)
    averages, leaves = _below(tree)
    strongest = abs(averages[: 2 ** (LEVELS + 1)]).max() or 1

    def branch(node: int, level: int, condition: Html) -> Html:
        children, more = _NOTHING, ""
        if tree.feature[node] != LEAF and level < LEVELS:
            left, feature = int(tree.left[node]), features[tree.feature[node]]
            sides = [branch(left + side, level + 1, _condition(tree, node, feature, side)) for side in (0, 1)]
            children = html(t"<ul>{sides[0]}{sides[1]}</ul>")
        elif tree.feature[node] != LEAF:
            more = f" · {leaves[node]:,} leaves"
        colour, strength = _UP if averages[node] > 0 else _DOWN, min(abs(averages[node]) / strongest, 1)
        tint = f"rgb({colour} / {strength / 4:.0%})"
        figures = html(t"<small><b>{signed(averages[node])}</b> · {reach[node]:.1%}{more}</small>")
        return html(t'<li><div style="background:{tint}">{condition}{figures}</div>{children}</li>')

    return html(t'<div class="tree"><ul>{branch(0, 0, Html("All rows"))}</ul></div>')


def _below(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the average of the leaves below it, and their number."""
    shares, averages, leaves = shares_of(tree), tree.value.copy(), np.ones(len(tree.left), int)
    for node in np.flatnonzero(tree.feature != LEAF)[::-1]:
        children = slice(tree.left[node], tree.left[node] + 2)
        averages[node], leaves[node] = shares[children] @ averages[children], leaves[children].sum()
    return averages, leaves


def _condition(tree: Tree, node: int, feature: Feature, side: int) -> Html:
    takes_missing = bool(tree.missing_left[node]) != bool(side)
    test: Html | str | None
    if feature.vocabulary:
        right = set(tree.right_categories[node])
        test = _categories(feature, [code for code in range(feature.codes) if (code in right) == bool(side)])
    elif tree.threshold[node] == -np.inf:
        test = "has a value" if side else None
    else:
        test = f"{'≥' if side else '<'} {value_text(feature, tree.threshold[node])}"
    if takes_missing:
        test = html(t"{test} <em>or missing</em>") if test else Html("<em>is missing</em>")
    return html(t"<strong>{name(feature.name, 40)}</strong> <span>{test or 'never'}</span>")


def _categories(feature: Feature, codes: list[int]) -> Html | None:
    assert feature.vocabulary
    values = feature.vocabulary.values
    listed = [name(values[code], 18) if code < len(values) else Html("<em>rare</em>") for code in codes[:_LISTED]]
    more = f" (+{len(codes) - _LISTED:,})" if len(codes) > _LISTED else ""
    return html(t"is {Html(', '.join(listed))}{more}") if codes else None
