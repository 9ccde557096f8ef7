"""The manifest file: a JSON header, then raw arrays, under one checksum. See docs/store-format.md."""

import dataclasses
import json
import math
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xxhash

from extboost.binning.bins import Bins, Vocabulary
from extboost.binning.labels import LabelSummary
from extboost.errors import StoreError
from extboost.sources.batch import Field, Kind
from extboost.store.contents import Census, Coding, Contents, PageTable
from extboost.store.layout import Layout

VERSION = 1
REMEDY = "Restore it from a copy, or ingest again with --overwrite."
TOKEN = r"[0-9a-f]{16}"
_MAGIC = b"EXTBOOST"
_PREFIX = struct.Struct("<8sIQ")  # magic, version, bytes of JSON
_CHECKSUM_BYTES = 8
_DTYPES = ("|b1", "<i4", "<i8", "<f8")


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
    arrays = _arrays(contents)
    coding, census = contents.coding, contents.census
    header = {
        "identity": dataclasses.asdict(identity),
        "arrays": [[name, array.dtype.str, array.shape] for name, array in arrays.items()],
        "fields": [[field.name, field.kind] for field in coding.bins.fields],
        "vocabularies": [[at, known.values, known.has_rare] for at, known in coding.bins.vocabularies.items()],
        "zero_as_missing": coding.bins.zero_as_missing,
        "coding": {name: getattr(coding, name) for name in ("roles", "max_bin", "block_rows", "reading", "width")},
        "label": dataclasses.asdict(census.label),
        "census": {name: getattr(census, name) for name in ("sparse_width", "rows_left_out", "last_append")},
    }
    text = json.dumps(header).encode()
    checksum = xxhash.xxh3_64()
    pieces: list[Any] = [_PREFIX.pack(_MAGIC, VERSION, len(text)), text, *map(np.ravel, arrays.values())]
    for piece in pieces:
        checksum.update(piece)
        file.write(piece)
    file.write(checksum.digest())


def read_identity(path: Path) -> Identity:
    """Verify the whole manifest, and return only its identity."""
    with _opened(path) as (_, header):
        identity = Identity(**_with_tuples(header["identity"]))
        named_well = identity.token and all(re.fullmatch(TOKEN, token) for token in identity.segments)
        if not named_well or identity.shard not in range(len(identity.folders)):
            raise ValueError("it names a file outside the store")
        return identity


def read_contents(path: Path) -> Contents:
    with _opened(path) as (file, header):
        arrays = {name: _read_array(file, dtype, shape) for name, dtype, shape in header["arrays"]}

        def build(kind: Any, **others: Any) -> Any:
            names = (field.name for field in dataclasses.fields(kind) if field.name not in others)
            return kind(**{name: arrays[name] for name in names}, **others)

        bins = build(
            Bins,
            fields=tuple(Field(name, Kind(kind)) for name, kind in header["fields"]),
            vocabularies={at: Vocabulary(tuple(values), has_rare) for at, values, has_rare in header["vocabularies"]},
            zero_as_missing=header["zero_as_missing"],
        )
        return Contents(
            build(Coding, bins=bins, layout=build(Layout), **{"reading": {}, "width": None, **header["coding"]}),
            build(Census, label=LabelSummary(**_with_tuples(header["label"])), **header["census"]),
            build(PageTable),
        )


def _arrays(contents: Contents) -> dict[str, np.ndarray]:
    parts = (contents.coding.bins, contents.coding.layout, contents.coding, contents.census, contents.table)
    members = ((field.name, getattr(part, field.name)) for part in parts for field in dataclasses.fields(part))
    return {name: value for name, value in members if isinstance(value, np.ndarray)}


def _with_tuples(members: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in members.items()}


def _read_array(file: BinaryIO, dtype: str, shape: list[int]) -> np.ndarray:
    if dtype not in _DTYPES:
        raise ValueError(f"it holds an array of type {dtype!r}")
    return np.fromfile(file, dtype, math.prod(shape)).reshape(shape)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[BinaryIO, dict[str, Any]]]:
    """The verified file, positioned at its arrays, and its header."""
    try:
        with path.open("rb") as file:
            _verify(file, path.stat().st_size)
            magic, version, header_bytes = _PREFIX.unpack(file.read(_PREFIX.size))
            if magic != _MAGIC:
                raise ValueError("it is not a manifest")
            if version > VERSION:
                raise StoreError(
                    f"{path} has store format version {version}, and this extboost reads up to version {VERSION}. "
                    "Upgrade extboost, or ingest again with --overwrite."
                )
            yield file, json.loads(file.read(header_bytes))
    except OSError as error:
        raise StoreError(f"{path} cannot be read: {error.strerror}. {REMEDY}") from error
    except (ValueError, LookupError, TypeError, struct.error) as error:
        raise StoreError(f"{path} is damaged: {error}. {REMEDY}") from error


def _verify(file: BinaryIO, size: int) -> None:
    checksum = xxhash.xxh3_64()
    covered = size - _CHECKSUM_BYTES
    for start in range(0, covered, 2**20):
        checksum.update(file.read(min(2**20, covered - start)))
    if file.read() != checksum.digest():
        raise ValueError("its checksum does not match")
    file.seek(0)
