"""Counting the values of a text column in bounded memory, and coding them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from extboost.binning.bins import Vocabulary
from extboost.binning.cuts import Cuts
from extboost.binning.texts import NULL, HashedTexts, HashTable, hash_strings, take
from extboost.options.ingest import MOST_BINS


class TextTally:
    """Misra and Gries's frequent items: exact up to `capacity` values, and then low by at most rows / capacity."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._texts = pa.nulls(0, pa.large_string())
        self._hashes = np.empty(0, np.uint64)
        self._counts = np.empty(0, np.int64)
        self.missing = 0
        self.is_exact = True

    @property
    def nbytes(self) -> int:
        return int(self._texts.get_total_buffer_size()) + 2 * self._counts.nbytes

    def add(self, pieces: Sequence[pa.Array]) -> HashedTexts:
        """Add the next range of rows, and return them as one column. Their pieces and encoding make no difference."""
        columns = [HashedTexts.of(piece) for piece in pieces]
        known = len(self._hashes)
        table = HashTable(known + sum(len(column.hashes) for column in columns))
        table.add(self._hashes)
        numbers, ends = [], [known]  # the keys from one end to the next were new in that piece
        for column in columns:
            numbers.append(table.add(column.hashes))
            ends.append(len(table.keys))
        counts = np.zeros(len(table.keys), np.int64)
        by_row = np.empty(sum(map(len, pieces)), np.uint32)
        start = 0
        for piece, column, own in zip(pieces, columns, numbers, strict=True):
            column.count_rows(own, by_row[start : start + len(piece)], counts)
            start += len(piece)

        is_null = table.keys == NULL
        self.missing += int(counts[is_null].sum())
        is_held = (counts > 0) & ~is_null
        is_held[:known] = True
        counts[:known] += self._counts
        kept, self._counts = self._most_frequent(is_held, counts, table.keys)
        if len(kept) != known or (known and kept[-1] >= known):
            self._hashes = table.keys[kept]
            self._keep_texts([column.texts for column in columns], table.origins[kept], kept.searchsorted(ends))
        return HashedTexts(None, table.keys, by_row)

    def _keep_texts(self, new: Sequence[pa.Array], origins: np.ndarray, ends: np.ndarray) -> None:
        """Take runs of `origins`, which stop at `ends`, from the texts held and then from each of `new`."""
        runs = zip([self._texts, *new], [0, *ends], ends, strict=False)
        taken = [
            take(texts, origins[start:stop]).cast(pa.large_string()) for texts, start, stop in runs if start < stop
        ]
        self._texts = pa.concat_arrays(taken or [self._texts[:0]])

    def _most_frequent(self, held: np.ndarray, counts: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of those `held` that fit, and their counts less the highest of the others. Ties go by hash."""
        if np.count_nonzero(held) <= self._capacity:
            return held.nonzero()[0], counts[held]
        self.is_exact = False
        ranks = counts << 24
        ranks |= (hashes >> np.uint64(40)).view(np.int64)
        ranks *= held
        bar = np.partition(ranks, -self._capacity - 1)[-self._capacity - 1]
        stays = np.flatnonzero(ranks > bar)
        return stays, counts[stays] - (bar >> 24)

    def counts(self, most: int | None = None) -> dict[str, int]:
        """The `most` frequent values, in the order of their text."""
        top = np.lexsort((self._hashes, -self._counts))[:most]
        return dict(sorted(zip(take(self._texts, top).to_pylist(), self._counts[top].tolist(), strict=True)))

    def __len__(self) -> int:
        return len(self._hashes)


class CategoryProfile:
    """What is gathered from a text column to choose its vocabulary. It counts rows, not their weights."""

    def __init__(self, bins: int) -> None:
        self._bins = min(bins, MOST_BINS - 1)
        self._tally = TextTally(max(4096, 2 * self._bins))
        self._rows = 0

    @property
    def nbytes(self) -> int:
        return self._tally.nbytes

    def add(self, pieces: Sequence[pa.Array]) -> HashedTexts:
        self._rows += sum(map(len, pieces))
        return self._tally.add(pieces)

    def finish(self) -> tuple[Cuts, Vocabulary]:
        tally = self._tally
        has_rare = len(tally) > self._bins or not tally.is_exact
        counts = tally.counts(self._bins - has_rare)
        rare = [self._rows - tally.missing - sum(counts.values())] if has_rare else []
        rows_by_code = np.array([*counts.values(), *rare, tally.missing])
        usual = np.array([rows_by_code.argmax()], np.int32)
        unusual_share = (1 - rows_by_code[usual] / self._rows).astype(np.float32)
        cuts = Cuts(np.zeros(1, np.int32), np.empty(0), np.zeros(1, bool), usual, unusual_share)
        return cuts, Vocabulary(tuple(counts), has_rare)


class TextCoder:
    """Codes text by a vocabulary. Threads may share it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.unknown = len(vocabulary.values)  # the rare code or, where there is none, the missing one
        self.missing = self.unknown + vocabulary.has_rare
        self._table = HashTable(self.unknown + 1)
        self._table.add(np.append(hash_strings(vocabulary.values), NULL))
        self._code_of_number = np.array([*range(self.unknown), self.missing, self.unknown], np.uint32)

    def codes(self, column: pa.Array) -> np.ndarray:
        hashed = HashedTexts.of(column)
        return hashed.codes_by_row(self._code_of_number.take(self._table.find(hashed.hashes)))

    def is_unknown(self, column: pa.Array) -> np.ndarray:
        hashed = HashedTexts.of(column)
        return hashed.by_row(self._table.find(hashed.hashes) > self.unknown)
