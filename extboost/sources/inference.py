"""What kind of values a column holds.

A declared type settles it. Text is judged on the first `SAMPLE_ROWS` rows of the source, counted across files and
batches; a column with no value among them is judged on the next such run of rows that has one.
"""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from extboost.sources.arrays import from_numbers, is_text, plain_type, stored, unwrapped
from extboost.sources.batch import Field, Kind
from extboost.sources.categories import as_strings, unpadded
from extboost.sources.convert import is_time, refuse_nested, shown
from extboost.sources.part import Part
from extboost.sources.spelling import Spelling, matches, parse_numbers, undecorated
from extboost.sources.times import LOOKS_LIKE_TIME, parse_times

SAMPLE_ROWS = 10_000
_SAMPLE_MEMORY = 64 * 2**20
_ENOUGH_DISTINCT = 10
# Numbers under other conventions than the declared ones. They count as numbers, so that reading asks for an option.
_FOREIGN_NUMBER = r"^[+-]?(\d*[.,]\d+|\d{1,3}([,.' \x{a0}\x{202f}\x{2019}]\d\d\d)+([.,]\d+)?)([eE][+-]?\d+)?$"
_CODE = r"\pL.*\d|\d.*\pL"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    type_name: str
    doubt: str = ""  # what the user should hear if this finding is acted on


@dataclass
class _Tally:
    """Counts of what a text column's cells look like."""

    numbers: int = 0
    times: int = 0
    words: int = 0
    codes: int = 0  # words that mix letters and digits
    unclear_dates: int = 0  # words such as 01/02/03
    all_whole: bool = True
    all_boolean: bool = True
    distinct_numbers: set[str] = field(default_factory=set)
    distinct_words: set[str] = field(default_factory=set)

    @property
    def values(self) -> int:
        return self.numbers + self.times + self.words

    def add(self, text: pa.Array, spelling: Spelling, untyped: bool) -> None:
        counted = pc.value_counts(as_strings(unwrapped(text)))
        text = unpadded(counted.field("values"))
        given = ~spelling.is_missing(text)
        text, counts = text.filter(from_numbers(given)), stored(counted.field("counts"))[given]
        if len(text) == 0:
            return
        number = self._which_numbers(text, spelling) if untyped else np.zeros(len(text), bool)
        time = np.zeros(len(text), bool) if number.all() else matches(text, LOOKS_LIKE_TIME)
        if spelling.date_format and not np.isnan(parse_times(text.slice(0, 20), spelling)[0]).all():
            time |= ~parse_times(text, spelling)[1]
        if time.any() and not untyped:  # declared text is taken for dates only where no guess is needed
            unreadable = time & parse_times(text, spelling)[1]
            self.unclear_dates += int(counts[unreadable].sum())
            time &= ~unreadable
        number &= ~time
        word = ~(number | time)
        self.numbers += int(counts[number].sum())
        self.times += int(counts[time].sum())
        self.words += int(counts[word].sum())
        for distinct, chosen in ((self.distinct_numbers, number), (self.distinct_words, word)):
            distinct.update(text.filter(from_numbers(chosen)).slice(0, _ENOUGH_DISTINCT).to_pylist())
        if word.any() and (untyped or len(self.distinct_words) == 1):  # otherwise codes cannot sway the finding
            self.codes += int(counts[word & matches(text, _CODE)].sum())

    def _which_numbers(self, text: pa.Array, spelling: Spelling) -> np.ndarray:
        self.all_whole = self.all_whole and _all_match(text, r"^[+-]?\d+$")
        self.all_boolean = self.all_boolean and _all_match(text, "(?i)^(true|false)$")
        bad = parse_numbers(text, spelling)[1]
        return ~bad | matches(undecorated(text), _FOREIGN_NUMBER) if bad.any() else ~bad

    def finding(self) -> Finding:
        """Numbers or dates with a few stray words keep their kind, so that reading stops at the first such word."""
        one_stray = len(self.distinct_words) == 1 and not self.codes
        if self.times > self.numbers + (0 if one_stray else self.words):
            return Finding(Kind.TIME, "timestamp")
        if self.numbers == 0 or (self.words and self._words_belong()):
            return Finding(Kind.CATEGORY, "string", self._doubt())
        return Finding(Kind.NUMBER, "bool" if self.all_boolean else "int64" if self.all_whole else "double")

    def _doubt(self) -> str:
        if self.unclear_dates > self.values / 2:
            return "is read as categories. To read it as dates, give --date-format."
        if self.numbers > self.words:
            return f"mixes numbers with text such as {shown(min(self.distinct_words))}, and is read as categories."
        return ""

    def _words_belong(self) -> bool:
        """Whether the words are too many, or too varied, to be strays among numbers."""
        return (
            self.codes >= max(2, self.values / 200)
            or (len(self.distinct_words) >= _ENOUGH_DISTINCT and self.words >= self.values / 200)
            or (len(self.distinct_words) >= len(self.distinct_numbers) and self.words >= self.values / 20)
            or {number.lower() for number in self.distinct_numbers} <= {"true", "false"}
        )


def _all_match(text: pa.Array, pattern: str) -> bool:
    return bool(matches(text.slice(0, 8), pattern).all() and matches(text, pattern).all())


def _declared_kind(arrow_type: pa.DataType) -> Kind:
    if pa.types.is_dictionary(arrow_type) and pa.types.is_integer(arrow_type.value_type) and not arrow_type.ordered:
        return Kind.CATEGORY  # codes that a frame declares as categories
    return Kind.TIME if is_time(plain_type(arrow_type)) else Kind.NUMBER


class _Survey:
    def __init__(self, names: Sequence[str]) -> None:
        self.open = {name: _Tally() for name in names}
        self.found: dict[str, Finding] = {}
        self.rows = 0

    def look_at(self, part: Part) -> None:
        text = [name for name in list(self.open) if name in part.positions and self._needs_reading(part, name)]
        if not text:
            self._advance(part.rows or 0)
            return
        with closing(part.read([Field(name, Kind.VERBATIM) for name in text], _SAMPLE_MEMORY, 1)) as batches:
            for batch in batches:
                start = 0
                while start < batch.rows:
                    rows = min(batch.rows - start, SAMPLE_ROWS - self.rows % SAMPLE_ROWS)
                    for name in text:
                        self.open[name].add(
                            batch.columns[name][start : start + rows], part.spelling, part.is_untyped(name)
                        )
                    self._advance(rows)
                    start += rows
                    text = [name for name in text if name in self.open]
                    if not text:
                        return

    def _needs_reading(self, part: Part, name: str) -> bool:
        declared = plain_type(part.type_of(name))
        refuse_nested(part.name, name, declared)
        if not part.has_values(name):
            return False
        if not is_text(declared) and self.open[name].values == 0:
            self.found[name] = Finding(_declared_kind(part.type_of(name)), str(declared))
            del self.open[name]
        return is_text(declared)

    def _advance(self, rows: int) -> None:
        if self.rows % SAMPLE_ROWS + rows >= SAMPLE_ROWS:
            self.settle()
        self.rows += rows

    def settle(self) -> None:
        for name in [name for name, tally in self.open.items() if tally.values]:
            self.found[name] = self.open.pop(name).finding()


def survey(parts: Iterable[Part], names: Sequence[str]) -> dict[str, Finding]:
    """Look at as few of `parts` as it takes. A column that holds nothing at all counts as numbers."""
    state = _Survey(names)
    for part in parts:
        state.look_at(part.preview())
        if not state.open:
            break
    state.settle()
    return dict.fromkeys(state.open, Finding(Kind.NUMBER, "double")) | state.found
