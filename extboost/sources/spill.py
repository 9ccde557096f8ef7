"""Columns that are decoded a panel at a time and wanted by rows, by way of a scratch file."""

import pickle
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import xxhash

from extboost.options.reading import Reading
from extboost.runtime.files import scratch_file, scratch_folders, using_scratch
from extboost.runtime.threads import map_ahead
from extboost.sources.convert import Column

Columns = dict[str, Column]
Pieces = Generator[Columns]


def by_rows[Panel](
    decode: Callable[[Panel], Iterable[Columns]], panels: Iterable[Panel], threads: int, reading: Reading
) -> Pieces:
    """Decode every panel into the same runs of rows, then yield each run with the columns of all the panels."""
    # Option sets combine by inheritance, so these are often there.
    folder = scratch_folders(getattr(reading, "scratch", None), getattr(reading, "shards", ()))[0]
    with scratch_file(folder) as file:
        spill = _Spill(file, folder)
        by_panel = list(
            map_ahead(lambda panel: np.fromiter(map(spill.write, decode(panel)), np.int64), panels, threads)
        )
        for offsets in zip(*by_panel, strict=True):
            yield {name: column for offset in offsets for name, column in spill.read(offset).items()}


class _Spill:
    """Entries are the length of an outline, the outline, and the arrays' bytes. Threads may write side by side."""

    def __init__(self, file: Any, folder: Path) -> None:
        """`file` has no name, and what is read from it must match a checksum that never left memory."""
        self._file, self._folder = file, folder
        self._entries: dict[int, tuple[int, int]] = {}  # by offset: bytes and checksum
        self._lock = Lock()

    def write(self, columns: Columns) -> int:
        """Park `columns`, and return the offset to read them from."""
        buffers: list[pickle.PickleBuffer] = []
        shapes = pickle.dumps(columns, protocol=5, buffer_callback=buffers.append)
        views = [buffer.raw() for buffer in buffers]
        outline = pickle.dumps((shapes, [len(view) for view in views]))
        outline += bytes(-len(outline) % 8)
        padding = (bytes(-len(view) % 8) for view in views)  # keeps every array aligned when read back
        pieces = [piece for pair in zip(views, padding, strict=True) for piece in pair]
        entry = memoryview(b"".join([len(outline).to_bytes(8, "little"), outline, *pieces]))
        facts = len(entry), xxhash.xxh3_64_intdigest(entry)
        with self._lock, using_scratch(self._folder):
            offset = self._file.seek(0, 2)
            self._entries[offset] = facts
            while entry:
                entry = entry[self._file.write(entry) :]
        return offset

    def read(self, offset: int) -> Columns:
        length, checksum = self._entries.pop(offset)
        data = np.empty(length, np.uint8)
        with using_scratch(self._folder):
            self._file.seek(offset)
            if self._file.readinto(data) != length or xxhash.xxh3_64_intdigest(data.data) != checksum:
                raise EOFError("one did not read back as written")
        first = 8 + int.from_bytes(data[:8].tobytes(), "little")
        shapes, sizes = pickle.loads(data[8:first].data)
        starts = np.cumsum([first, *(size + -size % 8 for size in sizes)]).tolist()
        buffers = [data[start : start + size] for start, size in zip(starts, sizes, strict=False)]
        return pickle.loads(shapes, buffers=buffers)
