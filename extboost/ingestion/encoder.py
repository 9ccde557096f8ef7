"""From the values of one block to its pages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from extboost.binning.categories import TextCoder
from extboost.binning.codes import code_entries, number_codes, place_codes
from extboost.binning.labels import LabelSummary
from extboost.binning.numbers import order_by_column
from extboost.ingestion.chunks import Chunk, query_starts
from extboost.ingestion.columns import Columns
from extboost.ingestion.exact_pages import SideEncoder, kept_page
from extboost.sources.batch import Field
from extboost.store.contents import Coding, with_own_pages
from extboost.store.layout import SPARSE


@dataclass(frozen=True)
class Part:
    """Some features of a block. Each has its own digits in a word, so the parts of a block add up to it."""

    word_numbers: np.ndarray  # int64
    words: np.ndarray  # uint32, word by word
    features: np.ndarray  # uint32, ascending: the sparse ones that have entries
    entry_counts: np.ndarray  # uint32
    entries: np.ndarray  # uint32


@dataclass
class Findings:
    """What coding a block showed."""

    missing: Counter[int] = field(default_factory=Counter)  # rows, by named feature
    outside: Counter[int] = field(default_factory=Counter)  # values beyond the range or vocabulary, by named feature
    # Numbered features, and their entries that differ from 0 in being missing or not.
    unlike_zero: tuple[np.ndarray, np.ndarray] | None = None
    unknown_entries: int = 0


class Encoder:
    """Threads may share it."""

    def __init__(self, coding: Coding, label: LabelSummary, columns: Columns, counts_outside: bool) -> None:
        self._coding = coding
        self._columns, self._sides = columns, SideEncoder(columns.role_names, label)
        self._counts_outside = counts_outside
        self._coders = {feature: TextCoder(vocabulary) for feature, vocabulary in coding.bins.vocabularies.items()}
        layout, named = coding.layout, len(coding.bins.fields)
        in_lanes = named + np.flatnonzero(layout.word[named:] != SPARSE)
        zero_digits = layout.usual_code[in_lanes].astype(np.int64) * layout.divisor[in_lanes] << layout.shift[in_lanes]
        self._words_of_zeros = np.bincount(layout.word[in_lanes], zero_digits, layout.words).astype(np.uint32)

    def named_part(self, chunk: Chunk, panel: Mapping[int, Field], findings: Findings) -> Part:
        layout, code_counts = self._coding.layout, self._coding.bins.code_counts
        word_numbers = sorted({int(layout.word[feature]) for feature in panel} - {SPARSE})
        words = np.zeros((len(word_numbers), chunk.rows), np.uint32)
        word_of = dict(zip(word_numbers, words, strict=True)) | {SPARSE: np.empty(0, np.uint32)}
        entries: dict[int, np.ndarray] = {}
        for feature, column in panel.items():
            coded = [self._codes(feature, piece, findings) for piece in chunk.pieces(column.name)]
            codes = coded[0] if len(coded) == 1 else np.concatenate(coded)
            unit = int(layout.divisor[feature]) << int(layout.shift[feature])
            findings.missing[feature], count = place_codes(
                codes,
                int(code_counts[feature]) - 1,
                unit,
                int(layout.usual_code[feature]),
                word_of[layout.word[feature]],
            )
            if count:
                entries[feature] = codes[:count].copy()
        return Part(
            np.array(word_numbers, np.int64),
            words.ravel(),
            np.array(list(entries), np.uint32),
            np.array([len(some) for some in entries.values()], np.uint32),
            np.concatenate([np.empty(0, np.uint32), *entries.values()]),
        )

    def _codes(self, feature: int, values: np.ndarray, findings: Findings) -> np.ndarray:
        bins = self._coding.bins
        if coder := self._coders.get(feature):
            if self._counts_outside:
                findings.outside[feature] += int(coder.is_unknown(values).sum())
            return coder.codes(values)
        cuts = bins.cuts[bins.cut_starts[feature] : bins.cut_starts[feature + 1]]
        codes = number_codes(values, cuts, bool(bins.keeps_64_bits[feature]), bins.zero_as_missing)
        if self._counts_outside and feature < len(bins.fields):
            findings.outside[feature] += self._count_beyond(feature, values[codes <= len(cuts)])
        return codes

    def _count_beyond(self, feature: int, values: np.ndarray) -> int:
        dtype = np.float64 if self._coding.bins.keeps_64_bits[feature] else np.float32
        with np.errstate(over="ignore"):
            values, (lowest, highest) = values.astype(dtype), self._coding.ranges[feature].astype(dtype)
        return int(np.count_nonzero((values < lowest) | (values > highest)))

    def numbered_part(self, chunk: Chunk, findings: Findings) -> Part:
        bins, layout = self._coding.bins, self._coding.layout
        sparse = [batch.sparse for batch in chunk.batches if batch.sparse]
        keys = order_by_column(np.concatenate([part.columns for part in sparse]))
        rows = np.repeat(np.arange(chunk.rows, dtype=np.uint16), np.diff(chunk.entry_starts()))
        values = np.concatenate([part.values for part in sparse], dtype=np.float64)
        words = np.repeat(self._words_of_zeros, chunk.rows)
        found = np.empty((3, min(len(keys), len(bins.sparse_columns))), np.uint32)
        entries = np.empty(len(keys), np.uint32)
        count, findings.unknown_entries = code_entries(
            (keys, rows, values),
            (
                bins.sparse_columns,
                len(bins.fields),
                bins.cut_starts,
                bins.cuts,
                bins.keeps_64_bits,
                bins.zero_as_missing,
            ),
            (layout.word, layout.shift, layout.divisor, layout.usual_code),
            words.reshape(layout.words, chunk.rows),
            found,
            entries,
        )
        del keys, rows, values
        features, counts, unlike_zero = found[:, :count]
        findings.unlike_zero = features[unlike_zero > 0], unlike_zero[unlike_zero > 0]
        return Part(np.arange(layout.words), words, features[counts > 0], counts[counts > 0], entries[: counts.sum()])

    def pages(self, chunk: Chunk, parts: Sequence[Part]) -> list[np.ndarray]:
        """All pages of a block, from its parts in the order of their features."""
        words: dict[int, np.ndarray] = {}
        for part in parts:
            for number, word in zip(part.word_numbers.tolist(), part.words.reshape(-1, chunk.rows), strict=True):
                words[number] = words[number] + word if number in words else word
        features = np.concatenate([part.features for part in parts])
        ends = np.concatenate([part.entry_counts for part in parts]).cumsum(dtype=np.uint32)
        heading = np.concatenate([np.array([len(features)] if len(features) else [], np.uint32), features, ends])
        entries = np.concatenate([part.entries for part in parts])
        runs = np.split(entries, self._coding.layout.entries_before_runs(heading)[1:-1])
        pages = [*(words[number] for number in range(len(words))), heading, *runs]
        if group := self._columns.roles.get("group"):
            ids = chunk.hashes(group.name)
            starts = query_starts(ids)[chunk.continues_query :]
            pages += [*self._sides.pages(chunk, starts), ids[starts]]
        else:
            pages += self._sides.pages(chunk, None)
        kept = with_own_pages(self._columns.kept, self._columns.role_names)
        return pages + [kept_page(chunk, column) for column in kept]
