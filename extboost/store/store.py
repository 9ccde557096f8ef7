"""A store opened for reading."""

import copy
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from extboost.errors import StoreError
from extboost.options.cluster import Cluster
from extboost.options.resources import parse_rate
from extboost.runtime.pace import Pace
from extboost.store.contents import Contents, Reference
from extboost.store.description import describe
from extboost.store.folders import Shards, file_in, folder_list, locate, manifests_in, size_fault
from extboost.store.manifest import REMEDY, Identity, read_contents
from extboost.store.page_checks import PageChecks
from extboost.store.pages import DataFile, PageReader
lazy from extboost.store.decoded import decoded_blocks
lazy from extboost.store.remote import open_on_cluster
lazy from extboost.store.throughput import throughput
lazy from extboost.store.view import View

_MOST_HELD_FILES = 128


class Store:
    """Binned rows in blocks, spread over shard folders. It never changes, and any number of jobs may share it."""

    def __init__(self, contents: Contents, shards: Sequence[Path], files: Sequence[DataFile]) -> None:
        coding, census, table = contents.coding, contents.census, contents.table
        self.contents = contents
        self.shards = tuple(shards)
        self.files = tuple(files)
        self.paces = tuple(Pace() for _ in shards)
        self._checks = PageChecks(contents)
        self.coding = coding
        self.bins = coding.bins
        self.layout = coding.layout
        self.roles = coding.roles
        self.label = census.label
        self.sparse_width = census.sparse_width
        self.is_sparse = census.sparse_width is not None
        self.missing_counts = census.missing_counts
        self.block_starts = np.concatenate([[0], np.cumsum(table.rows)])
        self.block_shard = table.file % len(shards)
        self.rows = int(self.block_starts[-1])
        self.page_sizes, self.stored_sizes = table.sizes, table.stored_sizes

    @property
    def name(self) -> str:
        return "the data" if self.files[0].path.is_dir() else f"the store in {self.shards[0]}"

    @property
    def reference(self) -> Reference:
        return Reference(self.coding, self.label, self.sparse_width)

    def __repr__(self) -> str:
        return f"<Store of {self.rows:,} rows x {self.bins.features:,} features in {', '.join(map(str, self.shards))}>"

    def limited(self, rate: str | int | None) -> Store:
        """A copy whose readers together take at most `rate` bytes a second from each folder. None changes nothing."""
        if rate is None:
            return self
        twin = copy.copy(self)
        twin.paces = tuple(Pace(parse_rate(rate)) for _ in self.shards)
        return twin

    def held_open(self, held: ExitStack, shards: Collection[int] | None = None) -> Store:
        """A copy that an overwrite cannot take the files of these `shards` from, unless they are too many to hold."""
        wanted = {at for at in range(len(self.files)) if shards is None or at % len(self.shards) in shards}
        if len(wanted) > _MOST_HELD_FILES:
            return self
        twin = copy.copy(self)
        try:
            twin.files = tuple(
                DataFile(file.path, held.enter_context(file.path.open("rb", buffering=0)))
                if at in wanted and not file.held
                else file
                for at, file in enumerate(self.files)
            )
        except OSError as error:
            raise StoreError(f"{error.filename} cannot be read: {error.strerror}. {REMEDY}") from error
        return twin

    def reader(self) -> PageReader:
        """A context manager that reads pages, for one thread."""
        return PageReader(self.contents.table, self.files, self.paces, self._checks)

    def describe(self) -> dict[str, Any]:
        """Rows, label, roles, columns and shards, ready for JSON."""
        return describe(self.contents, self.shards)

    def bench_io(self, memory: str | int | None = None) -> dict[str, Any]:
        """Each folder's read, verify and decompress rates in bytes a second, from a sample of its blocks."""
        return throughput(self, memory)

    def blocks(self, columns: Sequence[str] | None = None, memory: str | int | None = None) -> Any:
        """An iterator of decoded blocks, read ahead within `memory`. It is safe to abandon."""
        return decoded_blocks(View(self), columns, memory)


def open_store(shards: Shards, *, client: Any = None, scheduler: str | None = None) -> Store:
    """Open the store in these folders, given in any order. With a cluster, they are folders that its workers see."""
    if (cluster := Cluster(client=client, scheduler=scheduler)).on_cluster:
        return open_on_cluster(shards, cluster)
    folders = folder_list(shards)
    while True:
        before = manifests_in(folders)
        try:
            return _open(folders)
        except StoreError:
            if manifests_in(folders) == before:  # otherwise a writer has published meanwhile
                raise


def given_store(given: Sequence[Any], cluster: Cluster) -> Store:
    """The store in an option that takes its folders, or the store itself."""
    if len(given) == 1 and isinstance(given[0], Store):
        return given[0]
    return open_store(given, client=cluster.client, scheduler=cluster.scheduler)


def _open(given: Sequence[Path]) -> Store:
    identity, folders = locate(given)
    contents = read_contents(file_in(folders[0], identity.token, "manifest"))
    return checked_store(contents, identity, dict(enumerate(folders)))


def checked_store(contents: Contents, identity: Identity, folders: Mapping[int, Path]) -> Store:
    """The store, if the files in these `folders`, by shard, have their lengths. The other shards cannot be read."""
    homes = [folders.get(shard, Path(name)) for shard, name in enumerate(identity.folders)]
    paths = [file_in(home, token, "pages") for token in identity.segments for home in homes]
    for number, expected in enumerate(contents.table.file_sizes(len(paths)).tolist()):
        if number % len(homes) in folders and (fault := size_fault(paths[number], expected)):
            raise StoreError(f"{paths[number]} {fault}. {REMEDY}")
    return Store(contents, homes, [DataFile(path) for path in paths])
