"""A model as XGBoost's JSON, which Treelite reads too."""

import json
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np

from extboost.binning.cuts import to_float32
from extboost.errors import DataError
from extboost.interop.mapping import categories_of, names_of, positions_of, width_of
from extboost.losses.classification import Logistic, Softmax
from extboost.losses.custom import Custom
from extboost.losses.objective import Objective
from extboost.losses.ranking import Pairwise
from extboost.losses.regression import Poisson, SquaredError, Tweedie
from extboost.losses.robust import Quantile
from extboost.model.model import Model
from extboost.model.tree import LEAF, Tree

_VERSION = [3, 4, 0]
_NO_PARENT = 2**31 - 1
_BEYOND_FLOAT32 = 1e39  # strict JSON that is read as infinity
# Where XGBoost keeps an objective's own options.
_OPTION_GROUPS = {
    "reg:pseudohubererror": "pseudo_huber_param",
    "reg:quantileerror": "quantile_loss_param",
    "count:poisson": "poisson_regression_param",
    "reg:tweedie": "tweedie_regression_param",
    "multi:softprob": "softmax_multiclass_param",
}


def refuse_inexact(model: Model) -> None:
    """XGBoost rounds a value to float32 before it compares, so it can send a row the other way at a 64-bit split."""
    is_wide = np.array([each.keeps_64_bits and not each.vocabulary for each in model.features] + [False])
    inexact: set[int] = set()
    for tree in model.trees:
        compares = (tree.feature != LEAF) & (tree.threshold > -np.inf)
        is_rounded = is_wide[tree.feature] | (to_float32(tree.threshold) != tree.threshold)
        inexact.update(tree.feature[compares & is_rounded].tolist())
    if inexact:
        names = ", ".join(repr(model.features[index].name) for index in sorted(inexact))
        raise DataError(
            f"The model splits {names} more finely than the 32-bit numbers of XGBoost's format can. "
            "Ingest and train again with --float32, or make the values smaller, as by subtracting the least."
        )
    leaves = (tree.value[tree.feature == LEAF] for tree in model.trees)
    if not all(np.isfinite(to_float32(values)).all() for values in (model.intercept, *leaves)):
        raise DataError("The model's predictions are too large for XGBoost's 32-bit numbers. Scale the label down.")


def pieces(model: Model, names_categories: bool) -> Iterator[str]:
    """The text of the file, a tree at a time. XGBoost matches categories by their names, which Treelite refuses."""
    outputs, count, width = model.task.objective.outputs, len(model.trees), width_of(model)
    positions = np.array([*positions_of(model), 0], np.int64)  # LEAF indexes the last entry
    codes = np.array([feature.codes for feature in model.features] + [0])
    categories = {int(at): categories_of(each) for at, each in zip(positions, model.features, strict=False)}
    categories = {position: names for position, names in categories.items() if names}
    listed = width if categories or names_of(model) else 0  # a sparse source may have millions of columns
    learner = {
        "attributes": {},
        "feature_names": names_of(model),
        "feature_types": ["c" if position in categories else "float" for position in range(listed)],
        "learner_model_param": _shape(model.task.objective, width),
        "objective": _objective(model.task.objective),
    }
    recoded = width if categories and names_categories else 0
    forest = {
        "cats": _encodings([categories.get(position, []) for position in range(recoded)]),
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(count)},
        "iteration_indptr": list(range(0, count + 1, outputs)),
        "tree_info": [index % outputs for index in range(count)],
    }
    yield f'{{"version":{_json(_VERSION)},"learner":{{{_members(learner)},'
    yield f'"gradient_booster":{{"name":"gbtree","model":{{{_members(forest)},"trees":['
    for index, tree in enumerate(model.trees):
        # The intercept goes into the first round's leaves. As base_score it would give way to a base_margin, and
        # would be rounded as a probability.
        start = model.intercept[index] if index < outputs else 0.0
        size = {"num_deleted": 0, "num_feature": width, "num_nodes": len(tree.left), "size_leaf_vector": 1}
        entry = {"id": index, "tree_param": _texts(size), **_nodes(tree, start, positions), **_sets(tree, codes)}
        yield f"{',' * bool(index)}\n{{{_members(entry)}}}"
    yield "\n]}}}}\n"


