"""Gradient-boosted trees for data larger than RAM."""

from extboost.errors import BudgetError, DataError, ExtboostError, StoreError, UsageError

# Lazy, so that `--help` waits for neither numba nor pyarrow.
lazy from extboost.boosting.train import train
lazy from extboost.folds.cv import CrossValidation, cv
lazy from extboost.ingestion.ingest import ingest
lazy from extboost.model.model import Model, load
lazy from extboost.store.store import Store, open_store
lazy from extboost.store.verify import verify

__all__ = [
    "BudgetError",
    "CrossValidation",
    "DataError",
    "ExtboostError",
    "Model",
    "Store",
    "StoreError",
    "UsageError",
    "cv",
    "ingest",
    "load",
    "open_store",
    "train",
    "verify",
]
