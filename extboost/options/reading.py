"""How files are read."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from extboost.options.base import Options

FORMATS = ("parquet", "csv", "arrow", "jsonl", "libsvm", "npy")
# The options that say what a value means, not how one file is laid out. Stores and models remember them.
MEANINGS = ("date_format", "decimal", "na_values", "strip_label", "thousands")
_DELIMITER_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}


def _is_text_encoding(name: str) -> bool:
    try:
        "".encode(codecs.lookup(name).name)
    except LookupError:
        return False
    return True


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    format: str | None = None
    """parquet, csv, arrow, jsonl, libsvm or npy. Default: what each file's first bytes show."""
    no_header: bool = False
    """The first line is data; the columns are f0, f1, ..."""
    column_names: Sequence[str] = ()
    """Names for the columns of a CSV file without a header, or of a 2-D array."""
    skip_rows: int = 0
    """Lines to skip at the top of each text file."""
    delimiter: str | None = None
    """The character between CSV cells, or tab or space. Default: tab, semicolon, bar or comma, whichever fits."""
    decimal: str | None = None
    """The decimal mark, a point or a comma. Default: a point, unless a file plainly uses commas."""
    thousands: str | None = None
    """The character that groups digits, as the comma in 1,234.5."""
    date_format: str | None = None
    """How dates are written, as for strptime: %d/%m/%Y. Unambiguous spellings need none."""
    encoding: str = "utf-8"
    """The encoding of text files, such as cp1252 or utf-16."""
    na_values: Sequence[str] = ()
    """More spellings of a missing value."""
    strip_label: str | None = None
    """Characters to remove from both ends of text labels, such as a full stop."""
    side_files: bool = False
    """Read weights from FILE.weight and query sizes from FILE.query, beside each file, as LightGBM does."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "delimiter", _DELIMITER_WORDS.get(str(self.delimiter), self.delimiter))
        object.__setattr__(self, "na_values", tuple(map(str, self.na_values)))
        self.require("format", lambda name: name in FORMATS, "one of " + ", ".join(FORMATS))
        self.require(
            "column_names",
            lambda names: all(isinstance(name, str) for name in names) and len(set(names)) == len(names),
            "names that differ from each other",
        )
        self.require_whole("skip_rows", 0)
        self.require(
            "delimiter",
            lambda mark: len(mark) == 1 and mark < "\x80" and mark not in '"\r\n\0',
            "one ASCII character, tab or space",
        )
        self.require("decimal", lambda mark: mark in (".", ","), "a point or a comma")
        self.require(
            "thousands",
            lambda mark: mark in (",", ".", " ", "'", "_") and mark != self.decimal,
            "a comma, point, space, apostrophe or underscore, other than the decimal mark",
        )
        self.require("date_format", lambda pattern: "%" in pattern, "a strptime pattern such as %d/%m/%Y")
        self.require("encoding", _is_text_encoding, "the name of an encoding, such as utf-8 or cp1252")
        self.require("strip_label", lambda characters: isinstance(characters, str), "text")

    def meanings(self) -> dict[str, Any]:
        """Those of `MEANINGS` that were given."""
        return {name: getattr(self, name) for name in MEANINGS if getattr(self, name)}

    def following(self, remembered: Mapping[str, Any]) -> Self:
        """These options, with the `remembered` meanings where they say nothing else."""
        unsaid = {name: value for name, value in remembered.items() if getattr(self, name) in (None, ())}
        for mark, given in (("decimal", self.thousands), ("thousands", self.decimal)):
            if unsaid.get(mark) == given:  # one character cannot be both
                unsaid.pop(mark, None)
        return replace(self, **unsaid) if unsaid else self
