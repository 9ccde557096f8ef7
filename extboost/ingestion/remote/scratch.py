"""Temporary stores on a cluster. Each worker has one shard, in a file without a name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from extboost.cluster.crew import Crew
from extboost.cluster.desk import Desk
from extboost.ingestion.remote.passes import Outlet, ingested
from extboost.options.cluster import Cluster
from extboost.options.ingest import StoreOptions
from extboost.runtime.files import scratch_file, scratch_folders
from extboost.store.contents import Contents, Reference
from extboost.store.pages import DataFile
from extboost.store.remote import ClusterStore, DealtStore
from extboost.store.store import Store
from extboost.store.writer import BlockWriter


def cluster_scratch_store(
    crew: Crew, data: Any, options: StoreOptions, reference: Reference | None, keep: Sequence[str]
) -> DealtStore:
    """It lasts as long as the crew."""
    key, writer, workers = crew.new_key(), crew.new_key(), crew.addresses
    folders = crew.all(_open_file, key, writer, options.scratch)
    outlets = {address: Outlet(writer, [shard], [folders[address]]) for shard, address in enumerate(workers)}
    contents = ingested(crew, data, options, reference, keep, outlets)
    crew.all(_finish, key, contents, len(workers), options.max_read_rate)
    reach = {address: {shard: folders[address]} for shard, address in enumerate(workers)}
    return DealtStore(ClusterStore(contents, workers, (), Cluster()), crew, key, reach)


# What follows runs on the workers.


def _open_file(desk: Desk, key: str, writer: str, scratch: str | Path | None) -> Path:
    (folder,) = scratch_folders(scratch)
    file = desk.held.enter_context(scratch_file(folder))
    desk.things[key], desk.things[writer] = DataFile(folder, file), BlockWriter([folder], [file])
    return folder


def _finish(desk: Desk, key: str, contents: Contents, shards: int, rate: str | int | None) -> None:
    file = desk.things[key]  # it stands for every shard, as only its own blocks are dealt to this worker
    desk.things[key] = Store(contents, [file.path] * shards, [file] * shards).limited(rate)
