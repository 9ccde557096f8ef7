"""What is being learned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from extboost.errors import UsageError
from extboost.options.base import Options


@dataclass(frozen=True, kw_only=True)
class LossOptions(Options):
    objective: Any = None
    """The loss to minimise, such as reg:squarederror or binary:logistic. Default: chosen from the label."""
    positive_label: str | None = None
    """Which of two labels is the positive class."""
    scale_pos_weight: float = 1.0
    """Multiplies the weight of positive rows under the logistic loss."""
    max_delta_step: float | None = None
    """Largest size of a leaf value before eta. Default, or 0: no limit."""
    num_class: int | None = None
    """The number of outputs of a custom objective. Otherwise the classes are counted from the label."""
    tweedie_variance_power: float = 1.5
    """For reg:tweedie: from 1 (Poisson) up to 2 (gamma)."""
    huber_slope: float = 1.0
    """For reg:pseudohubererror: the residual at which the loss turns from squared to absolute."""
    quantile_alpha: Sequence[float] = ()
    """For reg:quantileerror: the quantiles to predict, ascending. Default: 0.5."""
    lambdarank_num_pair_per_sample: int = 32
    """For ranking: each of this many top rows of a query is paired with every row below it."""
    ndcg_exp_gain: bool = True
    """For ranking: relevance r is worth 2^r - 1, rather than r."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("objective", lambda value: isinstance(value, str) or callable(value), "a name or a function")
        for name in ("scale_pos_weight", "huber_slope"):
            self.require(name, lambda value: 0 < value < math.inf, "above 0")
        self.require("max_delta_step", lambda step: 0 <= step < math.inf, "0 or more")
        self.require_whole("num_class", 1, 10_000)
        self.require("tweedie_variance_power", lambda power: 1 <= power < 2, "at least 1 and below 2")
        self.require(
            "quantile_alpha",
            lambda levels: all(low < high for low, high in pairwise([0, *levels, 1])),
            "ascending numbers between 0 and 1",
        )
        self.require_whole("lambdarank_num_pair_per_sample", 1, 2**31)
        if self.positive_label is not None and callable(self.objective):
            raise UsageError("A custom objective gets the labels as they are. Leave out --positive-label.")
