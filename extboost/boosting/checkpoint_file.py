"""The checkpoint file, described in docs/recovery.md. Trees are raw arrays, so that a large one is quickly written."""

import math
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from extboost.binning.bins import Bins
from extboost.boosting.fixed_point import Scale
from extboost.boosting.standing import Drawn, Standing
from extboost.errors import DataError, UsageError
from extboost.model.checks import NOT_A_CATEGORY, check_tree
from extboost.model.tree import NODE_ARRAYS, Tree
from extboost.runtime.sealed import SealedFormat, require
from extboost.trees.replay import first_right_codes

VERSION = 1
_FORMAT = SealedFormat("checkpoint", b"EXTBCKPT", VERSION, DataError, "Delete it, and train from the start.")


@dataclass(frozen=True)
class Heading:
    recipe: dict[str, Any]  # all that the model depends on; see recipe.py
    rounds: int
    seconds: float  # of training that it holds


def write(file: BinaryIO, heading: Heading, standing: Standing, outputs: int) -> None:
    standing, drawn = standing.alone(outputs), standing.drawn
    trees = standing.trees + (drawn.trees if drawn else [])
    header = vars(heading) | {
        "history": standing.history,
        "best_round": standing.best_round,
        "eta": float(standing.eta),
        "scale": drawn and {"factors": drawn.scale.factors.tolist(), "is_short": drawn.scale.is_short},
    }
    sets = [_flat_sets(tree) for tree in trees]
    sizes = np.array([(len(tree.left), len(own)) for tree, own in zip(trees, sets, strict=True)], np.int64)
    arrays = {name: [getattr(tree, name) for tree in trees] for name in NODE_ARRAYS}
    _FORMAT.write(file, header, arrays | {"sizes": [sizes], "sets": sets})


def _flat_sets(tree: Tree) -> np.ndarray:
    """For each category split: its node, how many codes go right, and those."""
    entries = ((node, len(codes), *codes) for node, codes in tree.right_categories.items())
    return np.fromiter(chain.from_iterable(entries), np.int32)


def read_heading(path: Path) -> Heading:
    with _FORMAT.reading(path, with_arrays=False) as (header, _):
        return Heading(dict(header["recipe"]), int(header["rounds"]), float(header["seconds"]))


def read_standing(path: Path, bins: Bins, outputs: int, curves: list[tuple[str, str]]) -> Standing:
    """`curves` are the validation sets and metrics that it must have a history of."""
    with _FORMAT.reading(path) as (header, arrays):
        rounds, best, scale = header["rounds"], header["best_round"], header["scale"]
        trees = _trees(arrays, bins)
        require(type(rounds) is int and rounds > 0, "its rounds are not a number")
        require(len(trees) == (rounds + bool(scale)) * outputs, "the trees do not match the rounds")
        require(0 < header["eta"] < math.inf, "its eta is out of range")
        require(type(best) is int and 0 <= best < rounds if curves else best is None, "its best round is out of range")
        history: dict[str, dict[str, list[float]]] = {name: {} for name, _ in curves}
        for name, metric in curves:
            history[name][metric] = list(map(float, header["history"][name][metric]))
            require(len(history[name][metric]) == rounds, "the history does not match the rounds")
        drawn = _drawn(trees[-outputs:], trees[-2 * outputs : -outputs], scale) if scale else None
        return Standing(rounds, trees[: rounds * outputs], history, best, header["eta"], drawn)


def _drawn(provisional: list[Tree], latest: list[Tree], scale: dict[str, Any]) -> Drawn:
    pairs = zip(provisional, latest, strict=True)
    require(all(np.array_equal(one.left, other.left) for one, other in pairs), "its sample is of other trees")
    factors = np.array(scale["factors"], np.float64).reshape(len(latest), 2)
    require((np.frexp(factors)[0] == 0.5).all(), "its scale is not a power of two")
    return Drawn(provisional, Scale(factors, bool(scale["is_short"])))


def _trees(arrays: dict[str, np.ndarray], bins: Bins) -> list[Tree]:
    types = NODE_ARRAYS | {"sizes": np.int64, "sets": np.int32}
    require(all(arrays[name].dtype == dtype for name, dtype in types.items()), "an array has the wrong type")
    codes, categories = np.full(bins.features, NOT_A_CATEGORY, np.int32), list(bins.vocabularies)
    codes[categories] = bins.code_counts[categories] - 1
    trees: list[Tree] = []
    for (first, first_set), (end, sets_end) in pairwise([(0, 0), *arrays["sizes"].cumsum(axis=0).tolist()]):
        sets = _sets(arrays["sets"][first_set:sets_end].tolist())
        tree = Tree(right_categories=sets, **{name: arrays[name][first:end] for name in NODE_ARRAYS})
        check_tree(tree, codes, f"tree {len(trees)}")
        try:
            first_right_codes(tree, bins)
        except UsageError:
            raise ValueError(f"tree {len(trees)} has a split that is not a cut of the data") from None
        trees.append(tree)
    return trees


def _sets(flat: list[int]) -> dict[int, tuple[int, ...]]:
    sets, at = {}, 0
    while at < len(flat):
        node, count = flat[at : at + 2]
        require(0 <= count <= len(flat) - at - 2, "a list of categories is cut short")
        sets[node], at = tuple(flat[at + 2 : at + 2 + count]), at + 2 + count
    return sets
