"""How much text is being kept, which is known before a block of it has to be held."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from extboost.errors import DataError
from extboost.ingestion.chunks import RANGE_ROWS
from extboost.options.resources import MIB
from extboost.sources.arrays import present, stored
from extboost.sources.batch import Batch, Kind, Typed

_MOST_RANGE_BYTES = 64 * MIB  # of one column


class KeptText:
    def __init__(self, kept: Sequence[Typed]) -> None:
        self.fields = [column.field for column in kept if column.kind is Kind.CATEGORY]
        self._rows = 0
        self._open, self._most = np.zeros((2, len(self.fields)))  # bytes in the latest range of rows, and in any

    @property
    def range_bytes(self) -> int:
        """The most that a range of rows holds."""
        return int(self._most.sum())

    def add(self, batch: Batch) -> None:
        ranges = (self._rows % RANGE_ROWS + np.arange(batch.rows if self.fields else 0)) // RANGE_ROWS
        self._rows += batch.rows
        for at, field in enumerate(self.fields):
            sums = np.bincount(ranges, _lengths(batch.columns[field.name]))
            sums[0] += self._open[at]
            self._open[at], self._most[at] = sums[-1] * bool(self._rows % RANGE_ROWS), max(self._most[at], sums.max())
            if self._most[at] > _MOST_RANGE_BYTES:
                raise DataError(
                    f"By {batch.place(batch.rows - 1)}, {field.name!r} has over {_MOST_RANGE_BYTES // MIB} MiB of "
                    f"text in {RANGE_ROWS:,} rows, the limit for --keep. Keep a short id in its place."
                )


def _lengths(texts: pa.Array) -> np.ndarray:
    is_encoded = pa.types.is_dictionary(texts.type)
    lengths = pc.binary_length(texts.dictionary).take(texts.indices) if is_encoded else pc.binary_length(texts)
    return stored(lengths) * present(lengths)
