"""What a classifier must know of its labels before it trains."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from extboost.errors import UsageError
from extboost.ingestion.opening import stripped_labels
from extboost.options.reading import Reading
from extboost.options.resources import MIB
from extboost.sources.arrays import from_strings
from extboost.sources.batch import Kind
from extboost.sources.categories import as_categories
from extboost.sources.open import open_source
from extboost.sources.spelling import Spelling
from extboost.store.store import Store

_READER_MEMORY = 64 * MIB


def survive_reading(classes: np.ndarray, reading: Reading) -> bool:
    """Whether a model can carry these very labels. Reading would merge "a " with "a", or 2^53 + 1 with 2^53."""
    labels = classes.tolist()
    if all(isinstance(label, str) for label in labels):
        read = stripped_labels(as_categories(from_strings(labels), Spelling.of(reading)), reading)
        return bool(read.to_pylist() == labels)
    return classes.dtype.kind in "biuf" and all(abs(label) <= 2**53 for label in labels)


def class_count(data: Any, label: str | None, reading: Reading) -> int | None:
    """The labels of a store or a source, counted until they pass 2. None if looking would use up the data."""
    if isinstance(data, Store):
        return len(data.label.values)
    if isinstance(data, Iterator) or (isinstance(data, str) and data == "-"):
        return None
    source = open_source(data, reading)
    if not source.rereadable:
        raise UsageError(f"{source.name} may be readable only once. Ingest it first, and fit on the store.")
    if (label := label or source.default_label) is None:
        raise UsageError(f"Name the column of {source.name} to predict with label=.")
    (field,), seen = source.infer([label]), set[Any]()
    with closing(source.batches([field], memory=_READER_MEMORY, threads=1)) as batches:
        for labels in (batch.columns[label] for batch in batches):
            if field.kind is Kind.CATEGORY:
                seen.update(stripped_labels(labels, reading).drop_null().unique().to_pylist())
            else:
                seen.update(np.unique(labels[labels == labels]).tolist())
            if len(seen) > 2:
                break
    return len(seen)
