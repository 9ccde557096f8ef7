"""Predictions as a Parquet or CSV file."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.csv

from extboost.errors import DataError, ExtboostError, UsageError
from extboost.model.output_parquet import write_parquet
from extboost.model.output_tables import Tables
from extboost.options.scoring import STANDARD_OUTPUT, WriteOptions
from extboost.runtime.budget import Budget
from extboost.runtime.files import published
from extboost.sources.arrays import from_strings, is_text, plain_type
from extboost.sources.categories import as_strings
from extboost.sources.locations import File, locate
lazy from extboost.model.model import Model
lazy from extboost.model.remote import cluster_tables

_CODECS = {".gz": "gzip", ".zst": "zstd"}
_TEXT_BYTES = 56  # of a number, in a buffer that doubles as it grows
_FORMULA = r"(?s)^(\s*[=+\-@].|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)? *$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x{9f}]"


def write_predictions(model: Model, data: Any, options: WriteOptions) -> dict[str, Any]:
    path = None if options.output == STANDARD_OUTPUT else Path(options.output).expanduser()
    if path:
        _refuse_overwriting(path, data)
    elif not hasattr(sys.stdout, "buffer"):
        raise UsageError("Standard output takes only text here, as in a notebook. Name a file with output=.")
    with (
        cluster_tables(model, data, options)
        if options.on_cluster
        else nullcontext(Tables(model, data, options)) as tables
    ):
        return _write(tables, path, options)


def _write(tables: Tables, path: Path | None, options: WriteOptions) -> dict[str, Any]:
    if path is None:
        sys.stdout.flush()
        rows = _write_csv(tables, sys.stdout.buffer, None)
        sys.stdout.buffer.flush()
    else:
        try:
            with published(path) as file:
                ending = path.suffix.lower()
                if ending == ".parquet":
                    rows = write_parquet(tables, file, Budget.of(options.memory))
                else:
                    rows = _write_csv(tables, file, _CODECS.get(ending))
        except OSError as error:
            raise ExtboostError(f"Cannot write the predictions to {path}: {error.strerror or error}.") from error
    return {"output": str(options.output), "rows": rows, "columns": tables.names, "drift": tables.findings}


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


def _write_csv(tables: Tables, file: BinaryIO, codec: str | None) -> int:
    to_terminal, rows_only = file.isatty(), pyarrow.csv.WriteOptions(include_header=False)

    def encode(columns: Sequence[pa.Array]) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        cells = [_as_cells(name, column, to_terminal) for name, column in zip(tables.names, columns, strict=True)]
        pyarrow.csv.write_csv(pa.RecordBatch.from_arrays(cells, tables.names), sink, rows_only)
        # Compressed pieces, end to end, are one valid file; so the threads can compress too.
        return pa.Codec(codec, 1).compress(sink.getvalue()) if codec else sink.getvalue()

    header, rows = [encode([from_strings([name]) for name in tables.names])], 0
    pieces = tables.map(lambda columns, _: (len(columns[0]), encode(columns)), working_bytes=_TEXT_BYTES)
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
