"""Gradient-boosted trees for data larger than RAM."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from extboost.errors import BudgetError, DataError, ExtboostError, StoreError, UsageError

if TYPE_CHECKING:
    from extboost.boosting.train import train
    from extboost.ingestion.ingest import ingest
    from extboost.model.model import Model, load
    from extboost.store.store import Store, open_store

__all__ = [
    "BudgetError",
    "DataError",
    "ExtboostError",
    "Model",
    "Store",
    "StoreError",
    "UsageError",
    "ingest",
    "load",
    "open_store",
    "train",
]

# Loaded on first use, so that `--help` waits for neither numba nor pyarrow.
_HOMES = {
    "Model": "model.model",
    "Store": "store.store",
    "ingest": "ingestion.ingest",
    "load": "model.model",
    "open_store": "store.store",
    "train": "boosting.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'extboost' has no attribute {name!r}")
    return getattr(import_module(f"extboost.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
