"""A file of a JSON header and raw arrays under one checksum, as manifests and checkpoints are. It holds no pickle."""

import json
import math
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xxhash

from extboost.errors import ExtboostError

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_PREFIX = struct.Struct("<8sIQ")  # magic, version, bytes of JSON
_CHECKSUM_BYTES = 8
_DTYPES = ("|b1", "<i4", "<i8", "<f8")


def require(holds: Any, fault: str) -> None:
    """For whoever checks a file that is being read. The reader adds its name and a remedy."""
    if not holds:
        raise ValueError(fault)


@dataclass(frozen=True)
class SealedFormat:
    name: str
    magic: bytes
    version: int
    error: type[ExtboostError]
    remedy: str

    def write(self, file: BinaryIO, header: Mapping[str, Any], arrays: Mapping[str, Sequence[np.ndarray]]) -> None:
        """Each array is given in one or more pieces, which join along their first axis."""
        shapes = [
            [name, pieces[0].dtype.str, [sum(map(len, pieces)), *pieces[0].shape[1:]]]
            for name, pieces in arrays.items()
        ]
        text, checksum = json.dumps({**header, "arrays": shapes}).encode(), xxhash.xxh3_64()
        flat = (piece.ravel() for pieces in arrays.values() for piece in pieces)
        whole: list[Any] = [_PREFIX.pack(self.magic, self.version, len(text)), text, *flat]
        for piece in whole:
            checksum.update(piece)
            file.write(piece)
        file.write(checksum.digest())

    @contextmanager
    def reading(self, path: Path, *, with_arrays: bool = True) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """The header and the arrays of the verified file. What the block finds wrong with them is damage too."""
        try:
            with path.open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                _verify(file, size)
                magic, version, header_bytes = _PREFIX.unpack(file.read(_PREFIX.size))
                require(magic == self.magic and header_bytes < size, f"it is not a {self.name}")
                if version > self.version:
                    raise self.error(
                        f"{path} has {self.name} format version {version}, and this extboost reads up to version "
                        f"{self.version}. Upgrade extboost."
                    )
                header = json.loads(file.read(header_bytes))
                listed = header["arrays"] if with_arrays else []
                yield header, {name: _read_array(file, size, dtype, shape) for name, dtype, shape in listed}
        except ExtboostError:
            raise
        except OSError as error:
            raise self.error(f"{path} cannot be read: {error.strerror}. {self.remedy}") from error
        except (*MALFORMED, struct.error) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
            raise self.error(f"{path} is damaged: {cause}. {self.remedy}") from error


def _read_array(file: BinaryIO, size: int, dtype: str, shape: list[int]) -> np.ndarray:
    require(dtype in _DTYPES and min(shape) >= 0 and math.prod(shape) <= size, "an array has a bad type or shape")
    array = np.empty(shape, dtype)
    require(file.readinto(array.reshape(-1).view(np.uint8)) == array.nbytes, "an array is cut short")  # type: ignore[attr-defined]
    return array


def _verify(file: BinaryIO, size: int) -> None:
    checksum, covered = xxhash.xxh3_64(), size - _CHECKSUM_BYTES
    for start in range(0, covered, 2**20):
        checksum.update(file.read(min(2**20, covered - start)))
    require(file.read() == checksum.digest(), "its checksum does not match")
    file.seek(0)
