"""Opening data for a new store, or to be read as an existing store's was."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from extboost.errors import DataError
from extboost.filters.condition import Condition
from extboost.ingestion.columns import Columns, choose_columns, column_number, match_columns, with_kept
from extboost.options.ingest import StoreOptions
from extboost.options.reading import Reading
from extboost.runtime.progress import log
from extboost.sources.arrays import unwrapped
from extboost.sources.batch import Field, Kind
from extboost.sources.categories import as_categories
from extboost.sources.extras import side_files
from extboost.sources.locations import File
from extboost.sources.open import open_source
from extboost.sources.part import Batches
from extboost.sources.source import Source
from extboost.sources.spelling import Spelling
from extboost.sources.unnamed import has_no_names, matrix_in, numbered_width, shifted_matrix
from extboost.store.contents import Coding, Reference


def open_rows(
    data: Any, options: StoreOptions, reference: Reference | None, keep: Sequence[str] = ()
) -> tuple[Source, Columns]:
    """The source and the use of its columns.

    With a `reference`, values mean what they did in its rows, and its filter applies unless `options` has another.
    """
    if reference:
        options = options.following(reference.coding.reading)
    source = open_source(data, options)
    if not options.side_files:
        mention_side_files(data)
    if reference:
        _check_width(data, source, options, reference)
        columns = match_columns(source, reference)
    else:
        columns = with_kept(source, choose_columns(source, options), keep, options.categorical)
        _mention_row_index(source, columns)
    where = reference.coding.where if reference and options.where is None else options.conditions
    known = [*(reference.coding.filtered_by if reference else ()), *columns.fields]
    condition = Condition.on_source(where, source, options.categorical, known)
    columns = replace(columns, condition=condition, label_type=source.type_name(columns.roles["label"].name))
    return _stripping(source, columns, options), columns


def open_chosen(data: Any, options: StoreOptions, reference: Reference | None, columns: Columns) -> Source:
    """Open data whose `columns` were chosen elsewhere."""
    options = options.following(reference.coding.reading) if reference else options
    return _stripping(open_source(data, options), columns, options)


def _stripping(source: Source, columns: Columns, reading: Reading) -> Source:
    label = columns.roles["label"]
    is_stripped = reading.strip_label and label.kind is Kind.CATEGORY
    return cast(Source, _StrippedLabels(source, label, reading)) if is_stripped else source


def remembering(coding: Coding, source: Source, columns: Columns, options: StoreOptions) -> Coding:
    """The coding, with what later data must know of how this source was read."""
    named = [name for name in coding.roles.values() if column_number(name) is None]
    width = None if source.is_sparse else numbered_width(source, named)
    stored = {field.name for field in columns.fields}
    dropped = tuple(name for name in source.names if name not in stored)
    return with_filter(replace(coding, reading=options.meanings(), width=width, dropped=dropped), columns, options)


def with_filter(coding: Coding, columns: Columns, options: StoreOptions) -> Coding:
    if options.where is None:
        return coding
    return replace(
        coding, where=options.conditions, filtered_by=tuple(columns.condition.fields if columns.condition else ())
    )


def stripped_labels(labels: pa.Array, reading: Reading) -> pa.Array:
    if not reading.strip_label:
        return labels
    return as_categories(pc.utf8_trim(unwrapped(labels), reading.strip_label), Spelling.of(reading))


class _StrippedLabels:
    """A source, with --strip-label applied."""

    def __init__(self, source: Source, label: Field, reading: Reading) -> None:
        self._source, self._label, self._reading = source, label, reading

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def batches(self, fields: list[Field], **limits: Any) -> Batches:
        name = self._label.name
        with closing(self._source.batches(fields, **limits)) as batches:
            for batch in batches:
                own = {name: stripped_labels(batch.columns[name], self._reading)} if self._label in fields else {}
                yield replace(batch, columns={**batch.columns, **own})


def mention_side_files(data: Any) -> None:
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, str | os.PathLike) and (sides := side_files(File(os.fspath(first), os.fspath(first)))):
        log.warning("To read %s too, add --side-files.", " and ".join(side.name for side in sides.values()))


def _mention_row_index(source: Source, columns: Columns) -> None:
    """pandas writes its index under an empty name, which is f0 here and "Unnamed: 0" once pandas has read it back."""
    names = [field.name for field in columns.features.values()]
    if len(names) < 2 or names[0] != source.names[0]:
        return
    is_lone_number = names[0] == "f0" and all(column_number(name) is None for name in source.names[1:])
    if is_lone_number or names[0] == "Unnamed: 0":
        log.warning(
            "The first column of %s looks like an unnamed row index, and is used as a feature. "
            "Leave it out with --drop %r.",
            source.name,
            names[0],
        )


def _check_width(data: Any, source: Source, reading: Reading, reference: Reference) -> None:
    width, expected = numbered_width(source), reference.coding.width
    if width is None or reading.column_names or not has_no_names(data, source, reading):
        return
    if source.is_sparse and matrix_in(data) is not None and width + 1 == reference.sparse_width:
        raise shifted_matrix(source, width + 1)
    if expected not in (None, width):
        raise DataError(
            f"{source.name} has {width:,} columns without names, but the training data had {expected:,}. "
            "Give the same columns in the same order, or name them with --column-names."
        )
