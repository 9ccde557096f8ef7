"""Data whose columns have only positions, and are numbered f0, f1, ..."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.source import Source


def matrix_in(data: Any) -> Any:
    """The bare array or SciPy matrix that `data` is or starts with, or None."""
    matrix = data[0] if isinstance(data, tuple) else data
    is_matrix = (isinstance(matrix, np.ndarray) and not matrix.dtype.names) or hasattr(matrix, "tocsr")
    return matrix if is_matrix else None


def has_no_names(data: Any, source: Source, reading: Reading) -> bool:
    return matrix_in(data) is not None or reading.no_header or source.name.endswith(".npy")


def numbered_width(source: Source, besides: Iterable[str] = ()) -> int | None:
    """How many columns there are, if all but `besides` are numbered and their count is known."""
    roles = (source.default_label, source.default_weight, source.default_group, *besides)
    given = [name for name in source.names if name not in roles]
    if given != [f"f{index}" for index in range(len(given))]:
        return None
    return source.sparse_width if source.is_sparse else len(given)


def shifted_matrix(source: Source, trained_width: int) -> DataError:
    return DataError(
        f"The sparse matrix has {source.sparse_width:,} columns, but the training data had {trained_width:,}, so they "
        "may be out of step. Index i of a LibSVM file is column i here: give the file's path, or load it with "
        f"load_svmlight_file(path, zero_based=True, n_features={trained_width})."
    )
