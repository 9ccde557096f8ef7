"""Files that appear whole or not at all, and scratch files that never outlive the process."""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from extboost.errors import StoreError
from extboost.runtime.locks import claimed, locked_folder

SEEKING = threading.Lock()  # where a file cannot be read or written at an offset in one call


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, and journals renames anyway
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


@contextmanager
def published(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which replaces `path` only if the block ends without an error. It has one writer at a time."""
    draft = draft_of(path)
    file, is_ours = claimed(draft), True
    try:
        yield file
        file.flush()
        os.fsync(file.fileno())
        _close_for_windows(file)
        is_ours = False  # once renamed, the draft's name may be another writer's
        try:
            draft.replace(path)
        except OSError:
            is_ours = True
            raise
        sync_folder(path.parent)
    finally:
        with suppress(OSError):  # the next writer takes it over
            if is_ours:
                _close_for_windows(file)
                draft.unlink()
        with suppress(OSError):  # closing tries again to write what a full disk refused
            file.close()


def _close_for_windows(file: BinaryIO) -> None:
    """It cannot rename or remove an open file. Elsewhere the file stays open, and so locked."""
    if os.name != "posix":
        file.close()


def scratch_folders(scratch: str | Path | None, shards: Sequence[str | Path] = ()) -> list[Path]:
    """Where temporary files go. Never the system's temporary folder unasked, since that may be held in RAM."""
    writable = [Path(shard) for shard in shards if os.access(shard, os.W_OK)]
    if writable and scratch is None:
        return writable
    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    folder = Path(cache, "extboost") if scratch is None else Path(scratch)
    with using_scratch(folder):
        folder.mkdir(parents=True, exist_ok=True)
    return [folder]


@contextmanager
def using_scratch(folder: Path) -> Iterator[None]:
    """Name the folder in any failure of a scratch file. EOFError stands for one that does not read back as written."""
    try:
        yield
    except (OSError, EOFError) as error:
        cause = getattr(error, "strerror", None) or error
        raise StoreError(
            f"Scratch files cannot be kept in {folder}: {cause}. Free some space, or name another --scratch."
        ) from error


def scratch_file(folder: Path) -> IO[bytes]:
    """An unbuffered file without a name: the system reclaims it however the process ends."""
    with using_scratch(folder):
        return tempfile.TemporaryFile(dir=folder, prefix="extboost-", buffering=0)


@contextmanager
def scratch_tree(parent: Path) -> Iterator[Path]:
    """A folder for files that need names. Those that dead runs left in `parent` are removed first."""
    for left in parent.glob("extboost-scratch-*"):
        with suppress(OSError), locked_folder(left):
            if any(left.iterdir()):  # an empty one may be about to be locked
                shutil.rmtree(left)
    with tempfile.TemporaryDirectory(prefix="extboost-scratch-", dir=parent) as name, locked_folder(Path(name)):
        yield Path(name)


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
