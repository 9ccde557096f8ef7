"""What one ingest may use: memory, threads and scratch files."""

import ctypes
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from extboost.options.resources import MIB, Resources
from extboost.runtime.budget import Budget
from extboost.runtime.files import scratch_file, scratch_folders, using_scratch
from extboost.runtime.threads import thread_count
from extboost.store.pages import checksum_of, read_back, write_all

_BYTES_PER_THREAD = 64 * MIB
_DTYPES = ("f4", "f8", "i4", "i8", "u1", "u2", "u4", "u8")
_ARROW = -1


def release_freed_memory() -> None:
    """Have the C allocator give back what NumPy has freed, which would otherwise count against the budget."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def _reuse_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones for reuse rather than fault them in anew."""
    np.empty(8 * MIB, np.uint8)


class Workspace(ExitStack):
    """Leaving it reclaims every scratch file."""

    def __init__(self, options: Resources, budget: Budget, shards: Sequence[Path] = ()) -> None:
        super().__init__()
        _reuse_freed_memory()
        self.scratch, self._shards = options.scratch, shards
        self.budget = budget
        self.memory = budget.free()
        self.threads = max(1, min(thread_count(options.threads), self.memory // _BYTES_PER_THREAD))

    def folders(self) -> list[Path]:
        return scratch_folders(self.scratch, self._shards)

    def file(self, folder: Path) -> IO[bytes]:
        return self.enter_context(scratch_file(folder))


class Spool:
    """Flat arrays, NumPy's or Arrow's, parked in a scratch file. Each record is found again by its ticket."""

    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.folders()[0]
        self._file = workspace.file(self._folder)
        self._writing = threading.Lock()

    def put(self, arrays: Sequence[np.ndarray | pa.Array]) -> np.ndarray:
        """The ticket has a row for each array: offset, bytes, type and checksum."""
        ticket = np.empty((len(arrays), 4), np.int64)
        with self._writing, using_scratch(self._folder):
            for row, array in zip(ticket, arrays, strict=True):
                if isinstance(array, np.ndarray):
                    data, kind = np.ascontiguousarray(array), _DTYPES.index(array.dtype.str[1:])
                else:
                    data, kind = _serialised(array), _ARROW
                row[:] = self._file.seek(0, 2), data.nbytes, kind, checksum_of(data.reshape(-1).view(np.uint8))
                write_all(self._file, data)
        return ticket

    def get(self, ticket: np.ndarray) -> list:
        arrays = []
        for offset, size, kind, checksum in ticket.tolist():
            data = np.empty(size, np.uint8)
            with using_scratch(self._folder):
                read_back(self._file, data, offset, checksum)
            is_arrow = kind == _ARROW
            arrays.append(pa.ipc.open_stream(data.data).read_next_batch()[0] if is_arrow else data.view(_DTYPES[kind]))
        return arrays


def _serialised(array: pa.Array) -> np.ndarray:
    if pa.types.is_dictionary(array.type) and len(array.dictionary) > len(array):
        array = array.dictionary_decode()
    batch = pa.RecordBatch.from_arrays([array], [""])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return np.frombuffer(sink.getvalue(), np.uint8)
