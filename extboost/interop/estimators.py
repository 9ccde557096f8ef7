"""The scikit-learn estimators. They need the extra `sklearn`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

try:
    from sklearn.base import ClassifierMixin, RegressorMixin
except ModuleNotFoundError as error:
    error.add_note("extboost's estimators need scikit-learn: pip install scikit-learn")
    raise
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d

from extboost.errors import DataError, UsageError
from extboost.interop.classes import class_count, survive_reading
from extboost.interop.estimator import Estimator, EvalSets, PerSet
from extboost.losses.classification import Logistic, Softmax
from extboost.losses.ranking import Ndcg
from extboost.losses.regression import SquaredError
from extboost.store.store import Store

_CLASSIFYING = (Logistic.name, Softmax.name, "multi:softmax")


class _Pointwise(Estimator):
    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        eval_set: EvalSets = None,
        sample_weight_eval_set: PerSet = None,
        verbose: bool | int | None = None,  # XGBoost's; nothing is printed anyway
    ) -> Self:
        """Train on an array, frame or sparse matrix with `y`, or on a store or any source without it."""
        return self._fit(X, {"label": y, "weight": sample_weight}, eval_set, weight=sample_weight_eval_set)


class ExtBoostRegressor(RegressorMixin, _Pointwise):
    """Boosted trees for numbers. The parameters are the options of `extboost.train`; None asks for its default."""

    def _objective(self, data: Any) -> Any:
        params = self.get_params(deep=False)
        has_exposure = "exposure" in data.roles if isinstance(data, Store) else params.get("exposure")
        if params["objective"] in (Softmax.name, "multi:softmax"):
            raise UsageError(f"{params['objective']} predicts classes. Use ExtBoostClassifier.")
        # Left to itself, `train` would take a label of two values for classes.
        return params["objective"] or (None if has_exposure or params.get("init_model") else SquaredError.name)

    def predict(self, X: Any) -> np.ndarray:
        """A value for each row of an array, a frame or any source; with several quantiles, a column for each."""
        return self._predict(X)


class ExtBoostClassifier(ClassifierMixin, _Pointwise):
    """Boosted trees for classes. The parameters are the options of `extboost.train`; None asks for its default."""

    classes_: np.ndarray

    def _fit(self, X: Any, roles: Any, eval_set: EvalSets, **eval_roles: PerSet) -> Self:
        self._spellings: np.ndarray | None = None  # of `classes_`, as the model is given them
        classes = super()._fit(X, roles, eval_set, **eval_roles).model_.task.classes or ()
        if self._spellings is None:
            self.classes_ = self._spellings = np.array(sorted(classes))
        self._order = [classes.index(label) for label in self._spellings.tolist()]
        return self

    def _labels(self, y: ArrayLike, *, reset: bool) -> np.ndarray:
        labels = np.asarray(column_or_1d(y, warn=True))
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        found, numbers = np.unique(labels, return_inverse=True)
        if reset:
            if len(found) == 1:
                raise DataError(f"y has one class, {found.tolist()[0]!r}. A classifier needs two or more.")
            self.classes_ = found
            self._spellings = found if survive_reading(found, self._reading()) else np.arange(len(found))
        if self._spellings is None:  # training read its own labels
            return labels
        known = dict(zip(self.classes_.tolist(), self._spellings.tolist(), strict=True))
        if unknown := [label for label in found.tolist() if label not in known]:
            raise DataError(f"eval_set has the class {unknown[0]!r}, which y lacks. Stratify the split by class.")
        return np.array([known[label] for label in found.tolist()])[numbers]

    def _objective(self, data: Any) -> str:
        params = self.get_params(deep=False)
        asked = params["objective"]
        if asked not in (None, *_CLASSIFYING):
            raise UsageError(f"A classifier's objective is {Logistic.name} or {Softmax.name}, not {asked!r}.")
        if asked not in (None, Logistic.name):
            return Softmax.name
        # XGBClassifier's parameters say binary:logistic however many classes there are.
        count = class_count(data, params["label"], self._reading()) if self._spellings is None else len(self._spellings)
        if count is None and asked is None:
            raise UsageError(f"The data can be read only once. Name the objective: {Logistic.name} or {Softmax.name}.")
        return Logistic.name if count in (None, 2) else Softmax.name

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column of probabilities for each of `classes_`."""
        scores = self._predict(X)
        return (np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores)[:, self._order]

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row of an array, a frame or any source."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class ExtBoostRanker(Estimator):
    """Boosted trees that order the rows of each query. The parameters are the options of `extboost.train`."""

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        qid: ArrayLike | None = None,
        eval_set: EvalSets = None,
        sample_weight_eval_set: PerSet = None,
        eval_qid: PerSet = None,
        verbose: bool | int | None = None,
    ) -> Self:
        """Each row's query is in `qid`, or in the column that `group=` names. A query's rows must be together."""
        if qid is None and y is not None and self.get_params(deep=False).get("group") is None:
            raise UsageError('Ranking needs the query of each row. Pass qid, or name its column with group="name".')
        roles = {"label": y, "weight": sample_weight, "group": qid}
        return self._fit(X, roles, eval_set, weight=sample_weight_eval_set, group=eval_qid)

    def _objective(self, data: Any) -> Any:
        params = self.get_params(deep=False)
        return params["objective"] or (None if params.get("init_model") else Ndcg.name)

    def predict(self, X: Any) -> np.ndarray:
        """A score for each row of an array, a frame or any source. Within a query, the greatest ranks first."""
        return self._predict(X)

    def score(self, X: Any, y: ArrayLike | None = None, qid: ArrayLike | None = None) -> float:
        """The objective's own metric, such as ndcg@32. Greater is better."""
        check_is_fitted(self)
        data = self._source(X, {"label": y, "group": qid}, "X")
        (score,) = self.model_.evaluate(data, **self._scoring_options())["metrics"].values()
        return float(score)
