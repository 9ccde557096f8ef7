"""Files that appear whole or not at all, and scratch files that never outlive the process."""

import os
import secrets
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

SEEKING = threading.Lock()  # where a file cannot be read or written at an offset in one call


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, and journals renames anyway
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def published(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which replaces `path` only if the block ends without an error."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def scratch_folders(scratch: str | Path | None, shards: Sequence[Path] = ()) -> list[Path]:
    """Where temporary files go. Never the system's temporary folder unasked, since that may be held in RAM."""
    writable = [shard for shard in shards if os.access(shard, os.W_OK)]
    if writable and scratch is None:
        return writable
    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    folder = Path(cache, "extboost") if scratch is None else Path(scratch)
    folder.mkdir(parents=True, exist_ok=True)
    return [folder]


def scratch_file(folder: Path) -> IO[bytes]:
    """An unbuffered file without a name: the system reclaims it however the process ends."""
    return tempfile.TemporaryFile(dir=folder, prefix="extboost-", buffering=0)


def write_at(file: IO[bytes], data: memoryview, offset: int) -> None:
    """Write all of `data` at `offset`. Threads may share the file."""
    while len(data):
        if hasattr(os, "pwrite"):
            count = os.pwrite(file.fileno(), data, offset)
        else:
            with SEEKING:
                file.seek(offset)
                count = file.write(data)
        data, offset = data[count:], offset + count
