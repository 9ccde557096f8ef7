"""Predictions as a Parquet or CSV file."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.csv
lazy import pyarrow.parquet as pq

from extboost.errors import DataError, ExtboostError, UsageError
from extboost.losses.robust import Quantile
from extboost.losses.task import Task
from extboost.model.scoring import Scorer
from extboost.options.scoring import STANDARD_OUTPUT, WriteOptions
from extboost.runtime.files import published
from extboost.sources.arrays import from_numbers, from_strings, is_text, plain_type
from extboost.sources.batch import Batch, Field, Kind
from extboost.sources.categories import as_strings
from extboost.sources.locations import File, locate
lazy from extboost.model.model import Model

_CODECS = {".gz": "gzip", ".zst": "zstd"}
_FORMULA = r"(?s)^(\s*[=+\-@].|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)? *$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x{9f}]"


def write_predictions(model: Model, data: Any, options: WriteOptions) -> dict[str, Any]:
    path = None if options.output == STANDARD_OUTPUT else Path(options.output).expanduser()
    if path:
        _refuse_overwriting(path, data)
    elif not hasattr(sys.stdout, "buffer"):
        raise UsageError("Standard output takes only text here, as in a notebook. Name a file with output=.")
    tables = _Tables(model, data, options)
    if path is None:
        sys.stdout.flush()
        rows = _write_csv(tables, sys.stdout.buffer, None)
        sys.stdout.buffer.flush()
    else:
        try:
            with published(path) as file:
                ending = path.suffix.lower()
                parquet = ending == ".parquet"
                rows = _write_parquet(tables, file) if parquet else _write_csv(tables, file, _CODECS.get(ending))
        except OSError as error:
            raise ExtboostError(f"Cannot write the predictions to {path}: {error.strerror or error}.") from error
    return {"output": str(options.output), "rows": rows, "columns": tables.names, "drift": tables.scorer.findings}


def _refuse_overwriting(path: Path, data: Any) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise UsageError(f"--output {path} is not a regular file. Name one, or - for standard output.")
    if any(Path(name).exists() and path.samefile(name) for name in _local_files(data)):
        raise UsageError(f"--output {path} is also an input, and would be overwritten. Name another file.")


def _local_files(data: Any) -> Iterator[str]:
    for item in data if isinstance(data, list | tuple) else [data]:
        if not isinstance(item, str | os.PathLike):
            yield from item.files if hasattr(type(item), "files") else ()  # a pyarrow dataset
            continue
        text = os.fspath(item).removeprefix("file://")
        is_pipe = text == "-" or Path(text).is_fifo() or Path(text).is_char_device()  # locating one would read it
        if not is_pipe and "://" not in text:
            yield from (found.path for found in locate(text) if isinstance(found, File))


def _prediction_names(task: Task) -> list[str]:
    objective = task.objective
    if task.classes:
        spelled = (str(label).lower() if isinstance(label, bool) else label for label in task.classes)
        return ["prediction", *(f"probability_{label}" for label in spelled)]
    if objective.outputs == 1:
        return ["prediction"]
    suffixes = objective.levels if isinstance(objective, Quantile) else range(objective.outputs)
    return [f"prediction_{suffix}" for suffix in suffixes]


def _label_array(classes: Sequence[Any]) -> pa.Array:
    return from_strings(classes) if isinstance(classes[0], str) else from_numbers(np.array(classes))


class _Tables:
    """The columns of the output, a batch at a time: those kept, then the predictions."""

    def __init__(self, model: Model, data: Any, options: WriteOptions) -> None:
        self._task = model.task
        self._labels = _label_array(model.task.classes) if model.task.classes else None
        own = _prediction_names(model.task)
        for name in set(own).intersection(options.keep):
            raise UsageError(f"--keep {name} clashes with a column of the predictions. Rename it in the data.")
        self.names = [*options.keep, *own]
        self.kept = [Field(name, Kind.VERBATIM) for name in options.keep]
        self.scorer = Scorer(model, data, options)

    def columns(self, batch: Batch) -> list[pa.Array]:
        kept: list[pa.Array] = [batch.columns[field.name] for field in self.kept]
        kept = [column.dictionary_decode() if pa.types.is_dictionary(column.type) else column for column in kept]
        return kept + self._predictions(self.scorer.margins(batch, self.scorer.offset(batch)))

    def no_rows(self) -> list[pa.Array]:
        return [from_strings([])] * len(self.kept) + self._predictions(np.empty((self._task.objective.outputs, 0)))

    def _predictions(self, margins: np.ndarray) -> list[pa.Array]:
        values = self._task.objective.inverse_link(margins)
        if self._labels is None:
            return list(map(from_numbers, values))
        if len(margins) == 1:
            chosen, values = (margins[0] > 0).astype(np.int64), np.concatenate([1 - values, values])
        else:
            chosen = margins.argmax(axis=0)
        return [self._labels.take(from_numbers(chosen)), *map(from_numbers, values)]


def _write_parquet(tables: _Tables, file: BinaryIO) -> int:
    rows = 0
    with closing(
        tables.scorer.map(lambda batch: (tables.columns(batch), batch.place), "Predicting", tables.kept)
    ) as pieces:
        piece = next(pieces, (tables.no_rows(), str))
        schema = pa.schema(
            (name, _stored_type(tables, name, each)) for name, each in zip(tables.names, piece[0], strict=True)
        )
        text = [field.name for field in schema if is_text(field.type)]
        # Scores neither repeat nor compress, and statistics for thousands of them would pile up in the footer.
        settings = {"use_dictionary": text, "write_statistics": [field.name for field in tables.kept]}
        with pq.ParquetWriter(file, schema, **settings) as writer:
            for columns, place in chain([piece], pieces):
                writer.write_batch(pa.RecordBatch.from_arrays(list(_cast(columns, schema, place(0))), schema=schema))
                rows += len(columns[0])
    return rows


def _stored_type(tables: _Tables, name: str, first: pa.Array) -> pa.DataType:
    if first.type != pa.null():
        return first.type
    with suppress(ValueError):  # the type in a later file, if it has a simple name
        return pa.type_for_alias(tables.scorer.source.type_name(name).replace("null", "string"))
    return pa.string()


def _cast(columns: Iterable[pa.Array], schema: pa.Schema, place: str) -> Iterator[pa.Array]:
    for column, field in zip(columns, schema, strict=True):
        try:
            yield column if column.type == field.type else column.cast(field.type)
        except pa.ArrowException as error:
            raise DataError(
                f"{place}: column {field.name!r} changes from {field.type} to {column.type}, and a Parquet file "
                "has one type for it. Write CSV instead, or score the files one at a time."
            ) from error


def _write_csv(tables: _Tables, file: BinaryIO, codec: str | None) -> int:
    to_terminal, rows_only = file.isatty(), pyarrow.csv.WriteOptions(include_header=False)

    def encode(columns: Sequence[pa.Array]) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        cells = [_as_cells(name, column, to_terminal) for name, column in zip(tables.names, columns, strict=True)]
        pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(cells, tables.names), sink, rows_only)
        # Compressed pieces, end to end, are one valid file; so the threads can compress too.
        return pa.Codec(codec, 1).compress(sink.getvalue()) if codec else sink.getvalue()

    header, rows = [encode([from_strings([name]) for name in tables.names])], 0
    pieces = tables.scorer.map(lambda batch: (batch.rows, encode(tables.columns(batch))), "Predicting", tables.kept)
    with closing(pieces):
        for count, text in pieces:
            file.writelines([*header, text])  # the header waits, so that refused data prints nothing
            header, rows = [], rows + count
    file.writelines(header)
    return rows


def _as_cells(name: str, column: pa.Array, to_terminal: bool) -> pa.Array:
    """A column that CSV can hold, in which no text would run as a formula or steer a terminal."""
    if pa.types.is_nested(plain_type(column.type)):
        raise DataError(f"Column {name!r} is nested, which CSV cannot hold. Write a .parquet file.")
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if not is_text(column.type):
        return column
    text = as_strings(column)
    if to_terminal:
        text = pc.replace_substring_regex(text, _CONTROL, "\ufffd")
    risky = pc.match_substring_regex(text, _FORMULA)
    if not risky.true_count:
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)
