"""Where each feature's codes sit in a block: the form that the training kernels consume as it is.

A block holds 32-bit *words*, one of each per row, stored word by word. A word is cut into *lanes* of 8, 16 or
32 bits, lowest first. Features with few codes share an 8-bit lane as the digits of a mixed-radix number:

    code = (word >> shift & lane_mask) // divisor % code_count

Features that nearly always have one code are in the block's sparse list instead, also of 32-bit words:

    m | m feature numbers, ascending | m running ends of their entries | entries: code << 16 | row, by row

It lists only the entries that differ from `usual_code`, and only the features that have any. On disk the list is
cut into pages, one for all before the entries and one for the entries of each run of features, so that a few columns
can be read alone. Training sees it as one page.
"""

from dataclasses import dataclass

import numpy as np

MOST_BLOCK_ROWS = 2**16  # a row within a block fits 16 bits
SPARSE = -1


@dataclass(frozen=True, eq=False)
class Layout:
    word: np.ndarray  # (features,) int32, or SPARSE
    shift: np.ndarray  # (features,) int32
    divisor: np.ndarray  # (features,) int32
    usual_code: np.ndarray  # (features,) int32; meaningful for sparse features
    lane_bits: np.ndarray  # (words,) int32: 8, 16 or 32. Unused lanes are the highest, and hold 0
    run_starts: np.ndarray  # (runs,) int32, ascending from 0: the first feature of each page of entries

    @property
    def words(self) -> int:
        return len(self.lane_bits)

    @property
    def sparse_pages(self) -> range:
        return range(self.words, self.words + 1 + len(self.run_starts))

    def entries_before_runs(self, heading: np.ndarray) -> np.ndarray:
        """(runs + 1,): where each run's entries start, and the last one's end, from the first page of the list."""
        listed = len(heading) // 2
        firsts = np.append(heading[1 : 1 + listed].searchsorted(self.run_starts.view(np.uint32)), listed)
        return np.where(firsts, heading[listed + firsts], 0) if listed else firsts

    def lane_values(self, code_counts: np.ndarray) -> np.ndarray:
        """(words, 4): how many values each lane takes, or 0 if no feature is in it."""
        dense, values = np.flatnonzero(self.word != SPARSE), np.zeros((self.words, 4), np.int64)
        np.maximum.at(values, self.lane_of(dense), self.divisor[dense].astype(np.int64) * code_counts[dense])
        return values

    def lane_of(self, dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The word of each of these features, and its lane there."""
        return self.word[dense], self.shift[dense] // self.lane_bits[self.word[dense]]
