"""A model's trees as text for a person. Names and values are quoted, so that none can drive a terminal."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from extboost.model.feature import Feature
from extboost.model.model import Model
from extboost.model.tree import LEAF, Tree
from extboost.sources.batch import Kind

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def pieces(model: Model) -> Iterator[str]:
    """The text, a tree at a time."""
    outputs, classes = model.task.objective.outputs, model.task.classes
    yield "".join(f"{line}\n" for line in _heading(model))
    for index, tree in enumerate(model.trees):
        number, output = divmod(index, outputs)
        owner = "" if outputs == 1 else f", class {classes[output]!r}" if classes else f", output {output}"
        yield f"\ntree {index} (round {number}{owner})\n" + "".join(f"{line}\n" for line in _lines(tree, model))


def _heading(model: Model) -> Iterator[str]:
    yield f"objective: {model.task.objective.name}"
    yield from (f"{role}: {name!r}" for role, name in sorted(model.roles.items()))
    if classes := model.task.classes:
        is_pair = model.task.objective.outputs == 1
        yield f"positive class: {classes[1]!r}" if is_pair else f"classes: {', '.join(map(repr, classes))}"
    yield f"intercept: {', '.join(f'{margin:.9g}' for margin in model.intercept)}"
    if model.zero_as_missing:
        yield "0 counts as missing"


def _lines(tree: Tree, model: Model) -> Iterator[str]:
    waiting = [(0, 0, "")]
    while waiting:
        node, depth, answer = waiting.pop()
        start, cover = "  " * depth + answer, f"cover {tree.cover[node]:.6g}"
        if tree.feature[node] == LEAF:
            yield f"{start}leaf {tree.value[node]:.9g}  ({cover})"
            continue
        feature, left = model.features[tree.feature[node]], int(tree.left[node])
        yes, no = (left + 1, left) if feature.vocabulary else (left, left + 1)
        test = _test(feature, float(tree.threshold[node]), tree.right_categories.get(node, ()))
        if tree.missing_left[node] == (yes == left):
            test = f"{test} or missing" if test else "is missing"
        yield f"{start}if {feature.name!r} {test or 'in {}'}  (gain {tree.gain[node]:.6g}, {cover})"
        waiting += [(no, depth + 1, "no: "), (yes, depth + 1, "yes: ")]


def _test(feature: Feature, threshold: float, codes: tuple[int, ...]) -> str:
    """Empty if no value passes."""
    if feature.vocabulary:
        values = feature.vocabulary.values
        listed = ", ".join(repr(values[code]) if code < len(values) else "any unlisted" for code in sorted(codes))
        return listed and f"in {{{listed}}}"
    if threshold == -np.inf:
        return ""
    if feature.kind is Kind.TIME:
        with suppress(OverflowError):
            return f"< {(_EPOCH + timedelta(seconds=threshold)).isoformat()}"
    return f"< {threshold if feature.keeps_64_bits else np.float32(threshold)!s}"
