"""One file, or one table in memory. A source is a run of parts."""

import re
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from types import MappingProxyType

import pyarrow as pa

from extboost.errors import DataError, ExtboostError
from extboost.sources.batch import Batch, Field, SparseRows
from extboost.sources.convert import Column, Place, convert
from extboost.sources.spelling import Spelling

BATCH_ROWS = 2**16
MOST_COLUMNS = 100_000  # of a dense source
# A reader sizes a batch to this part of its memory. It also holds the raw form and the batch before,
# and allocators were measured to keep as much again as is in use.
BATCH_SHARE = 10

Batches = Generator[Batch]


class Part:
    name: str
    names: tuple[str, ...]
    spelling: Spelling
    rows: int | None = None
    cheap = True
    is_columnar = False  # threads may each read a few columns, at little more cost than reading them together
    is_sparse = False
    sparse_width: int | None = None
    roles: Mapping[str, str] = MappingProxyType({})  # the column that is the "label", "weight" or "group" unasked
    absence_hint = ""  # what else to try when a column is not found

    def type_of(self, name: str) -> pa.DataType:
        raise NotImplementedError

    def read(self, fields: Sequence[Field], memory: int, threads: int) -> Batches:
        """The rows in order, in batches of any length that hold about `memory / BATCH_SHARE` bytes at most."""
        raise NotImplementedError

    def has_values(self, name: str) -> bool:
        """False if the column is known to hold nothing, so that its type says nothing either."""
        return self.type_of(name) != pa.null()

    def is_untyped(self, name: str) -> bool:
        """Whether the column is text only because the format knows no types."""
        return False

    def preview(self) -> Part:
        """The leading rows, or all of them, to be read without using anything up."""
        return self

    def outline(self) -> Part:
        """The name and the columns, which can be kept without keeping the rows."""
        outline = Part()
        outline.name, outline.names, outline.spelling = self.name, self.names, self.spelling
        outline.is_sparse, outline.absence_hint = self.is_sparse, self.absence_hint
        outline.positions = self.positions
        return outline

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def set_names(self, names: Sequence[str], remedy: str = "Rename one of them.") -> None:
        if len(names) > MOST_COLUMNS:
            raise DataError(
                f"{self.name} has {len(names):,} columns, and the limit for dense data is {MOST_COLUMNS:,}. "
                "Give it as LibSVM or as a SciPy sparse matrix."
            )
        self.names = tuple(names)
        if len(self.positions) < len(names):
            raise DataError(f"{self.name} has two columns named {Counter(names).most_common(1)[0][0]!r}. {remedy}")

    def converted(
        self,
        rows: int,
        fields: Sequence[Field],
        columns: Sequence[Column],
        place: Place,
        sparse: SparseRows | None = None,
    ) -> Batch:
        pairs = zip(fields, columns, strict=True)
        return Batch(rows, {f.name: convert(column, f, self.spelling, place) for f, column in pairs}, sparse, place)


def rows_per_batch(memory: int, row_bytes: float) -> int:
    return int(min(BATCH_ROWS, max(memory // BATCH_SHARE // max(row_bytes, 1), 1)))


def row_place(name: str, first: int) -> Place:
    """Rows are counted from 1, as lines are."""
    return lambda row: f"{name}, row {first + row + 1}"


@contextmanager
def reading_errors(name: str, what: str = "") -> Iterator[None]:
    """Turn a library's complaint about a file into one that names the file."""
    try:
        yield
    except ExtboostError, MemoryError:
        raise
    except (OSError, EOFError, ValueError, ImportError, pa.ArrowException) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:300]
        cause = re.sub(r"://[^/\s]*@", "://", cause)  # a URL's password
        cause = "".join(character if character.isprintable() else "?" for character in cause).rstrip(". ")
        raise DataError(
            f"{name} cannot be read{what and ' as ' + what}: {cause}. Check that the file is whole and readable."
        ) from error
