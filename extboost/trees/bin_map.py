"""Where each lane and each sparse feature has its bins in a node's histogram."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from extboost.binning.bins import Bins
from extboost.store.layout import SPARSE, Layout
from extboost.trees.records import FEATURE, NONE

BIN_BYTES = 16


@dataclass(frozen=True, eq=False)
class BinMap:
    features: np.ndarray  # (features,) FEATURE
    lane_starts: np.ndarray  # (words, 4) int64: each lane's first bin, or NONE where the word has no such lane
    lane_bits: np.ndarray  # (words,) int32
    bins: int

    @classmethod
    def of(
        cls, bins: Bins, layout: Layout, missing_counts: np.ndarray, monotone: Mapping[int, int], *, exact: bool
    ) -> BinMap:
        features = np.zeros(bins.features, FEATURE)
        codes, sparse = bins.code_counts, layout.word == SPARSE
        dense = np.flatnonzero(~sparse)
        word, lane = layout.lane_of(dense)

        features["is_category"][list(bins.vocabularies)] = True
        features["monotone"][list(monotone)] = list(monotone.values())
        swept = exact & (layout.lane_bits[word] > 8) & ~features["is_category"][dense]
        features["is_swept"][dense] = swept

        lane_bins = layout.lane_values(codes * ~features["is_swept"])
        room = lane_bins.copy()
        # The four-lane kernel needs its lanes 256 bins apart, and pays off from three lanes.
        room[(layout.lane_bits == 8) & (lane_bins[:, 2] > 0)] = 256
        lane_starts = np.where(room > 0, (np.cumsum(room) - room.ravel()).reshape(-1, 4), NONE)
        features["first_bin"][dense] = lane_starts[word, lane]
        features["bins"][dense] = lane_bins[word, lane]
        features["lane_bits"][dense] = layout.lane_bits[word]

        own_bins = codes[sparse] - (missing_counts[sparse] == 0)
        features["first_bin"][sparse] = room.sum() + np.cumsum(own_bins) - own_bins
        features["bins"][sparse] = own_bins

        features["codes"], features["word"], features["shift"] = codes, layout.word, layout.shift
        features["divisor"] = np.where(sparse, 1, layout.divisor)
        features["usual_code"] = layout.usual_code
        features["missing_follows"] = _zero_codes(bins, missing_counts)
        total = int(room.sum() + own_bins.sum())
        # Whole cache lines, an odd number when packed, so that one bin of many nodes spreads over the cache sets.
        return cls(features, lane_starts, np.array(layout.lane_bits, np.int32), 8 * (-(-total // 8) | 1))

    @property
    def histogram_bytes(self) -> int:
        return self.bins * BIN_BYTES

    @property
    def most_codes(self) -> int:
        """Of any feature that is searched in histograms."""
        return int(self.features["codes"][~self.features["is_swept"]].max(initial=1))

    @property
    def table_bytes(self) -> int:
        """The size of a node's routing table: a bit for each value of a byte lane, or for each category."""
        most = self.features["codes"][self.features["is_category"]].max(initial=256)
        return -(-int(most) // 8)


def _zero_codes(bins: Bins, missing_counts: np.ndarray) -> np.ndarray:
    """In a sparse source's column that was never missing, missing goes with 0: XGBoost takes absent for missing."""
    follows = (missing_counts == 0) & (np.arange(bins.features) >= len(bins.fields)) & (not bins.zero_as_missing)
    passed = np.concatenate([[0], np.cumsum(bins.cuts <= 0)])
    return np.where(follows, np.diff(passed[bins.cut_starts]), NONE)
