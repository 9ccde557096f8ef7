"""An input column, as the trees read it."""

from dataclasses import dataclass, field

from extboost.binning.bins import Vocabulary
from extboost.sources.batch import Kind


@dataclass(frozen=True)
class Seen:
    """What training saw of a column, for prediction to compare new rows with."""

    missing_share: float
    rare_share: float  # of all rows, those in the rare code of a category
    low: float | None  # the least and the greatest finite value of a number
    high: float | None


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    keeps_64_bits: bool = False  # otherwise float32(x) is compared with the thresholds
    vocabulary: Vocabulary | None = None  # for a category
    sparse_column: int | None = None  # its number, if it came from a sparse source
    seen: Seen | None = field(default=None, compare=False)

    @property
    def codes(self) -> int:
        """How many codes a category has, missing aside."""
        return len(self.vocabulary.values) + self.vocabulary.has_rare if self.vocabulary else 0
