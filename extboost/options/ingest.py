"""What the columns are for, and how they are stored."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from extboost.errors import UsageError
from extboost.options.base import Options
from extboost.options.cluster import Cluster
from extboost.options.reading import Reading
from extboost.options.resources import Resources, parse_rate

MOST_BINS = 65_535  # a code fits 16 bits
ROLES = ("label", "weight", "group", "offset", "exposure")
SETTLED_AT_INGEST = ("categorical", "max_bin", "zero_as_missing", "float32", "compression", "layout")
STORE_FILE = re.compile(r"extboost-([0-9a-f]{16})\.(pages|draft|manifest)")


def refuse_store_file(output: Path) -> None:
    if any(STORE_FILE.fullmatch(path.name) for path in (output, output.resolve())):
        raise UsageError(f"{output} is a store's file, and writing it would damage the store. Name another file.")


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

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_columns(*ROLES)
        if self.features and self.drop:
            raise UsageError("--features and --drop both choose the columns. Give only one of them.")


@dataclass(frozen=True, kw_only=True)
class Filter(Options):
    where: str | None = None
    """Use only the rows that meet a condition, such as "fare > 0 and city in ('Oslo', 'Rome')"."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("where", lambda text: isinstance(text, str), 'text, such as "fare > 0"')

    @property
    def conditions(self) -> tuple[str, ...]:
        return (self.where,) if self.where else ()


@dataclass(frozen=True, kw_only=True)
class StoreOptions(Roles, Filter, Reading, Resources):
    """What `ingest` shares with `train` on a source."""

    max_bin: int | Literal["all"] = 256
    """Most bins in a column, the one for missing values included; `all` keeps every distinct value."""
    zero_as_missing: bool = False
    """Treat 0, and so an absent entry of a sparse source, as missing."""
    float32: bool = False
    """Compare all numbers as float32, even where that merges values."""
    compression: Literal["auto", "none", "zstd"] = "auto"
    """Compress pages with zstd: `auto` does so where the read time saved outweighs the decoding."""
    layout: Literal["auto", "dense"] = "auto"
    """`auto` packs narrow columns together and stores sparse ones by entry; `dense` does neither."""
    max_read_rate: str | int | None = None
    """Most bytes a second that training reads from each shard folder, such as 100M (M and MB are 1,048,576 bytes)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(
            "max_bin",
            lambda bins: bins == "all" or (hasattr(bins, "__index__") and 3 <= bins <= MOST_BINS),
            f"a whole number from 3 to {MOST_BINS:,}, or all",
        )
        self.require("compression", lambda name: name in ("auto", "none", "zstd"), "auto, none or zstd")
        self.require("layout", lambda name: name in ("auto", "dense"), "auto or dense")
        parse_rate(self.max_read_rate)


@dataclass(frozen=True, kw_only=True)
class IngestOptions(StoreOptions, Cluster):
    shards: Sequence[str | Path] = ()
    """Folders to spread the blocks over, ideally one on each disk."""
    overwrite: bool = False
    """Replace the store that the folders hold."""
    append: bool = False
    """Add the rows to the store that the folders hold, under its cuts."""
    keep: Sequence[str] = ()
    """Columns to store exactly too, so that training can take them as a label or weight, or filter or split by them."""
    reference: Sequence[str | Path] | Any = ()
    """The folders of a store whose columns and cuts this one takes, to serve it as --valid-shards."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("keep", lambda names: all(isinstance(name, str) for name in names), "column names")
        if self.on_cluster and self.append:
            raise UsageError("--append does not run on a cluster. Ingest all the data with --overwrite.")
        if self.reference and self.append:
            raise UsageError("--append keeps the cuts that the store has. Leave out --reference.")
        if self.overwrite and self.append:
            raise UsageError("--overwrite replaces the store and --append adds to it. Give only one of them.")
