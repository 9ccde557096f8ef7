"""Row state that does not fit in memory: nameless scratch files, one for each shard folder."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from extboost.runtime.files import scratch_file, using_scratch, write_at
from extboost.store.pages import checksum_of, read_back
from extboost.store.view import View


class Spill:
    """Its checksums stay in memory."""

    def __init__(self, store: View, sizes: np.ndarray, scratch: Callable[[], Sequence[Path]]) -> None:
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
        with using_scratch(folder):
            write_at(file, data.data, self._offsets.item(block, part))

    def read(self, block: int, part: int, room: np.ndarray) -> int:
        """Put what was last written at the start of `room`, and return its length."""
        shard, data = self._block_shard[block], room[: self._lengths.item(block, part)]
        file, folder = self._files[shard]
        self._paces[shard].spend(len(data))
        with using_scratch(folder):
            read_back(file, data, self._offsets.item(block, part), self._checksums.item(block, part))
        return len(data)

    def close(self) -> None:
        self._closing.close()