def _shape(objective: Objective, width: int) -> dict[str, str]:
    classes = objective.outputs if isinstance(objective, Softmax) else 0
    at_no_margin = 0.5 if isinstance(objective, Logistic) else 1.0 if isinstance(objective, Tweedie) else 0.0
    return _texts(
        {
            "base_score": [at_no_margin] * objective.outputs,
            "boost_from_average": 0,
            "num_class": classes,
            "num_feature": width,
            "num_target": 1 if classes else objective.outputs,
        }
    )


def _objective(objective: Objective) -> dict[str, Any]:
    name, options = objective.name, {key: getattr(objective.options, key) for key in objective.own_options}
    if isinstance(objective, Custom):  # it predicts its margins
        name, options = SquaredError.name, {}
    elif isinstance(objective, Softmax):
        options = {"num_class": objective.outputs}
    elif isinstance(objective, Quantile):
        options = {"quantile_alpha": objective.levels}
    elif isinstance(objective, Poisson) and options["max_delta_step"] is None:
        options = {"max_delta_step": 0}
    elif isinstance(objective, Pairwise):
        return {"name": name, "lambdarank_param": _texts(options) | {"lambdarank_pair_method": "topk"}}
    return {"name": name, _OPTION_GROUPS.get(name, "reg_loss_param"): _texts(options)}


def _encodings(columns: list[list[str]]) -> dict[str, Any]:
    """Each column's categories by code, from which XGBoost recodes a frame's. It holds and sorts signed bytes."""
    encodings, order = [], list[int]()
    for names in columns:
        spellings = [np.frombuffer(name.encode(), np.int8).tolist() for name in names]
        offsets = [0, *accumulate(map(len, spellings))] if names else []
        encodings.append({"offsets": offsets, "values": [byte for spelling in spellings for byte in spelling]})
        order += sorted(range(len(names)), key=spellings.__getitem__)
    segments = [0, *accumulate(map(len, columns))] if columns else []
    return {"enc": encodings, "feature_segments": segments, "sorted_idx": order}


def _nodes(tree: Tree, start: float, positions: np.ndarray) -> dict[str, np.ndarray]:
    splits = tree.feature != LEAF
    parents = np.full(len(splits), _NO_PARENT)
    parents[tree.left[splits]] = parents[tree.left[splits] + 1] = np.flatnonzero(splits)
    return {
        "parents": parents,
        "left_children": tree.left,
        "right_children": np.where(splits, tree.left + 1, LEAF),
        "split_indices": positions[tree.feature],
        "split_conditions": np.where(splits, tree.threshold, tree.value + start),
        "default_left": tree.missing_left.astype(np.int8),
        "base_weights": tree.value + start,
        "loss_changes": tree.gain,
        "sum_hessian": tree.cover,
    }


def _sets(tree: Tree, codes: np.ndarray) -> dict[str, Any]:
    counts = codes[tree.feature]
    nodes = np.flatnonzero(counts).tolist()
    # XGBoost refuses an empty set, so a split that picks out only missing values lists a code that no category has.
    sets = [sorted(tree.right_categories.get(node) or [int(counts[node])]) for node in nodes]
    return {
        "split_type": (counts > 0).astype(np.int8),
        "categories_nodes": nodes,
        "categories_segments": [0, *accumulate(map(len, sets))][:-1],
        "categories_sizes": list(map(len, sets)),
        "categories": [code for listed in sets for code in listed],
    }


def _texts(parameters: dict[str, Any]) -> dict[str, str]:
    """XGBoost's parameters are all strings."""
    plain = {name: np.asarray(value).tolist() for name, value in parameters.items()}
    return {name: _json(int(value) if isinstance(value, bool) else value) for name, value in plain.items()}


def _members(entry: dict[str, Any]) -> str:
    return ",".join(f'"{key}":{_json(value)}' for key, value in entry.items())


def _json(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        # Nine digits give back any float32, and a number without a point would be taken for an integer.
        rounded = to_float32(value).astype(np.float64).clip(-_BEYOND_FLOAT32, _BEYOND_FLOAT32)
        return f"[{','.join(f'{number:.8e}' if number else '0.0' for number in rounded.tolist())}]"
    # XGBoost does not decode \u escapes.
    return json.dumps(value, default=np.ndarray.tolist, ensure_ascii=False, separators=(",", ":"))
