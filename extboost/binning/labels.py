"""What ingest learns about the label, from which training chooses and checks its objective."""

from dataclasses import dataclass

MOST_CLASSES = 10_000


@dataclass(frozen=True)
class LabelSummary:
    """A number is stored as itself; text is stored as its position in `values`."""

    name: str
    is_text: bool
    # The distinct labels, as floats or as text, with their row counts. Empty for numbers past MOST_CLASSES.
    values: tuple[float, ...] | tuple[str, ...]
    counts: tuple[int, ...]
    # The extremes of a numeric label and the first place each was seen, so that an objective can name a bad row.
    lowest: float
    lowest_place: str
    highest: float
    highest_place: str
    arrow_type: str  # as the source had it ("int64", "bool", "string", ...), to spell predictions the same way
