"""Locks that the system releases however the process ends. One that is taken raises BlockingIOError."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":

    def claimed(path: Path) -> BinaryIO:
        try:
            path.unlink(missing_ok=True)  # fails while another process has it open
            return path.open("xb")
        except PermissionError, FileExistsError:
            if not path.exists():
                raise
            raise BlockingIOError(errno.EAGAIN, "another run is writing it") from None

    @contextmanager
    def locked_folder(folder: Path) -> Iterator[None]:
        with claimed(folder / "extboost.lock"):
            yield
        (folder / "extboost.lock").unlink(missing_ok=True)

else:
    import fcntl

    def claimed(path: Path) -> BinaryIO:
        """An empty file that is the caller's alone until it is closed. One that a dead run left is taken over."""
        while True:
            file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666), "wb")
            try:
                _lock(file.fileno())
                # Its last owner may have renamed or removed it between the opening and the locking.
                if path.exists() and os.path.samestat(path.stat(), os.fstat(file.fileno())):
                    file.truncate()
                    return file
            except BaseException:
                file.close()
                raise
            file.close()

    @contextmanager
    def locked_folder(folder: Path) -> Iterator[None]:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _lock(descriptor)
            try:
                yield
            finally:
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing would not do, if a forked child has a copy
        finally:
            os.close(descriptor)

    def _lock(descriptor: int) -> None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BlockingIOError(errno.EAGAIN, "another run is writing it") from None
