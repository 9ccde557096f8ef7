"""The segments of `evaluate --by`: one for each value of a column, and one for its missing values."""

import math
import re
import threading

import numpy as np
import pyarrow as pa

from extboost.binning.texts import HashTable, row_hashes, take
from extboost.errors import UsageError
from extboost.model.scoring import Scorer
from extboost.sources.arrays import is_text, plain_type, unwrapped
from extboost.sources.batch import Batch, Field, Kind
from extboost.sources.categories import as_strings, float_text, unpadded
from extboost.sources.spelling import Parser, parse_numbers
from extboost.sources.times import parse_times

MOST_SEGMENTS = 10_000
_WHOLE = re.compile(r"-?[0-9]{1,40}")
_NUMBER = re.compile(r"-?(inf|[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?)")
_PARSERS: dict[str, Parser] = {"int64": parse_numbers, "double": parse_numbers, "timestamp": parse_times}


class Segments:
    """Numbers the segments as they are met. Each is named as a category would be. Threads may share it."""

    def __init__(self, scorer: Scorer, name: str) -> None:
        self.field = Field(name, Kind.VERBATIM)
        self._scorer, self._lock = scorer, threading.Lock()
        self._parse = _PARSERS.get(scorer.source.type_name(name))
        self._numbers: dict[str | None, int] = {}
        self._seconds: dict[str | None, float] = {}  # of dates given as text, which may not sort as text

    def __len__(self) -> int:
        return len(self._numbers)

    def numbers(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """The segment of each of these rows."""
        texts = self._scorer.column(batch, Field(self.field.name, Kind.CATEGORY))
        distinct = HashTable(len(rows))
        by_row = distinct.add(row_hashes(texts)[rows])
        names = self._names(batch, texts, rows[distinct.origins])
        with self._lock:
            numbers = [self._numbers.setdefault(name, len(self._numbers)) for name in names]
            if len(self._numbers) > MOST_SEGMENTS:
                raise UsageError(
                    f"--by {self.field.name} makes over {MOST_SEGMENTS:,} segments of {self._scorer.source.name}. "
                    "Choose a column with fewer values, or add one that puts these in bands."
                )
        return np.array(numbers, np.uint16)[by_row]

    def _names(self, batch: Batch, texts: pa.Array, rows: np.ndarray) -> list[str | None]:
        """Numbers and dates in a text file are read as such, so that NA is missing and 1.50 is 1.5."""
        names, raw = take(texts, rows).to_pylist(), batch.columns[self.field.name]
        if not (self._parse and names and is_text(plain_type(raw.type))):  # type: ignore[union-attr]
            return names
        assert batch.spelling is not None
        values, bad = self._parse(unpadded(as_strings(unwrapped(take(raw, rows)))), batch.spelling)
        for index, value in enumerate(values.tolist()):
            if bad[index] or names[index] is None:
                continue
            if math.isnan(value):
                names[index] = None
            elif self._parse is parse_times:
                self._seconds[names[index]] = value
            elif not _WHOLE.fullmatch(names[index]):  # a long id keeps its digits, and a code its zeros
                names[index] = float_text(value)
        return names

    def in_order(self) -> list[tuple[str | None, int]]:
        """Names and numbers: numbers and dates ascending, then text, then missing."""
        return sorted(self._numbers.items(), key=lambda item: self._rank(item[0]))

    def _rank(self, name: str | None) -> tuple[int, float, str, str]:
        if name is None:
            return 2, 0, "", ""
        if name in self._seconds:
            return 0, self._seconds[name], name, name
        if _NUMBER.fullmatch(name):
            return 0, int(name) if _WHOLE.fullmatch(name) else float(name), name, name
        return 1, 0, name.casefold(), name
