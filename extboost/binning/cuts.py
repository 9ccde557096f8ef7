"""From a summary of some columns to their cuts."""

from dataclasses import dataclass

import numpy as np

from extboost.binning import points
from extboost.binning.sketch import UNLIMITED, Summary
from extboost.options.ingest import StoreOptions


@dataclass(frozen=True)
class Rules:
    """The options that decide how numbers are binned."""

    bins: int  # for values, so without the missing one
    zero_as_missing: bool = False
    float32: bool = False

    @classmethod
    def of(cls, options: StoreOptions) -> Rules:
        bins = UNLIMITED if options.max_bin == "all" else int(options.max_bin) - 1
        return cls(bins, options.zero_as_missing, options.float32)


@dataclass(frozen=True)
class Cuts:
    """A run of features, as `Bins` holds them, and the code that most rows have."""

    counts: np.ndarray  # (features,) int32: cuts of each
    values: np.ndarray  # float64
    keeps_64_bits: np.ndarray  # (features,) bool
    usual_code: np.ndarray  # (features,) int32
    unusual_share: np.ndarray  # (features,) float32: at most this share of the rows has another code


def to_float32(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def choose_cuts(summary: Summary, features: int, bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut counts, cuts and `keeps_64_bits` for a summary whose columns are numbered from 0."""
    is_cut = np.zeros(len(summary.values), bool)
    points.mark_cuts(summary.columns, summary.weights, bins, is_cut)
    starts_bin = is_cut.copy()
    starts_bin[:1] = True
    starts_bin[1:] |= summary.columns[1:] != summary.columns[:-1]
    owners, exact, is_cut = summary.columns[starts_bin], summary.values[starts_bin], is_cut[starts_bin]

    rounded = to_float32(exact) + np.float32(0)  # a tiny negative rounds to -0.0
    is_lost = np.isinf(rounded) & np.isfinite(exact)
    is_lost[1:] |= rounded[1:] == rounded[:-1]
    keeps_64_bits = np.zeros(features, bool)
    keeps_64_bits[owners[is_lost & is_cut]] = True

    cuts = np.where(keeps_64_bits[owners], exact, rounded)[is_cut]
    return np.bincount(owners[is_cut], minlength=features).astype(np.int32), cuts, keeps_64_bits
