"""The coding of some of a store's features, and how their pages are made from the store's."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from extboost.binning.bins import Bins
from extboost.store.contents import Coding
from extboost.store.layout import SPARSE, Layout
from extboost.store.packing import plan_layout
lazy from extboost.store import view_kernels

_NO_TABLE = np.empty(0, np.uint32)


class Narrowing:
    """A word that loses no feature stays as it is. What is left of the others is packed afresh, after those."""

    def __init__(self, whole: Coding, features: np.ndarray | None) -> None:
        """`features` ascend. None is all of them."""
        self._whole, old = whole, whole.layout
        self.is_whole, self.intact = features is None, list(range(old.words))
        self.numbers = np.empty(0, np.int32)  # for each of the store's features its number here, or -1; or as they are
        self._moves: dict[int, list[tuple[int, int, int, int, np.ndarray]]] = {}
        runs = np.arange(len(old.run_starts))
        filtered_by = (*whole.filtered_by, *(column.field for column in whole.kept))
        self.coding = replace(
            whole, layout=replace(old, run_starts=old.run_starts[:1]), kept=(), filtered_by=filtered_by
        )
        if features is not None:
            self.numbers = np.full(whole.bins.features, -1, np.int32)
            self.numbers[features] = np.arange(len(features))
            ranges = whole.ranges[features[features < len(whole.ranges)]]
            self.coding = replace(self.coding, bins=_bins_of(whole.bins, features), ranges=ranges)
            self.coding = replace(self.coding, layout=self._repacked(features))
            runs = np.unique(old.run_starts.searchsorted(features[old.word[features] == SPARSE], "right") - 1)
        # The store's pages that each word, and then the sparse list, is made from.
        self.sources = [[word] for word in self.intact]
        self.sources += [sorted({move[0] for move in self._moves[word]}) for word in sorted(self._moves)]
        self.sources.append([old.words, *(old.words + 1 + runs).tolist()] if len(runs) else [])

    def _repacked(self, features: np.ndarray) -> Layout:
        old, counts = self._whole.layout, self._whole.bins.code_counts
        self.intact = np.setdiff1d(self.intact, old.word[self.numbers < 0]).tolist()
        word, shift, divisor = old.word[features], old.shift[features], old.divisor[features]
        stays = np.isin(word, self.intact)
        loose = np.flatnonzero(~stays & (word != SPARSE))
        packed = plan_layout(counts[features[loose]], old.usual_code[features[loose]], np.ones(len(loose)), False)
        word[stays] = np.searchsorted(self.intact, word[stays])
        word[loose], shift[loose], divisor[loose] = len(self.intact) + packed.word, packed.shift, packed.divisor
        for new, feature in zip(loose.tolist(), features[loose].tolist(), strict=True):
            source, unit = old.word.item(feature), divisor.item(new) << shift.item(new)
            bits = old.lane_bits.item(source)
            table = (np.arange(256) // old.divisor[feature] % counts[feature] * unit).astype(np.uint32)
            move = (source, old.shift.item(feature), 2**bits - 1, unit, table if bits == 8 else _NO_TABLE)
            self._moves.setdefault(word.item(new), []).append(move)
        lane_bits = np.concatenate([old.lane_bits[self.intact], packed.lane_bits])
        return Layout(word, shift, divisor, old.usual_code[features], lane_bits, old.run_starts[:1])

    def make_word(self, word: int, pages: Mapping[int, np.ndarray], rows: np.ndarray, out: np.ndarray) -> None:
        """Fill uint32 `out` with these `rows` of a word, from the store's `pages`."""
        if word < len(self.intact):
            view_kernels.take(pages[self.intact[word]], rows, out)
            return
        out[:] = 0
        for source, shift, mask, unit, table in self._moves[word]:
            view_kernels.add_lane(pages[source], rows, shift, mask, unit, table, out)

    def make_list(self, pages: Mapping[int, np.ndarray], places: np.ndarray, out: np.ndarray) -> None:
        """Fill the start of `out` with the sparse list. `places` has each of the block's rows' new number, or -1."""
        old = self._whole.layout
        heading, *runs = self.sources[-1]
        starts = old.entries_before_runs(pages[heading]).tolist()
        found, counts = np.empty((2, len(pages[heading]) // 2), np.uint32), np.zeros(2, np.int64)
        entries = np.empty(sum(len(pages[run]) for run in runs), np.uint32)
        for run in runs:
            first = starts[run - heading - 1]
            view_kernels.pick_entries(pages[heading], first, pages[run], self.numbers, places, found, entries, counts)
        listed, count = counts.tolist()
        out[0], out[1 : 1 + 2 * listed], out[1 + 2 * listed :][:count] = (
            listed,
            found[:, :listed].ravel(),
            entries[:count],
        )


def _bins_of(bins: Bins, features: np.ndarray) -> Bins:
    named = features[features < len(bins.fields)].tolist()
    lengths, is_chosen = np.diff(bins.cut_starts), np.zeros(bins.features, bool)
    is_chosen[features] = True
    return Bins(
        tuple(bins.fields[feature] for feature in named),
        bins.sparse_columns[features[len(named) :] - len(bins.fields)],
        np.append(0, lengths[features].cumsum()),
        bins.cuts[np.repeat(is_chosen, lengths)],
        bins.keeps_64_bits[features],
        {new: bins.vocabularies[old] for new, old in enumerate(named) if old in bins.vocabularies},
        bins.zero_as_missing,
    )
