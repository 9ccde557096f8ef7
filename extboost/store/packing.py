"""Choosing a layout, and the size of a block."""

import numpy as np

from extboost.binning.labels import LabelSummary
from extboost.errors import DataError
from extboost.store.layout import MOST_BLOCK_ROWS, SPARSE, Layout

# What training pays for a sparse entry, in dense bytes.
SPARSE_ENTRY_COST = 6
MOST_BLOCK_ENTRIES = 2**21
_MOST_BLOCK_BYTES = 8 * 2**20
MOST_BLOCK_MARGINS = 2**20
_MOST_WORDS = 2**16
_MOST_RUNS, _LEAST_RUN = 16, 8  # of sparse features with a page of their own
_NEIGHBOURS = 128  # only features this close share a lane, so that a run of columns is a run of words


def plan_layout(
    code_counts: np.ndarray, usual_code: np.ndarray, unusual_share: np.ndarray, dense: bool, named: int = 0
) -> Layout:
    """With `dense`, every feature has a lane of its own. Only the first `named` features are divided into runs."""
    features = len(code_counts)
    in_lanes = np.arange(features) if dense else _worth_a_lane(code_counts, unusual_share)
    if len(in_lanes) > 4 * _MOST_WORDS:
        raise DataError(
            f"{len(in_lanes):,} columns would be stored densely, and the limit is {4 * _MOST_WORDS:,}. "
            "Choose fewer with --features or --drop, or give sparse data with --layout auto."
        )
    counts = dict(zip(in_lanes.tolist(), code_counts[in_lanes].tolist(), strict=True))
    lanes = [[feature] for feature in counts] if dense else _shared_lanes(counts)

    word, shift, divisor = (
        np.full(features, SPARSE, np.int32),
        np.zeros(features, np.int32),
        np.ones(features, np.int32),
    )
    lane_bits: list[int] = []
    next_lane: dict[int, tuple[int, int]] = {}  # by width: a word and the bits of it that are taken
    for lane in lanes:
        bits = 8 if counts[lane[0]] <= 2**8 else 16 if counts[lane[0]] <= 2**16 else 32
        at, taken = next_lane.get(bits, (0, 32))
        if taken == 32:
            at, taken = len(lane_bits), 0
            lane_bits.append(bits)
        next_lane[bits] = at, taken + bits
        radix = 1
        for feature in lane:
            word[feature], shift[feature], divisor[feature] = at, taken, radix
            radix *= counts[feature]
    sparse = np.flatnonzero(word[:named] == SPARSE)
    run_starts = [0, *sparse[:: max(-(-len(sparse) // _MOST_RUNS), _LEAST_RUN)][1:]]
    return Layout(word, shift, divisor, usual_code, np.array(lane_bits, np.int32), np.array(run_starts, np.int32))


def _worth_a_lane(code_counts: np.ndarray, unusual_share: np.ndarray) -> np.ndarray:
    frequent = np.flatnonzero(unusual_share >= np.float32(1 / (8 * SPARSE_ENTRY_COST)))
    counts = np.maximum(code_counts[frequent], 2)
    lane_bytes = np.where(counts > 256, 2, 1 / np.maximum(8 // np.log2(counts), 1))
    lane_cost = np.sqrt(lane_bytes)  # sharing saves less than its share: nearly constant lanes are slow to add up
    too_many_codes = np.flatnonzero(code_counts > 2**16)
    return np.union1d(frequent[unusual_share[frequent] * SPARSE_ENTRY_COST >= lane_cost], too_many_codes)


def _shared_lanes(counts: dict[int, int]) -> list[list[int]]:
    """First fit, largest first, within each run of neighbours."""
    lanes: list[list[int]] = []
    features = list(counts)
    for start in range(0, len(features), _NEIGHBOURS):
        room: list[int] = []  # the most codes that one more feature could have
        first = len(lanes)
        for feature in sorted(features[start : start + _NEIGHBOURS], key=lambda feature: -counts[feature]):
            lane = next((lane for lane, left in enumerate(room) if left >= counts[feature]), len(room))
            if lane == len(room):
                room.append(256)
                lanes.append([])
            room[lane] //= counts[feature]
            lanes[first + lane].append(feature)
    return sorted(map(sorted, lanes))


def block_rows(words: int, entries_per_row: float, classes: int) -> int:
    rows = MOST_BLOCK_ROWS
    while rows > 1 and (
        rows * words * 4 > _MOST_BLOCK_BYTES
        or rows * entries_per_row > MOST_BLOCK_ENTRIES
        or rows * classes > MOST_BLOCK_MARGINS
    ):
        rows //= 2
    return rows


def block_entries(features: int) -> int:
    """The most entries in a block of a sparse source. The tables of millions of features leave less room for it."""
    return MOST_BLOCK_ENTRIES if features <= 2**20 else MOST_BLOCK_ENTRIES // 2


def likely_classes(label: LabelSummary) -> int:
    """The number of labels if they look like classes (text, or consecutive integers from 0 or 1), and otherwise 1."""
    count = len(label.values)
    consecutive = any(label.values == tuple(range(first, first + count)) for first in (0, 1))
    return max(count, 1) if label.is_text or consecutive else 1
