"""Prediction and evaluation with a trained model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from extboost.errors import UsageError
from extboost.options.cluster import Cluster
from extboost.options.ingest import Filter
from extboost.options.reading import Reading
from extboost.options.resources import Resources

STANDARD_OUTPUT = "-"
OUTPUT_ENDINGS = (".parquet", ".csv", ".csv.gz", ".csv.zst")


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(Reading, Resources, Cluster):
    rounds: int | None = None
    """Use only the model's first so many rounds. Default: all."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rounds is not None:
            self.require_whole("rounds", 1)


@dataclass(frozen=True, kw_only=True)
class PredictOptions(ScoreOptions):
    margin: bool = False
    """Give each row's margin: the sum of the intercept, offset and trees, before the link function."""
    leaves: bool = False
    """Give the number of the leaf that each row reaches in each tree."""
    contributions: bool = False
    """Give each feature's exact SHAP value, and the bias. They add up to the margin."""


@dataclass(frozen=True, kw_only=True)
class WriteOptions(PredictOptions):
    output: str | Path = STANDARD_OUTPUT
    """A .parquet, .csv, .csv.gz or .csv.zst file, or - for CSV on standard output."""
    keep: Sequence[str] = ()
    """Columns to copy beside the predictions, such as ids."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "output", self.output or STANDARD_OUTPUT)
        self.require(
            "output",
            lambda path: path == STANDARD_OUTPUT or str(path).lower().endswith(OUTPUT_ENDINGS),
            f"- or a file name that ends in {', '.join(OUTPUT_ENDINGS)}",
        )
        self.require(
            "keep",
            lambda names: all(isinstance(name, str) for name in names) and len(set(names)) == len(names),
            "column names, each given once",
        )


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ScoreOptions, Filter):
    metric: Sequence[str | Callable[..., Any]] = ()
    """What to measure, such as rmse, logloss, auc or ndcg@10. Default: the objective's own."""
    label: str | None = None
    """The column of true values. Default: as in training."""
    weight: str | None = None
    """A column of row weights. Default: as in training, if the data has it."""
    group: str | None = None
    """A column of query ids, for ranking metrics. Default: as in training."""
    by: str | None = None
    """Also give the metrics, and actual against predicted totals, for each value of this column."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_columns("label", "weight", "group", "by")
        if self.on_cluster and self.by:
            raise UsageError("--by does not run on a cluster. Leave out --scheduler, or score a segment with --where.")
