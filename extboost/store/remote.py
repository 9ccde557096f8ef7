"""A store whose shard folders are on the workers of a cluster. The driver has only its manifest."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from extboost.errors import StoreError, UsageError
from extboost.options.cluster import Cluster
from extboost.store.contents import Contents
from extboost.store.folders import Shards, file_in, given_folders, tokens_in
from extboost.store.manifest import Identity, read_contents, read_identity
from extboost.store.store import Store, checked_store
from extboost.store.view import Part, View
lazy from extboost.cluster.crew import Crew, crew_of
lazy from extboost.cluster.desk import Desk

Reach = Mapping[str, Mapping[int, Path]]  # by worker and shard


class ClusterStore(Store):
    """It can be described, and trained on by its cluster. `shards` are the names that its folders were given."""

    def __init__(self, contents: Contents, names: Sequence[str], folders: Sequence[Path], cluster: Cluster) -> None:
        super().__init__(contents, list(map(Path, names)), ())
        self.folders, self.cluster = folders, cluster

    @property
    def name(self) -> str:
        return f"the store in {self.folders[0]}" if self.folders else "the data"

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise UsageError("The store's blocks are on a cluster, where only `train` reads them. Open it without one.")

    held_open = reader = blocks = bench_io = _refuse


class DealtStore(ClusterStore):
    """One that is open at a crew's desks, under `key`, with each block dealt to a worker that can reach it."""

    def __init__(self, store: ClusterStore, crew: Crew, key: str, reach: Reach) -> None:
        super().__init__(store.contents, list(map(str, store.shards)), store.folders, store.cluster)
        self.crew, self.key = crew, key
        self.owners = _dealt(self, [reach.get(address, {}) for address in crew.addresses], list(crew.threads.values()))

    def blocks_by_worker(self, blocks: np.ndarray) -> dict[str, np.ndarray]:
        """For each worker that has any of these blocks, their positions among them."""
        owners = self.owners[blocks]
        return {self.crew.addresses[owner]: np.flatnonzero(owners == owner) for owner in np.unique(owners).tolist()}


def open_on_cluster(shards: Shards, cluster: Cluster) -> ClusterStore:
    with crew_of(cluster) as crew:
        return opened_by(crew, given_folders(shards), cluster)


def opened_by(crew: Crew, folders: Sequence[Path], cluster: Cluster) -> ClusterStore:
    identity, reach = _find(crew, folders)
    address, own = next(iter(reach.items()))
    contents = crew.at(address, _read, file_in(next(iter(own.values())), identity.token, "manifest"))
    return ClusterStore(contents, identity.folders, folders, cluster)


def dealt(store: Store, crew: Crew, cluster: Cluster, rate: str | int | None) -> DealtStore:
    """A store that was opened here must be on a file system that the workers share."""
    if not isinstance(store, ClusterStore):
        store = ClusterStore(store.contents, list(map(str, store.shards)), store.shards, cluster)
    identity, reach = _find(crew, store.folders)
    key, digests = crew.new_key(), store.contents.table.digests
    crew.each(_open, {address: (key, identity, own, digests, rate) for address, own in reach.items()})
    return DealtStore(store, crew, key, reach)


