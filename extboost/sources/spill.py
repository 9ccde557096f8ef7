"""Decoded columns parked in a scratch file."""

import pickle
from threading import Lock
from typing import IO

import numpy as np

from extboost.errors import ExtboostError
from extboost.sources.convert import Column


class Spill:
    """Only the arrays' buffers go to the file; what describes them stays in memory. Threads may share it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = Lock()
        self._end = 0
        self._entries: list[tuple[bytes, int, list[int]]] = []

    def write(self, columns: dict[str, Column]) -> int:
        """Park `columns`, and return the ticket to read them by."""
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(columns, protocol=5, buffer_callback=buffers.append)
        views = [buffer.raw() for buffer in buffers]
        with self._lock:
            self._entries.append((outline, self._end, [len(view) for view in views]))
            self._file.seek(self._end)
            for view in views:
                self._write_all(view)
            return len(self._entries) - 1

    def _write_all(self, view: memoryview) -> None:
        self._end += len(view)
        try:
            while view:
                view = view[self._file.write(view) :]
        except OSError as error:
            raise ExtboostError(
                f"A scratch file cannot be written: {error.strerror}. Give --scratch a folder with more room, "
                "or raise --memory."
            ) from error

    def read(self, ticket: int) -> dict[str, Column]:
        outline, offset, sizes = self._entries[ticket]
        buffers = [np.empty(size, np.uint8) for size in sizes]
        with self._lock:
            self._file.seek(offset)
            for buffer in buffers:
                if self._file.readinto(buffer) != len(buffer):  # type: ignore[attr-defined]
                    raise OSError("a scratch file is shorter than what was written to it")
        return pickle.loads(outline, buffers=buffers)
