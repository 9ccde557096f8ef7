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
        return int(self._texts.nbytes) + 2 * self._counts.nbytes

    def add(self, pieces: Sequence[pa.Array]) -> HashedTexts:
        """Add the next range of rows, and return them as one column. Their pieces and encoding make no difference."""
        columns = [HashedTexts.of(piece) for piece in pieces]
        known = len(self._hashes)
        hashes = np.concatenate([self._hashes, *(column.hashes for column in columns)])
        starts = np.cumsum([0, known, *(len(column.hashes) for column in columns)])[:-1]
        table = HashTable(len(hashes))
        numbers = table.add(hashes)
        by_piece = zip(columns, np.split(numbers, starts[1:])[1:], strict=True)
        by_row = np.concatenate([column.by_row(own) for column, own in by_piece])

        counts = np.bincount(by_row, minlength=len(table.keys))
        is_null = table.keys == NULL
        self.missing += int(counts[is_null].sum())
        is_held = (counts > 0) & ~is_null
        is_held[:known] = True
        counts[:known] += self._counts
        kept, self._counts = self._most_frequent(np.flatnonzero(is_held), counts, table.keys)
        if not np.array_equal(kept, np.arange(known)):
            # Numbers were given in order, so each first occurs where their running maximum reaches it.
            positions = np.maximum.accumulate(numbers).searchsorted(kept)
            sources = [self._texts, *(column.texts for column in columns)]
            wanted = zip(sources, np.split(positions, positions.searchsorted(starts[1:])), starts, strict=True)
            self._texts = pa.concat_arrays(
                [take(texts, at - start).cast(pa.large_string()) for texts, at, start in wanted if len(at)]
                or [self._texts[:0]]
            )
            self._hashes = table.keys[kept]
        return HashedTexts(None, table.keys, by_row)

    def _most_frequent(self, held: np.ndarray, counts: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of `held` that fit, and their counts less the highest of the others. Ties go by hash."""
        counts = counts[held]
        excess = len(held) - self._capacity
        if excess <= 0:
            return held, counts
        self.is_exact = False
        ranks = counts << 24 | (hashes[held] >> np.uint64(40)).astype(np.int64)
        bar = np.partition(ranks, excess - 1)[excess - 1]
        stays = np.flatnonzero(ranks > bar)
        return held[stays], counts[stays] - (bar >> 24)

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
        return hashed.by_row(self._code_of_number.take(self._table.find(hashed.hashes)))

    def is_unknown(self, column: pa.Array) -> np.ndarray:
        hashed = HashedTexts.of(column)
        return hashed.by_row(self._table.find(hashed.hashes) > self.unknown)
