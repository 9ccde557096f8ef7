"""How numbers and missing values are written as text."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from extboost.options.reading import Reading
from extboost.sources.arrays import from_numbers, from_strings, present, stored, true_at

# Missing among numbers and dates, in any letter case. Among categories they are values like any other.
MISSING_WORDS = ("", "NA", "N/A", "NaN", "null", "None", "?", "-", ".", "#N/A", "<NA>", "NaT", "\\N")
BLANKS = " \t\r\n\u00a0\u202f"
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_DECORATIONS = (
    ("\u2212", "-"),
    (r"^\((.+)\)$", r"-\1"),  # an accountant's negative
    (r"^([+-]?)[$€£¥][ \x{a0}]?|[ \x{a0}]?[$€£¥]$", r"\1"),
    (r"^([\d.,]*\d)-$", r"-\1"),
    (r"(\d)[ \x{a0}]?%$", r"\1e-2"),
    (r"(?i)^true$", "1"),
    (r"(?i)^false$", "0"),
)


@dataclass(frozen=True)
class Spelling:
    """The conventions of one source's text."""

    na_values: tuple[str, ...]
    decimal: str
    thousands: str | None
    date_format: str | None
    padded: bool = False  # spaces around a cell are not part of its value

    @classmethod
    def of(cls, reading: Reading) -> Spelling:
        decimal = reading.decimal or ("," if reading.thousands == "." else ".")
        return cls(tuple(reading.na_values), decimal, reading.thousands, reading.date_format)

    @cached_property
    def na_numbers(self) -> list[float]:
        """The declared missing values that are numbers: -999 also stands for -999.0."""
        numbers = (word.replace(self.decimal, ".") for word in self.na_values)
        return [float(number) for number in numbers if re.match(_NUMBER, number)]

    def is_missing(self, trimmed: pa.Array) -> np.ndarray:
        """Which cells are missing, if the column holds numbers or dates."""
        words = from_strings([word.lower() for word in (*MISSING_WORDS, *self.na_values)])
        return ~present(trimmed) | true_at(pc.is_in(pc.utf8_lower(trimmed), value_set=words))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return true_at(pc.match_substring_regex(text, pattern))


def trim(text: pa.Array) -> pa.Array:
    return pc.utf8_trim(text, BLANKS)


def as_floats(array: pa.Array, dtype: type = np.float64) -> np.ndarray:
    """A numeric array with NaN for null; a view if nothing has to change."""
    values: np.ndarray = stored(array).astype(dtype, copy=bool(array.null_count))
    if array.null_count:  # all bits set is a NaN; np.where would mispredict a branch at every other null
        bits = values.view(f"i{values.itemsize}")
        bits |= present(array).view(np.int8) - 1
    return values


Parser = Callable[[pa.Array, Spelling], tuple[np.ndarray, np.ndarray]]


def parse_numbers(text: pa.Array, spelling: Spelling) -> tuple[np.ndarray, np.ndarray]:
    """The float64 value of each string, and which strings are neither a number nor missing."""
    if spelling.decimal == "." and not spelling.na_values:
        with suppress(pa.ArrowInvalid):
            return as_floats(text.cast(pa.float64())), np.zeros(len(text), bool)
    text = trim(text)
    missing = spelling.is_missing(text)
    text = _without_marks(text, spelling)
    valid = matches(text, _NUMBER) & ~missing
    if not (valid | missing).all():
        text = undecorated(text)
        valid = matches(text, _NUMBER) & ~missing
    values = np.full(len(text), np.nan)
    values[valid] = stored(text.filter(from_numbers(valid)).cast(pa.float64()))
    return values, ~(valid | missing)


def undecorated(text: pa.Array) -> pa.Array:
    """Numbers as a spreadsheet shows them, rewritten as a program would."""
    if not matches(text, "(?i)[\u2212($€£¥%]|-$|^(true|false)$").any():
        return text
    for pattern, replacement in _DECORATIONS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _without_marks(text: pa.Array, spelling: Spelling) -> pa.Array:
    if spelling.thousands:
        mark = r"[ \x{a0}\x{202f}]" if spelling.thousands == " " else f"[{spelling.thousands}]"
        # Only whole groups count, so that 1,5 is never taken for 15.
        grouped = pc.match_substring_regex(text, rf"^[^\d.,]*\d{{1,3}}({mark}\d\d\d?)*{mark}\d\d\d(\D|$)")
        text = pc.if_else(grouped, pc.replace_substring_regex(text, mark, ""), text)
    if spelling.decimal == ",":  # a point that is left over must not pass for the decimal mark
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    return text
