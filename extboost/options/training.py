"""How trees are grown. Names, meanings and defaults are XGBoost's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from extboost.errors import UsageError
from extboost.options.base import Options
from extboost.options.ingest import StoreOptions
from extboost.options.losses import LossOptions

DEEPEST = 30


@dataclass(frozen=True, kw_only=True)
class TreeOptions(Options):
    eta: float = 0.3
    """Learning rate: each tree's leaf values are multiplied by it."""
    max_depth: int = 6
    """Most levels of splits in a tree."""
    reg_lambda: float = 1.0
    """L2 penalty on leaf values."""
    reg_alpha: float = 0.0
    """L1 penalty on leaf values."""
    gamma: float = 0.0
    """Least gain for a split."""
    min_child_weight: float = 1.0
    """Least sum of hessians in a child."""
    cat_smooth: float = 10.0
    """Added to a category's hessian when categories are ordered, so that rare ones do not lead by chance."""
    cat_l2: float = 10.0
    """Further L2 penalty on the gain of a split over more than four categories."""
    max_cat_threshold: int = 64
    """Most categories that a split picks out."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("eta", lambda eta: 0 < eta < math.inf, "above 0")
        self.require_whole("max_depth", 1, DEEPEST)
        self.require_whole("max_cat_threshold", 1)
        for name in ("reg_lambda", "reg_alpha", "gamma", "min_child_weight", "cat_smooth", "cat_l2"):
            self.require(name, lambda value: 0 <= value < math.inf, "0 or more")


@dataclass(frozen=True, kw_only=True)
class TrainOptions(StoreOptions, TreeOptions, LossOptions):
    rounds: int = 100
    """Boosting rounds."""
    valid: Any = None
    """Data to score after each round."""
    metric: Sequence[str] = ()
    """Metrics for the validation data. Default: the objective's own."""
    early_stopping_rounds: int | None = None
    """Stop after this many rounds without a better validation score, and keep the best model."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_whole("rounds", 1)
        self.require_whole("early_stopping_rounds", 1)
        if self.early_stopping_rounds and self.valid is None:
            raise UsageError("--early-stopping-rounds needs data to score. Add --valid.")
