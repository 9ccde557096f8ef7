"""Gradient-boosted trees for data larger than RAM."""

from typing import TYPE_CHECKING, Any

from extboost.errors import BudgetError, ClusterError, DataError, ExtboostError, StoreError, UsageError

# Lazy, so that `--help` waits for neither numba nor pyarrow.
lazy from extboost.boosting.train import train
lazy from extboost.folds.cv import CrossValidation, cv
lazy from extboost.ingestion.ingest import ingest
lazy from extboost.interop.export import export
lazy from extboost.model.model import Model, load
lazy from extboost.report.timeline import Timeline
lazy from extboost.report.write import write_report
lazy from extboost.store.store import Store, open_store
lazy from extboost.store.verify import verify

# The estimators are apart from the rest, or `import *` and `help` would need scikit-learn.
if TYPE_CHECKING:
    from extboost.interop.estimators import ExtBoostClassifier as ExtBoostClassifier
    from extboost.interop.estimators import ExtBoostRanker as ExtBoostRanker
    from extboost.interop.estimators import ExtBoostRegressor as ExtBoostRegressor
else:

    def __getattr__(name: str) -> Any:
        if name not in ("ExtBoostClassifier", "ExtBoostRanker", "ExtBoostRegressor"):
            raise AttributeError(f"module 'extboost' has no attribute {name!r}")
        from extboost.interop import estimators

        return getattr(estimators, name)


__version__ = "0.1.0"
__all__ = [
    "BudgetError",
    "ClusterError",
    "CrossValidation",
    "DataError",
    "ExtboostError",
    "Model",
    "Store",
    "StoreError",
    "Timeline",
    "UsageError",
    "cv",
    "export",
    "ingest",
    "load",
    "open_store",
    "train",
    "verify",
    "write_report",
]
