"""The pages that hold values rather than bins."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from extboost.binning.labels import LabelSummary
from extboost.errors import DataError
from extboost.ingestion.chunks import Chunk
from extboost.ingestion.labels import label_coder
from extboost.sources.arrays import joined, unwrapped
from extboost.sources.batch import Kind, Typed
from extboost.store.sides import encode_side, encode_texts

_LEAST_INEXACT = 2.0**53


class SideEncoder:
    """Threads may share it."""

    def __init__(self, roles: Mapping[str, str], label: LabelSummary) -> None:
        self._roles, self._label_coder = roles, label_coder(label) if label.is_text else None

    def pages(self, chunk: Chunk, query_starts: np.ndarray | None) -> list[np.ndarray]:
        names = self._roles
        if self._label_coder:
            sides = [np.concatenate([self._label_coder.codes(piece) for piece in chunk.pieces(names["label"])])]
        else:
            sides = [chunk.numbers(names["label"])]
        if "weight" in names:
            sides.append(chunk.numbers(names["weight"]))
        offsets = [chunk.numbers(names["offset"])] if "offset" in names else []
        offsets += [np.log(chunk.numbers(names["exposure"]))] if "exposure" in names else []
        if offsets:
            sides.append(np.sum(offsets, axis=0))
        queries = [] if query_starts is None else [np.append(query_starts, chunk.rows).astype(np.uint32)]
        return [*map(encode_side, sides), *queries]


def kept_page(chunk: Chunk, column: Typed) -> np.ndarray:
    if column.kind is Kind.CATEGORY:
        return encode_texts(joined([unwrapped(piece).cast(pa.string()) for piece in chunk.pieces(column.name)]))
    for batch in chunk.batches if column.type_name.startswith(("int", "uint", "decimal")) else ():
        if (is_long := np.abs(batch.columns[column.name]) >= _LEAST_INEXACT).any():
            raise DataError(
                f"{batch.place(int(is_long.argmax()))}: {column.name!r} has too many digits to be kept exactly as a "
                f"number. Keep it as text, with --categorical {column.name!r}."
            )
    return encode_side(chunk.numbers(column.name))
