"""How trees are grown. Names, meanings and defaults are XGBoost's."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from extboost.errors import UsageError
from extboost.options.base import Options, flag
from extboost.options.cluster import Cluster
from extboost.options.ingest import StoreOptions
from extboost.options.losses import LossOptions

DEEPEST = 30


@dataclass(frozen=True, kw_only=True)
class TreeOptions(Options):
    eta: float = 0.3
    """Learning rate: each tree's leaf values are multiplied by it."""
    max_depth: int = 6
    """Most levels of splits in a tree. With --max-leaves, 0 leaves the limit to that."""
    max_leaves: int = 0
    """Most leaves in a tree; 0 means no limit."""
    reg_lambda: float = 1.0
    """L2 penalty on leaf values."""
    reg_alpha: float = 0.0
    """L1 penalty on leaf values."""
    gamma: float = 0.0
    """Least gain for a split."""
    min_child_weight: float = 1.0
    """Least sum of hessians in a child."""
    subsample: float = 1.0
    """Share of the rows that each tree learns from."""
    sampling_method: Literal["uniform", "gradient_based"] = "uniform"
    """`gradient_based` favours rows with large gradients, fits leaves to all rows, and reads the disks once a round."""
    colsample_bytree: float = 1.0
    """Share of the features that each tree may use."""
    colsample_bylevel: float = 1.0
    """Share of its tree's features that each level may use."""
    colsample_bynode: float = 1.0
    """Share of its level's features that each node may use."""
    seed: int = 0
    """Seed for sampling."""
    monotone_constraints: Sequence[str | int] | Mapping[str, int] = ()
    """Directions in which predictions may move, such as price=-1 age=1, or one for each feature: "(1,0,-1)"."""
    interaction_constraints: Sequence[str | Sequence[str | int]] = ()
    """Groups of features that may interact, such as age,income city,country."""
    tree_method: Literal["hist", "approx", "exact"] = "hist"
    """Candidate splits: the store's cuts, hessian-weighted quantiles among them, or every distinct value."""
    sketch_eps: float = 0.03
    """For approx: the share of the hessian between candidates."""
    proposal: Literal["global", "local"] = "global"
    """For approx: propose candidates for each tree, or for each node."""
    cat_smooth: float = 10.0
    """Added to a category's hessian when categories are ordered, so that rare ones do not lead by chance."""
    cat_l2: float = 10.0
    """Further L2 penalty on the gain of a split over more than four categories."""
    max_cat_threshold: int = 32
    """Most categories that a split picks out."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("eta", lambda eta: 0 < eta < math.inf, "above 0")
        self.require_whole("max_leaves", 0)
        self.require_whole("max_depth", 0 if self.max_leaves else 1, DEEPEST)
        self.require_whole("max_cat_threshold", 1)
        self.require("seed", lambda seed: hasattr(seed, "__index__"), "a whole number")
        for name in ("reg_lambda", "reg_alpha", "gamma", "min_child_weight", "cat_smooth", "cat_l2"):
            self.require(name, lambda value: 0 <= value < math.inf, "0 or more")
        for name in ("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode", "sketch_eps"):
            self.require(name, lambda share: 0 < share <= 1, "above 0 and at most 1")
        self.require("tree_method", lambda name: name in ("hist", "approx", "exact"), "hist, approx or exact")
        self.require("proposal", lambda name: name in ("global", "local"), "global or local")
        self.require("sampling_method", lambda name: name in ("uniform", "gradient_based"), "uniform or gradient_based")
        if self.draws_by_gradient and self.subsample == 1:
            raise UsageError("--sampling-method gradient_based needs the share of rows to draw. Add --subsample 0.1.")
        if self.draws_by_gradient and self.tree_method == "exact":
            raise UsageError("--sampling-method gradient_based does not go with --tree-method exact. Use hist.")
        for name in ("sketch_eps", "proposal"):
            if self.tree_method != "approx" and getattr(self, name) != getattr(TreeOptions, name):
                raise UsageError(f"{flag(name)} has no effect on {self.tree_method}. Add --tree-method approx.")

    @property
    def draws_by_gradient(self) -> bool:
        return self.sampling_method == "gradient_based"

    @property
    def depth(self) -> int:
        return self.max_depth or DEEPEST


@dataclass(frozen=True, kw_only=True)
class BoostOptions(StoreOptions, TreeOptions, LossOptions):
    """What `train` shares with `cv`."""

    rounds: int = 100
    """Boosting rounds."""
    metric: Sequence[str | Callable[..., Any]] = ()
    """Metrics for the validation data. Default: the objective's own."""
    early_stopping_rounds: int | None = None
    """Stop after this many rounds without a better validation score, and keep the best model."""
    stop_metric: str | None = None
    """The metric that decides the best round, as auc or SET:auc. Default: the last metric on the last set."""
    split_by: str | None = None
    """Hold out rows by this column, such as a customer id, so that each of its values is on one side only."""
    split_seed: int = 0
    """Seed for choosing the rows to hold out."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_whole("rounds", 1)
        self.require_whole("early_stopping_rounds", 1)
        self.require_columns("split_by")
        self.require("split_seed", lambda seed: hasattr(seed, "__index__"), "a whole number")


@dataclass(frozen=True, kw_only=True)
class TrainOptions(BoostOptions, Cluster):
    valid: Any = None
    """Data to score after each round, or a dict of named sets."""
    valid_fraction: float | None = None
    """Share of the rows to hold out at random and score after each round. With --split-by, the default is 0.2."""
    valid_where: str | None = None
    """Hold out the rows that meet a condition, such as "day >= '2023-02-15'", and score them after each round."""
    valid_shards: Sequence[str | Path] = ()
    """The folders of a store to score after each round, ingested with --reference to this one."""
    init_model: Any = None
    """A model, or its file, to add rounds to."""
    callbacks: Sequence[Callable[..., Any]] = ()
    """Functions to call with a `RoundEnd` after each round. One that returns True ends the training."""

    model: str | Path | None = None
    """Where to write the model, as JSON. Until it is done, a checkpoint is kept beside it."""
    checkpoint_seconds: float = 60
    """Least time between checkpoints. One is also written when training is stopped or fails."""
    resume: bool = False
    """Continue from the checkpoint beside --model, if there is one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.on_cluster and self.tree_method == "exact":
            raise UsageError("--tree-method exact keeps all rows on one machine. On a cluster, use hist or approx.")
        self.require("valid_fraction", lambda share: 0 < share < 1, "above 0 and below 1")
        self.require("valid_where", lambda text: isinstance(text, str), 'text, such as "year >= 2024"')
        if self.valid_where and (self.valid_fraction or self.split_by):
            other = "--split-by" if self.split_by else "--valid-fraction"
            raise UsageError(f"--valid-where and {other} both choose the rows to hold out. Give only one of them.")
        if self.split_seed and not (self.valid_fraction or self.split_by):
            raise UsageError("--split-seed has no effect without --valid-fraction or --split-by.")
        self.require("model", lambda path: isinstance(path, str | os.PathLike), "a file to write (see --init-model)")
        self.require("checkpoint_seconds", lambda seconds: seconds >= 0, "0 or more")
        if self.model is None and (self.resume or self.checkpoint_seconds != TrainOptions.checkpoint_seconds):
            raise UsageError('A checkpoint is kept beside the model. Name that with model="model.json".')
        self.require("callbacks", lambda callbacks: all(map(callable, callbacks)), "functions")
        for name in ("early_stopping_rounds", "stop_metric", "metric"):
            if getattr(self, name) and self.valid is None and not (self.holds_out or self.valid_shards):
                raise UsageError(f"{flag(name)} needs data to score. Add --valid or --valid-fraction.")

    @property
    def holds_out(self) -> bool:
        return bool(self.valid_fraction or self.valid_where or self.split_by)


@dataclass(frozen=True, kw_only=True)
class CvOptions(BoostOptions):
    folds: int = 5
    """How many models to train, each scored on rows that it did not learn from."""
    forward: str | None = None
    """A column of times. It is cut into folds + 1 periods, and each is scored by a model of those before it."""
    refit: bool = False
    """Then train on all the rows, for the best number of rounds."""
    model: str | Path | None = None
    """Where to write the model of --refit."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_whole("folds", 2, 100)
        self.require_columns("forward")
        if self.forward and (self.split_by or self.split_seed):
            raise UsageError("--forward divides the rows by time alone. Leave out --split-by and --split-seed.")
        if self.model is not None and not self.refit:
            raise UsageError("Cross-validation keeps no model. Add --refit to train one on all the rows.")
