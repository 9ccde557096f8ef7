"""How files are read."""

from collections.abc import Sequence
from dataclasses import dataclass

from extboost.options.base import Options


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    no_header: bool = False
    """The first line is data; the columns are f0, f1, ..."""
    na_values: Sequence[str] = ()
    """More spellings of a missing value."""
