"""What every reader yields, whatever the format."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pyarrow as pa

from extboost.sources.spelling import Spelling


class Kind(StrEnum):
    """How a column is delivered."""

    NUMBER = "number"  # a float32 or float64 ndarray holding the values exactly; NaN is missing
    TIME = "time"  # a float64 ndarray of seconds since 1970 in UTC; NaN is missing
    CATEGORY = "category"  # an Arrow array of text, or of dictionary-encoded text; null is missing
    VERBATIM = "verbatim"  # an Arrow array as the source has it, for columns that are only copied


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind


@dataclass(frozen=True)
class Typed:
    """A field, with the Arrow type that its source gave it."""

    name: str
    kind: Kind
    type_name: str

    @property
    def field(self) -> Field:
        return Field(self.name, self.kind)


@dataclass(frozen=True)
class SparseRows:
    """The numbered columns of a sparse source, by row. Column `i` is named `f{i}`; an absent entry is 0."""

    starts: np.ndarray  # (rows + 1,) int64, from 0
    columns: np.ndarray  # (entries,) int32, strictly ascending within a row
    values: np.ndarray  # (entries,) float32 or float64


@dataclass(frozen=True)
class Batch:
    rows: int
    columns: Mapping[str, np.ndarray | pa.Array]
    sparse: SparseRows | None
    place: Callable[[int], str]  # where a row of this batch came from, for errors: "a.csv, line 12"
    spelling: Spelling | None = None  # of its file, if a `Source` was asked for a verbatim column
