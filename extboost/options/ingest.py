"""What the columns are for, and how they are stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from extboost.options.base import Options
from extboost.options.reading import Reading
from extboost.options.resources import Resources


@dataclass(frozen=True, kw_only=True)
class Roles(Options):
    label: str | None = None
    """The column to predict."""
    weight: str | None = None
    """A column of row weights."""
    group: str | None = None
    """A column of query ids, for ranking."""
    offset: str | None = None
    """A column added to the margin."""
    exposure: str | None = None
    """A column whose log is added to the margin."""
    categorical: Sequence[str] = ()
    """Columns to treat as categories although they look like numbers."""
    features: Sequence[str] = ()
    """Use only these columns as features."""
    drop: Sequence[str] = ()
    """Leave these columns out."""


@dataclass(frozen=True, kw_only=True)
class StoreOptions(Roles, Reading, Resources):
    """What `ingest` shares with `train` on a source."""

    max_bin: int = 256
    """Most bins in a column, the one for missing values included."""


@dataclass(frozen=True, kw_only=True)
class IngestOptions(StoreOptions):
    shards: Sequence[str | Path] = ()
    """Folders to spread the blocks over, ideally one on each disk."""
    overwrite: bool = False
    """Replace the store that the folders hold."""
