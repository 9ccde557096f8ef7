"""The manifest file: what a store holds, and the place of one folder in it. See docs/store-format.md."""

import dataclasses
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from extboost.binning.bins import Bins, Vocabulary
from extboost.binning.labels import LabelSummary
from extboost.errors import StoreError
from extboost.runtime.sealed import SealedFormat, require
from extboost.sources.batch import Field, Kind, Typed
from extboost.store.checks import check_contents
from extboost.store.contents import Census, Coding, Contents, PageTable
from extboost.store.layout import Layout

VERSION = 1
REMEDY = "Restore it from a copy, or ingest again with --overwrite."
TOKEN = r"[0-9a-f]{16}"
_COUNTS = ("sparse_width", "rows_left_out", "rows_filtered", "last_append")
_FORMAT = SealedFormat("store", b"EXTBOOST", VERSION, StoreError, REMEDY)


@dataclass(frozen=True)
class Identity:
    """Which store a folder belongs to, and its place there."""

    generation: int  # rises with each overwrite or append
    segments: tuple[str, ...]  # a random token for the ingest and for each append; they name the data files
    folders: tuple[str, ...]  # as they were when written, only to name an absent one
    shard: int

    @property
    def token(self) -> str:
        return self.segments[-1]


def write_manifest(file: BinaryIO, identity: Identity, contents: Contents) -> None:
    coding, census = contents.coding, contents.census
    header = {
        "identity": dataclasses.asdict(identity),
        "fields": [[field.name, field.kind] for field in coding.bins.fields],
        "vocabularies": [[at, known.values, known.has_rare] for at, known in coding.bins.vocabularies.items()],
        "zero_as_missing": coding.bins.zero_as_missing,
        "coding": {name: getattr(coding, name) for name in ("roles", "max_bin", "block_rows", "reading", "width")},
        "label": dataclasses.asdict(census.label),
        "census": {name: getattr(census, name) for name in _COUNTS},
        "kept": [[column.name, column.kind, column.type_name] for column in coding.kept],
        "dropped": coding.dropped,
        "where": coding.where,
        "filtered_by": [[field.name, field.kind] for field in coding.filtered_by],
    }
    _FORMAT.write(file, header, {name: [array] for name, array in _arrays(contents).items()})


def read_identity(path: Path) -> Identity:
    """Verify the whole manifest, and return only its identity."""
    with _FORMAT.reading(path, with_arrays=False) as (header, _):
        return _identity(header, path)


def _identity(header: dict[str, Any], path: Path) -> Identity:
    identity = Identity(**_with_tuples(header["identity"]))
    named_well = all(re.fullmatch(TOKEN, token) for token in identity.segments) and identity.token in path.name
    require(named_well and len(set(identity.segments)) == len(identity.segments), "it names a file outside the store")
    require(type(identity.generation) is type(identity.shard) is int, "its identity is not numbered")
    require(identity.shard in range(len(identity.folders)), "it is not one of its store's shards")
    require(all(isinstance(name, str) for name in identity.folders), "its folders are not named")
    return identity


def read_contents(path: Path) -> Contents:
    with _FORMAT.reading(path) as (header, arrays):
        identity = _identity(header, path)

        def build(kind: Any, **others: Any) -> Any:
            names = (field.name for field in dataclasses.fields(kind) if field.name not in others)
            return kind(**{name: arrays[name] for name in names}, **others)

        bins = build(
            Bins,
            fields=_fields(header["fields"]),
            vocabularies={at: Vocabulary(tuple(values), has_rare) for at, values, has_rare in header["vocabularies"]},
            zero_as_missing=header["zero_as_missing"],
        )
        kept = tuple(Typed(name, Kind(kind), type_name) for name, kind, type_name in header["kept"])
        choices: dict[str, Any] = {"kept": kept, "filtered_by": _fields(header["filtered_by"])}
        choices |= {name: tuple(header[name]) for name in ("dropped", "where")}
        contents = Contents(
            build(Coding, bins=bins, layout=build(Layout), **choices, **header["coding"]),
            build(Census, label=LabelSummary(**_with_tuples(header["label"])), **header["census"]),
            build(PageTable),
        )
        check_contents(contents, len(identity.segments) * len(identity.folders))
        return contents


def _fields(pairs: list[list[str]]) -> tuple[Field, ...]:
    return tuple(Field(name, Kind(kind)) for name, kind in pairs)


def _arrays(contents: Contents) -> dict[str, np.ndarray]:
    parts = (contents.coding.bins, contents.coding.layout, contents.coding, contents.census, contents.table)
    members = ((field.name, getattr(part, field.name)) for part in parts for field in dataclasses.fields(part))
    return {name: value for name, value in members if isinstance(value, np.ndarray)}


def _with_tuples(members: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in members.items()}