def _find(crew: Crew, folders: Sequence[Path]) -> tuple[Identity, Reach]:
    """The newest store that is in every folder which holds any. One that still has a draft is not there yet."""
    found = crew.all(_identities, folders)
    unfinished = {*drafts for _, drafts in found.values()}
    held: dict[tuple[str, Path], dict[str, Identity]] = {}
    for address, (manifests, _) in found.items():
        for folder, identity in manifests:
            if identity.token not in unfinished:
                held.setdefault((address, folder), {})[identity.token] = identity
    if not held:
        names = ", ".join(map(str, folders))
        raise StoreError(f"No worker finds a store in {names}. Check --shards, or run `extboost ingest`.")
    (first, common), *_ = held.items()
    for place, identities in held.items():
        if not (common := {token: identity for token, identity in common.items() if token in identities}):
            raise StoreError(
                f"{place[1]} on {place[0]} is from another ingest than {first[1]} on {first[0]}. "
                "Remove the outdated one, or ingest again with --overwrite."
            )
    newest, reach = max(common.values(), key=lambda identity: identity.generation), dict[str, dict[int, Path]]()
    for (address, folder), identities in held.items():
        reach.setdefault(address, {})[identities[newest.token].shard] = folder
    reached = {*own for own in reach.values()}
    if absent := [name for shard, name in enumerate(newest.folders) if shard not in reached]:
        raise StoreError(
            f"No worker can reach what was written to {', '.join(absent)}, of the store's "
            f"{len(newest.folders)} shards. Start a worker that can, and check --shards."
        )
    return newest, reach


def _dealt(store: Store, reach: Sequence[Mapping[int, Path]], threads: Sequence[int]) -> np.ndarray:
    """Each block goes to the worker with the least to do for each thread. A long query's blocks go together."""
    queries = store.coding.side_pages.get("query_starts")
    heads = np.arange(len(store.block_shard)) if queries is None else np.flatnonzero(store.page_sizes[:, queries] != 4)
    runs = np.split(np.arange(len(store.block_shard)), heads[1:])
    reaches = np.array([[shard in own for own in reach] for shard in range(len(store.shards))])
    able = [np.flatnonzero(reaches[store.block_shard[run]].all(axis=0)) for run in runs]
    owners, loads, rows = np.empty(len(store.block_shard), np.intp), np.zeros(len(reach)), np.diff(store.block_starts)
    for run, workers in sorted(zip(runs, able, strict=True), key=lambda each: len(each[1])):
        if not len(workers):
            raise StoreError(
                f"A query of {store.name} is spread over shards that no one worker can reach. Ingest it on the cluster."
            )
        owners[run] = owner = workers[loads[workers].argmin()]
        loads[owner] += rows[run].sum() / threads[owner]
    return owners


def parts_of(view: View) -> dict[str, tuple[np.ndarray, tuple[Any, ...]]]:
    """For each worker with a part of a view: its blocks' numbers there, and the arguments of `view_at`."""
    store = view.store
    assert isinstance(store, DealtStore)
    picks = getattr(view.picks, "key", None)
    return {
        address: (own, (store.key, view.features, picks, Part(view.blocks[own], view.first_rows[own])))
        for address, own in store.blocks_by_worker(view.blocks).items()
    }


# What follows runs on the workers.


def view_at(desk: Desk, store: str, features: np.ndarray | None, picks: str | None, part: Part) -> View:
    return View(desk.things[store], features, None if picks is None else desk.things[picks], part)


def _identities(desk: Desk, folders: Sequence[Path]) -> tuple[list[tuple[Path, Identity]], set[str]]:
    """Those of the manifests, and the tokens of the drafts."""
    found, drafts = [], set[str]()
    for folder in folders:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):  # it may be another machine's
            manifests = [file_in(folder, token, "manifest") for token in tokens_in(folder, "manifest")]
            found += [(folder.absolute(), read_identity(manifest)) for manifest in manifests]
            drafts.update(tokens_in(folder, "draft"))
    return found, drafts


def _read(desk: Desk, manifest: Path) -> Contents:
    return read_contents(manifest)


def _open(
    desk: Desk, key: str, identity: Identity, own: Mapping[int, Path], digests: np.ndarray, rate: str | int | None
) -> None:
    folder = next(iter(own.values()))
    contents = read_contents(file_in(folder, identity.token, "manifest"))
    if not np.array_equal(contents.table.digests, digests):
        raise StoreError(f"{folder} on {desk.address} holds other rows than the store that was opened. Open it again.")
    desk.things[key] = checked_store(contents, identity, own).limited(rate).held_open(desk.held, own)
