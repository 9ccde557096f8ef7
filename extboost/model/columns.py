"""Which column of some data holds each of a model's features."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.source import Source

if TYPE_CHECKING:
    from extboost.model.model import Model


def column_number(name: str) -> int | None:
    return int(name[1:]) if re.fullmatch(r"f(0|[1-9][0-9]{0,9})", name) else None


def _numbered(count: int) -> list[str]:
    return [f"f{index}" for index in range(count)]


def _is_matrix(data: Any) -> bool:
    matrix = data[0] if isinstance(data, tuple) else data
    return (isinstance(matrix, np.ndarray) and not matrix.dtype.names) or hasattr(matrix, "tocsr")


def feature_columns(model: "Model", data: Any, source: Source, reading: Reading) -> list[str]:
    """Columns go by name. Those that have none go by position, if there are as many as in training."""
    names = [feature.name for feature in model.features]
    roles = (source.default_label, source.default_weight, source.default_group)
    given = [name for name in source.names if name not in roles]
    width = source.sparse_width if source.is_sparse else len(given)
    if width is None or reading.column_names or given != _numbered(len(given)):
        return names
    if model.sparse_width is not None:
        if _is_matrix(data) and not source.is_sparse and width < model.sparse_width:
            raise _wrong_width(source, width, f"{model.sparse_width:,} sparse ones")
        return names
    has_no_names = _is_matrix(data) or reading.no_header
    if not has_no_names and any(column_number(name) is not None for name in model.input_names):
        return names
    if width == len(model.input_names) and (has_no_names or not source.is_sparse):
        position = dict(zip(model.input_names, _numbered(width), strict=True))
        return [position[name] for name in names]
    if has_no_names and not _is_laid_out_as_in_training(model, width, reading):
        raise _wrong_width(source, width, _listing(model.input_names))
    return names


def _is_laid_out_as_in_training(model: "Model", width: int, reading: Reading) -> bool:
    """Whether training too read numbered columns, of which some, such as the label, were not features."""
    numbers = [column_number(name) for name in model.input_names]
    if any(number is None or number >= width for number in numbers):
        return False
    has_numbered_role = any(column_number(name) is not None for name in model.roles.values())
    return reading.no_header or has_numbered_role or numbers != list(range(len(numbers)))


def _listing(names: Sequence[str]) -> str:
    return f"{len(names):,}: {', '.join(map(repr, names[:8]))}{', ...' * (len(names) > 8)}"


def _wrong_width(source: Source, width: int, expected: str) -> DataError:
    return DataError(
        f"{source.name} has {width:,} columns without names, but the model was trained on {expected}. "
        "Give those columns in that order, or name them with --column-names."
    )
