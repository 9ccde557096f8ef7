"""Columns that are decoded a panel at a time and wanted by rows, by way of a scratch file."""

import pickle
from collections.abc import Callable, Generator, Iterable
from threading import Lock
from typing import Any

import numpy as np

from extboost.errors import ExtboostError
from extboost.options.reading import Reading
from extboost.runtime.files import scratch_file, scratch_folders
from extboost.runtime.threads import map_ahead
from extboost.sources.convert import Column

Columns = dict[str, Column]
Pieces = Generator[Columns]


def by_rows[Panel](
    decode: Callable[[Panel], Iterable[Columns]], panels: Iterable[Panel], threads: int, reading: Reading
) -> Pieces:
    """Decode every panel into the same runs of rows, then yield each run with the columns of all the panels."""
    folder = scratch_folders(getattr(reading, "scratch", None))[0]  # option sets combine by inheritance
    with scratch_file(folder) as file:
        spill = _Spill(file)
        by_panel = list(
            map_ahead(lambda panel: np.fromiter(map(spill.write, decode(panel)), np.int64), panels, threads)
        )
        for offsets in zip(*by_panel, strict=True):
            yield {name: column for offset in offsets for name, column in spill.read(offset).items()}


class _Spill:
    """Entries are the length of an outline, the outline, and the arrays' bytes. Threads may write side by side."""

    def __init__(self, file: Any) -> None:
        """`file` is unbuffered and has no name, so nothing else can have written the pickles that are read from it."""
        self._file = file
        self._lock = Lock()

    def write(self, columns: Columns) -> int:
        """Park `columns`, and return the offset to read them from."""
        buffers: list[pickle.PickleBuffer] = []
        shapes = pickle.dumps(columns, protocol=5, buffer_callback=buffers.append)
        views = [buffer.raw() for buffer in buffers]
        outline = pickle.dumps((shapes, [len(view) for view in views]))
        padding = (bytes(-len(view) % 8) for view in views)  # keeps every array aligned when read back
        pieces = [piece for pair in zip(views, padding, strict=True) for piece in pair]
        entry = memoryview(b"".join([len(outline).to_bytes(8, "little"), outline, *pieces]))
        try:
            with self._lock:
                offset = self._file.seek(0, 2)
                while entry:
                    entry = entry[self._file.write(entry) :]
        except OSError as error:
            raise ExtboostError(
                f"A scratch file cannot be written: {error.strerror}. Give --scratch a folder with more room, "
                "or raise --memory."
            ) from error
        return offset

    def read(self, offset: int) -> Columns:
        self._file.seek(offset)
        shapes, sizes = pickle.loads(self._file.read(int.from_bytes(self._file.read(8), "little")))
        starts = np.cumsum([0, *(size + -size % 8 for size in sizes)]).tolist()
        data = np.empty(starts[-1], np.uint8)
        if self._file.readinto(data) != len(data):
            raise OSError("a scratch file is shorter than what was written to it")
        buffers = [data[start : start + size] for start, size in zip(starts, sizes, strict=False)]
        return pickle.loads(shapes, buffers=buffers)
