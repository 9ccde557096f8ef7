"""What other boosting libraries call our options, and what becomes of XGBoost's parameters that we lack."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

from extboost.errors import UsageError, suggestion


def _by_their_name(names: Mapping[str, str]) -> dict[str, str]:
    return {theirs: ours for ours, listed in names.items() for theirs in listed.split()}


# XGBoost's names with the very same meaning, which work wherever ours do.
ALIASES = _by_their_name(
    {
        "eta": "learning_rate",
        "rounds": "n_estimators num_boost_round num_round nrounds",
        "reg_lambda": "lambda",
        "reg_alpha": "alpha",
        "gamma": "min_split_loss",
        "seed": "random_state",
        "threads": "nthread n_jobs",
        "metric": "eval_metric",
    }
)
# Names whose meaning or values differ somewhat. They only lead to a suggestion.
OUR_NAMES = _by_their_name(
    {
        "eta": "shrinkage_rate",
        "rounds": "num_rounds num_iterations iterations num_trees",
        "reg_lambda": "lambda_l2 l2_leaf_reg",
        "reg_alpha": "lambda_l1",
        "gamma": "min_split_gain min_gain_to_split",
        "max_depth": "depth",
        "max_leaves": "num_leaves max_leaf_nodes",
        "min_child_weight": "min_sum_hessian_in_leaf",
        "subsample": "bagging_fraction",
        "colsample_bytree": "feature_fraction",
        "seed": "random_seed",
        "threads": "num_threads",
        "objective": "obj",
        "metric": "custom_metric feval",
        "valid": "evals eval_set valid_sets",
        "init_model": "xgb_model",
        "label": "y target",
        "weight": "sample_weight",
        "group": "qid",
        "offset": "base_margin init_score",
        "na_values": "missing",
        "categorical": "categorical_feature cat_features",
    }
)

# XGBoost's training parameters that leave the model as it is, whatever their values.
_HARMLESS = (
    *("verbosity", "silent", "verbose_eval", "validate_parameters", "disable_default_eval_metric", "importance_type"),
    *("enable_categorical", "use_label_encoder", "predictor", "max_cached_hist_node", "use_rmm"),
)
_NO_DROPOUT = "There is no dropout."
_PAIRS = "Ranking always uses normalised top-k pairs, without position debiasing."
# Those that do change it: the values that ask for nothing but what we do, and what to say of any other.
_FIXED: dict[str, tuple[tuple[Any, ...], str]] = {
    "booster": (("gbtree",), "Only plain trees are boosted."),
    "device": (("cpu",), "Training runs on the CPU."),
    "gpu_id": ((-1,), "Training runs on the CPU."),
    "grow_policy": (("depthwise",), "Trees grow level by level."),
    "base_score": ((), "The intercept is fitted; an offset column moves where boosting starts."),
    "boost_from_average": ((True,), "The intercept is always fitted."),
    "num_parallel_tree": ((1,), "A round grows one tree for each output."),
    "multi_strategy": (("one_output_per_tree",), "A round grows one tree for each output."),
    "process_type": (("default",), "Trees are never updated; init_model adds more."),
    "refresh_leaf": ((True,), "Trees are never updated; init_model adds more."),
    "updater": (("grow_quantile_histmaker",), "tree_method chooses how trees grow."),
    "seed_per_iteration": ((False,), "Draws depend only on the seed, the round and the row or feature."),
    "feature_weights": ((), "Features are drawn with equal chances."),
    "feature_types": ((), "Text columns are categories, and categorical names any others."),
    "max_cat_to_onehot": ((4, 2**32 - 1), "Categories are always ordered and split into two sets."),
    "maximize": ((), "Each metric knows its direction; a function of yours has higher_is_better."),
    "missing": ((), "NaN is missing; na_values names more values that are, in the label too."),
    "rate_drop": ((0,), _NO_DROPOUT),
    "skip_drop": ((0,), _NO_DROPOUT),
    "one_drop": ((False,), _NO_DROPOUT),
    "sample_type": (("uniform",), _NO_DROPOUT),
    "normalize_type": (("tree",), _NO_DROPOUT),
    "lambdarank_pair_method": (("topk",), _PAIRS),
    "lambdarank_unbiased": ((False,), _PAIRS),
    "lambdarank_bias_norm": ((1,), _PAIRS),
    "lambdarank_normalization": ((True,), _PAIRS),
    "lambdarank_score_normalization": ((True,), _PAIRS),
}
# XGBoost's ways to ask for the default.
_UNSAID = {"tree_method": "auto", "num_class": 0, "interaction_constraints": "", "monotone_constraints": ""}


def accepted_names(known: Collection[str]) -> set[str]:
    """The `known` options, their aliases, and for training the rest of XGBoost's parameters."""
    aliases = (theirs for theirs, ours in ALIASES.items() if ours in known)
    return {*known, *aliases, *((*_HARMLESS, *_FIXED) if "eta" in known else ())}


def nearest_name(mistyped: str, known: Collection[str]) -> str:
    """A sentence offering one of the `known` options or of the names that go with them, as from `suggestion`."""
    ours = OUR_NAMES.get(mistyped)
    return suggestion(ours, known) if ours and ours in known else suggestion(mistyped, sorted(accepted_names(known)))


def translated(given: Mapping[str, Any], known: Collection[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The values under the `known` names, and the name that each was given by. All are of `accepted_names`.

    None asks for the default, as it does all through XGBoost's `get_params`.
    """
    values: dict[str, Any] = {}
    spelled: dict[str, str] = {}
    for name, value in given.items():
        if value is None or not (setting := _setting(name, value, known)):
            continue
        ours, value = setting
        if ours in values and _comparable(values[ours]) != _comparable(value):
            first = spelled[ours]
            raise UsageError(f"{first}={given[first]!r} and {name}={given[name]!r} are one option. Give only one.")
        values[ours], spelled[ours] = value, name
    return values, spelled


def _setting(name: str, value: Any, known: Collection[str]) -> tuple[str, Any] | None:
    """Our option and its value, or None if nothing needs setting."""
    if name in known:
        return None if name in _UNSAID and _is_among(value, [_UNSAID[name]]) else (name, value)
    if name in ALIASES:
        if ALIASES[name] == "threads" and isinstance(value, Integral) and int(value) <= 0:
            return "threads", None  # all cores
        if name == "random_state" and (draw := getattr(value, "integers", getattr(value, "randint", None))):
            return "seed", int(draw(2**31 - 1))
        return ALIASES[name], value
    if name == "missing" and isinstance(value, Real) and (math.isnan(value) or value == 0):
        return ("zero_as_missing", True) if value == 0 else None
    if name in _HARMLESS or _is_among(value, _FIXED[name][0]):
        return None
    raise UsageError(f"XGBoost's {name}={value!r} cannot be honoured. {_FIXED[name][1]} Leave {name} out.")


def _is_among(value: Any, values: Collection[Any]) -> bool:
    return isinstance(value, str | Real) and value in values


def _comparable(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
