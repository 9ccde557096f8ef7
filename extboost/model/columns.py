"""Which column of some data holds each column that a model was trained on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from extboost.errors import DataError
from extboost.ingestion.columns import column_number
from extboost.options.reading import Reading
from extboost.sources.source import Source
from extboost.sources.unnamed import has_no_names, matrix_in, numbered_width, shifted_matrix
lazy from extboost.model.model import Model

_MOST_TABLED_COLUMNS = 2**22


class FeatureFinder:
    """From sparse column numbers to int32 features, `unused` for those that the model does not read."""

    def __init__(self, feature_of_column: dict[int, int], unused: int) -> None:
        self._columns, features = np.array(sorted(feature_of_column.items())).T
        self._features, self._unused = features.astype(np.int32), unused
        self._table = None
        if self._columns[-1] < _MOST_TABLED_COLUMNS:
            self._table = np.full(self._columns[-1] + 2, unused, np.int32)
            self._table[self._columns] = features

    def features(self, columns: np.ndarray) -> np.ndarray:
        if self._table is not None:
            return self._table.take(columns, mode="clip")
        found = self._columns[:-1].searchsorted(columns)
        return np.where(self._columns[found] == columns, self._features[found], self._unused)


def _numbered(count: int) -> list[str]:
    return [f"f{index}" for index in range(count)]


def implied_width(names: Iterable[str]) -> int:
    """The fewest numbered columns that include these."""
    return max((number + 1 for number in map(column_number, names) if number is not None), default=0)


def moved_columns(model: Model, data: Any, source: Source, reading: Reading) -> Mapping[str, str | None]:
    """The training columns that go by another name in this source, with None for those that it leaves out.

    Columns go by name. Those that have none go by position, if their number shows which they are.
    """
    width = numbered_width(source)
    if width is None or reading.column_names:
        return {}
    if model.sparse_width is not None:
        _check_sparse_width(model, matrix_in(data), source, width)
        return {}
    nameless = has_no_names(data, source, reading)
    if not nameless and (source.is_sparse or implied_width(model.input_names)):
        return {}
    whole = _numbered(_training_width(model))
    unlabelled = [name for name in whole if name != model.roles.get("label")]
    for layout in (whole, unlabelled, model.input_names):
        if layout and len(layout) == width:
            return dict.fromkeys(whole) | dict(zip(layout, _numbered(width), strict=True))
    if not nameless:
        return {}
    expected = _listing(model.input_names)
    if len(whole) > len(model.input_names):
        expected += f", out of {len(whole):,} columns in all ({len(unlabelled):,} without the label)"
    raise _wrong_width(source, width, expected)


def _training_width(model: Model) -> int:
    """How many numbered columns the training data had, features or not; 0 if its columns had names."""
    if any(column_number(name) is None for name in model.input_names):
        return 0
    return model.width or implied_width([*model.input_names, *model.roles.values()])


def _check_sparse_width(model: Model, matrix: Any, source: Source, width: int) -> None:
    """scikit-learn moves the columns of a LibSVM file that has no index 0 one to the left."""
    assert model.sparse_width is not None
    if matrix is None or width == model.sparse_width:
        return
    is_narrower = width < model.sparse_width
    if is_narrower and not source.is_sparse:
        raise _wrong_width(source, width, f"{model.sparse_width:,} sparse ones")
    may_start_at_1 = source.is_sparse and all(feature.sparse_column != 0 for feature in model.features)
    if may_start_at_1 and (is_narrower or not matrix.tocsr().indices.all()):
        raise shifted_matrix(source, model.sparse_width)


def _listing(names: Sequence[str]) -> str:
    return f"{len(names):,}: {', '.join(map(repr, names[:8]))}{', ...' * (len(names) > 8)}"


def _wrong_width(source: Source, width: int, expected: str) -> DataError:
    return DataError(
        f"{source.name} has {width:,} columns without names, but the model was trained on {expected}. "
        "Give those columns in that order, or name them with --column-names."
    )
