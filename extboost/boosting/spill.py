"""Row state that does not fit in memory: nameless scratch files, one for each shard folder."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from extboost.errors import StoreError
from extboost.runtime.files import scratch_file, write_at
from extboost.store.pages import checksum_of, read_into
from extboost.store.store import Store


class Spill:
    """Its checksums stay in memory."""

    def __init__(self, store: Store, sizes: np.ndarray, scratch: Callable[[], Sequence[Path]]) -> None:
        """`sizes` is (blocks, parts): the most bytes that each will take."""
        self._offsets, self._lengths, self._checksums = np.zeros((3, *sizes.shape), np.int64)
        self._block_shard, self._paces = store.block_shard.tolist(), store.paces
        self._files: dict[int, tuple[IO[bytes], Path]] = {}
        self._closing = ExitStack()
        for shard in set(store.block_shard[sizes.any(axis=1)].tolist()):
            own = sizes[store.block_shard == shard]
            self._offsets[store.block_shard == shard] = (np.cumsum(own) - own.ravel()).reshape(own.shape)
            folders = scratch()
            folder = folders[shard % len(folders)]
            self._files[shard] = self._closing.enter_context(scratch_file(folder)), folder

    def write(self, block: int, part: int, data: np.ndarray) -> None:
        file, folder = self._files[self._block_shard[block]]
        self._lengths[block, part], self._checksums[block, part] = len(data), checksum_of(data)
        try:
            write_at(file, data.data, self._offsets.item(block, part))
        except OSError as error:
            raise _scratch_error(folder, error.strerror) from error

    def read(self, block: int, part: int, room: np.ndarray) -> int:
        """Put what was last written at the start of `room`, and return its length."""
        shard, data = self._block_shard[block], room[: self._lengths.item(block, part)]
        file, folder = self._files[shard]
        self._paces[shard].spend(len(data))
        try:
            read_into(file, [data], self._offsets.item(block, part))
        except (OSError, EOFError) as error:
            raise _scratch_error(folder, getattr(error, "strerror", error)) from error
        if checksum_of(data) != self._checksums.item(block, part):
            raise _scratch_error(folder, "it did not read back as written")
        return len(data)

    def close(self) -> None:
        self._closing.close()


def _scratch_error(folder: Path, cause: object) -> StoreError:
    return StoreError(f"Row state cannot be kept in {folder}: {cause}. Name another --scratch, or raise --memory.")
