"""From whatever the user has to a `Source`."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from extboost.errors import UsageError
from extboost.options.reading import Reading
from extboost.sources.formats import open_part
from extboost.sources.locations import Pipe, locate, public_name
from extboost.sources.memory import TablePart, is_table
from extboost.sources.part import BATCH_ROWS, Part
from extboost.sources.source import Computed, Listed, Source
from extboost.sources.streams import OneShot, Restartable


@dataclass(frozen=True)
class Share:
    """One of `count` runs of the files or partitions of `whole`."""

    whole: Any
    index: int
    count: int


def shares_of(data: Any, workers: int) -> list[Share]:
    """One for each worker, or a single one for tables, which are not divided."""
    if is_dask_frame(data):
        return [Share(data, index, workers) for index in range(workers)]
    if isinstance(data, Source) and data.in_memory:
        return [Share(data, 0, 1)]
    items = [data] if _is_path(data) or is_table(data) else data
    if isinstance(items, list | tuple) and items and "-" not in filter(_is_path, items):
        if all(map(_is_path, items)):
            paths = [item if "://" in str(item) else Path(item).expanduser().absolute() for item in items]
            return [Share(paths, index, workers) for index in range(workers)]
        if all(map(is_table, items)):
            return [Share(data, 0, 1)]
    raise UsageError("A cluster reads files that all its workers can reach, a Dask DataFrame, or tables. Give those.")


def whole_of(data: Any) -> Any:
    return data.whole if isinstance(data, Share) else data


def open_source(data: Any, reading: Reading) -> Source:
    """Open paths, folders, globs, URLs, "-", tables, frames, arrays, (X, y), or iterables or factories of them."""
    if isinstance(data, Source):
        return data
    if isinstance(data, Share):
        return open_source(data.whole, reading).share(data.index, data.count)
    if is_dask_frame(data):
        openers = [partial(_partition, each, number, reading) for number, each in enumerate(data.to_delayed(), 1)]
        return Source("The Dask DataFrame", Computed(openers))
    if is_table(data):
        return Source("The table", Listed([partial(TablePart, data, "The table", reading)]))
    items = [data] if _is_path(data) else data
    if isinstance(items, list | tuple) and items and all(_is_path(item) or is_table(item) for item in items):
        return _listed(items, reading)
    if callable(data) and not isinstance(data, Iterable):
        return Source("The iterator", Restartable(lambda: _parts(data(), reading, count())))
    if _is_dataset(data):
        return Source("The dataset", Restartable(lambda: _parts(data, reading, count())))
    # Nothing says that any other iterable would give its rows a second time.
    return Source("The iterator", OneShot(_parts(data, reading, count())))


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def is_dask_frame(data: Any) -> bool:
    return hasattr(type(data), "to_delayed") and hasattr(type(data), "columns")


def _partition(delayed: Any, number: int, reading: Reading) -> Part:
    return TablePart(delayed.compute(), f"Partition {number}", reading)


def _is_dataset(data: Any) -> bool:
    return hasattr(type(data), "scanner") and hasattr(type(data), "to_batches")


def _listed(items: Sequence[Any], reading: Reading) -> Source:
    openers: list[Callable[[], Part]] = []
    names, rereadable = [], True
    for item in items:
        if not _is_path(item):
            names.append(f"Batch {len(openers) + 1}")
            openers.append(partial(TablePart, item, names[-1], reading))
            continue
        locations = locate(item)
        names.append(locations[0].name if len(locations) == 1 else public_name(os.fspath(item)))
        for location in locations:
            rereadable &= not isinstance(location, Pipe)
            openers.append(partial(open_part, location, reading, len(openers)))
    name = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"
    return Source(name, Listed(openers, rereadable))


def _parts(data: Any, reading: Reading, positions: Iterator[int]) -> Iterator[Part]:
    if is_table(data):
        yield TablePart(data, f"Batch {next(positions) + 1}", reading, borrowed=True)
    elif _is_path(data):
        yield from (open_part(location, reading, next(positions)) for location in locate(data))
    else:
        for item in _items(data):
            yield from _parts(item, reading, positions)


def _items(data: Any) -> Iterable[Any]:
    if _is_dataset(data):  # by default a scan reads gigabytes ahead
        return data.to_batches(batch_size=BATCH_ROWS, batch_readahead=0, fragment_readahead=0, use_threads=False)
    if hasattr(type(data), "collect_batches"):  # a Polars query
        return data.collect_batches(chunk_size=BATCH_ROWS)
    if isinstance(data, pa.RecordBatchReader):
        return data
    if hasattr(type(data), "to_arrow_reader"):  # a DuckDB query, whose batches would hold a million rows
        return data.to_arrow_reader(BATCH_ROWS)
    if hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", (0, 0))) == 2:
        return pa.RecordBatchReader.from_stream(data)
    if isinstance(data, Iterable) and not (isinstance(data, bytes | set | frozenset) or hasattr(data, "read")):
        return data
    raise UsageError(
        f"Data of type {type(data).__name__} cannot be read. Give a path, a table, a data frame, a 2-D array, "
        "an (X, y) tuple, or a list or iterator of those."
    )
