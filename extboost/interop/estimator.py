"""What the scikit-learn estimators share: their parameters, and the way to `extboost.train` and back."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, column_or_1d, validate_data

from extboost.boosting.train import train
from extboost.errors import UsageError
from extboost.ingestion.columns import column_number
from extboost.interop.tables import feature_names, is_array, is_frame, renamed, source_of
from extboost.model.model import Model
from extboost.options.reading import Reading
from extboost.options.resources import Resources
from extboost.options.synonyms import ALIASES

# Each an (X, y) tuple or any source; one alone, in a list, or in a dict by name.
type EvalSets = Sequence[Any] | Mapping[str, Any] | str | Path | None
type PerSet = Sequence[ArrayLike | None] | None

_ARGUMENTS = {"label": "y", "weight": "sample_weight", "group": "qid"}


class Estimator(BaseEstimator):
    """The parameters are the options of `extboost.train`, and None asks for its default.

    Those that are not listed, such as `exposure` or `max_cat_threshold`, work as keywords too. `fit` checks them all.
    """

    model_: Model

    def __init__(
        self,
        *,
        n_estimators: int | None = None,
        learning_rate: float | None = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        min_child_weight: float | None = None,
        gamma: float | None = None,
        reg_lambda: float | None = None,
        reg_alpha: float | None = None,
        subsample: float | None = None,
        sampling_method: Literal["uniform", "gradient_based"] | None = None,
        colsample_bytree: float | None = None,
        colsample_bylevel: float | None = None,
        colsample_bynode: float | None = None,
        monotone_constraints: Sequence[str | int] | Mapping[str, int] | None = None,
        interaction_constraints: Sequence[str | Sequence[str | int]] | None = None,
        tree_method: Literal["hist", "approx", "exact"] | None = None,
        max_bin: int | Literal["all"] | None = None,
        objective: str | Callable[..., Any] | None = None,
        scale_pos_weight: float | None = None,
        eval_metric: str | Callable[..., Any] | Sequence[str | Callable[..., Any]] | None = None,
        early_stopping_rounds: int | None = None,
        label: str | None = None,
        categorical: Sequence[str] | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        n_jobs: int | None = None,
        memory: str | int | None = None,
        **options: Any,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name in self._get_param_names()})
        self._options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(super().get_params(deep)) | self._options

    def set_params(self, **params: Any) -> Self:
        listed = self._get_param_names()
        super().set_params(**{name: value for name, value in params.items() if name in listed})
        self._options = self._options | {name: value for name, value in params.items() if name not in listed}
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the gain of all splits."""
        check_is_fitted(self)
        shares = np.zeros(self.n_features_in_)
        positions = {name: at for at, name in enumerate(self._columns, self.model_.sparse_width or 0)}
        for name, gain in self.model_.importance().items():
            shares[positions.get(name, column_number(name))] = gain
        return shares / (shares.sum() or 1)

    def _objective(self, data: Any) -> Any:
        """The objective for `data`, which is a store or a source. None leaves the choice to `extboost.train`."""
        raise NotImplementedError

    def _labels(self, y: ArrayLike, *, reset: bool) -> np.ndarray:
        labels = np.asarray(column_or_1d(y, dtype=np.float64, warn=True))
        assert_all_finite(labels, input_name="y")
        return labels

    def _fit(self, X: Any, roles: Mapping[str, Any], eval_set: EvalSets, **eval_roles: PerSet) -> Self:
        """`roles` has the label, weight and group, or None for each; `eval_roles` has the same for each set."""
        for fitted in ("model_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(fitted, None)
        params, sets = self.get_params(deep=False), _named(eval_set, eval_roles)
        for role in _ARGUMENTS:
            if roles.get(role) is not None and params.get(role) is not None:
                raise UsageError(f"{_ARGUMENTS[role]} and {role}={params[role]!r} both give the {role}. Give only one.")
        if is_array(X) and roles["label"] is None and params["label"] is None:
            raise UsageError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. Or name it with label=."
            )
        # A frame that holds its own label is read as a file is, so that it can be scored without that column.
        self._by_position = is_array(X) and not (is_frame(X) and roles["label"] is None)
        # A validation set has the roles of the training data, so weights on one side need weights on the other.
        is_weighted = any(each.get("weight") is not None for each in (roles, *(own for _, own in sets.values())))
        is_weighted &= params.get("weight") is None
        data = self._source(X, roles, "X", reset=True, is_weighted=is_weighted)
        valid = {name: self._source(*each, name, is_weighted=is_weighted) for name, each in sets.items()}
        if valid and params.get("valid") is not None:
            raise UsageError("eval_set and valid= both give the validation data. Give only one.")
        settled: dict[str, Any] = {"objective": self._objective(data)} | ({"valid": valid} if valid else {})
        self.model_ = model = train(data, **params | settled)
        self._columns = feature_names(data) if self._by_position else list(model.input_names)
        if not self._by_position:
            self.n_features_in_ = len(model.input_names) + (model.sparse_width or 0)
            if model.sparse_width is None and None in map(column_number, model.input_names):
                self.feature_names_in_ = np.array(model.input_names, object)
        return self

    def _source(
        self, X: Any, roles: Mapping[str, Any], name: str, *, reset: bool = False, is_weighted: bool = False
    ) -> Any:
        given = {role: values for role, values in roles.items() if values is not None}
        if not is_array(X):
            for role in given:
                raise UsageError(
                    f"{_ARGUMENTS[role]} goes with an array or a frame. Name the column of a file with {role}=; "
                    "a store knows its own."
                )
            return X
        features = self._checked(X, reset=reset)
        columns = {role: np.asarray(values) for role, values in given.items()}
        if "label" in given:
            columns["label"] = self._labels(given["label"], reset=reset)
        if is_weighted or "weight" in given:
            columns["weight"] = _check_sample_weight(given.get("weight"), features, dtype=np.float64)
        return source_of(self._as_in_training(features), columns, self._reading(), name)

    def _checked(self, X: Any, *, reset: bool = False) -> Any:
        """A frame stays one, with its categories and times. Columns go by name if training read them from a source."""
        if not is_array(X) or (is_frame(X) and not self._by_position):
            return X
        if is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False)

    def _as_in_training(self, X: Any) -> Any:
        return renamed(X, getattr(self, "feature_names_in_", None)) if self._by_position and is_array(X) else X

    def _options_of(self, options: type) -> dict[str, Any]:
        names, params = {field.name for field in dataclasses.fields(options)}, self.get_params(deep=False)
        return {name: value for name, value in params.items() if value is not None and ALIASES.get(name, name) in names}

    def _reading(self) -> Reading:
        return Reading(**self._options_of(Reading))

    def _scoring_options(self) -> dict[str, Any]:
        return self._options_of(Reading) | self._options_of(Resources)

    def _predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(self._as_in_training(self._checked(X)), **self._scoring_options())


def _named(eval_set: EvalSets, roles: Mapping[str, PerSet]) -> dict[str, tuple[Any, dict[str, Any]]]:
    """Each set's features and roles. Those without names are numbered as XGBoost does it."""
    if not isinstance(eval_set, Mapping):
        listed = [] if eval_set is None else eval_set if isinstance(eval_set, list) else [eval_set]
        eval_set = {f"validation_{index}": each for index, each in enumerate(listed)}
    for role, given in roles.items():
        if given is not None and len(given) != len(eval_set):
            raise UsageError(f"eval_set has {len(eval_set)} sets, so the {role}s must be a list of as many arrays.")
    sets = {}
    for index, (name, each) in enumerate(eval_set.items()):
        is_pair = isinstance(each, tuple) and bool(each) and is_array(each[0])
        if is_pair and len(each) != 2:
            raise UsageError("A set in eval_set is (X, y). Its weights go in sample_weight_eval_set.")
        features, label = each if is_pair else (each, None)
        sets[name] = features, {"label": label} | {role: given[index] for role, given in roles.items() if given}
    return sets
