"""`ingest` on a cluster: which workers share which folders, and the publishing of the store across them."""

import os
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from extboost.cluster.crew import Crew, crew_of
from extboost.cluster.desk import Desk
from extboost.ingestion.reference import reference_of
from extboost.ingestion.remote.passes import Outlet, ingested
from extboost.options.cluster import Cluster
from extboost.options.ingest import IngestOptions
from extboost.store.contents import Contents
from extboost.store.folders import file_in, folder_list, given_folders
from extboost.store.remote import ClusterStore, opened_by
from extboost.store.writer import BlockWriter, Transaction, created, new_token, writing_to

_TRANSACTION, _WRITER, _FILES = "transaction", "writer", "files"


def ingest_on_cluster(data: Any, options: IngestOptions) -> ClusterStore:
    """Every worker writes to each of the folders, as it sees them. One that several workers see is one shard."""
    folders, store = given_folders(options.shards), reference_of(options)
    with crew_of(options, options) as crew:
        names, seen = _shards(crew, folders)
        segments = _segments(seen)
        tokens = [new_token() for _ in range(1 + max(segments.values()))]
        owned: dict[str, dict[int, Path]] = {}
        for shard in range(len(names)):
            owner = next(address for address, own in seen.items() if shard in own)
            owned.setdefault(owner, {})[shard] = seen[owner][shard]
        locking = {address: (list(own.values()), tokens, options.overwrite) for address, own in owned.items()}
        generation = 1 + max(crew.each(_lock, locking).values())
        outlets = {
            address: Outlet(_WRITER, [segments[address] * len(names) + shard for shard in own], list(own.values()))
            for address, own in seen.items()
        }
        crew.each(_open_files, {at: (outlet.folders, tokens[segments[at]]) for at, outlet in outlets.items()})
        contents = ingested(crew, data, options, store.reference if store else None, options.keep, outlets)
        crew.all(_sync)
        crew.each(_draft, {address: (contents, generation, names, list(own)) for address, own in owned.items()})
        for step in (Transaction.publish, Transaction.remove_older):
            crew.each(_take_step, dict.fromkeys(owned, (step,)))
        return opened_by(crew, folders, Cluster(client=options.client, scheduler=options.scheduler))


def _shards(crew: Crew, folders: Sequence[Path]) -> tuple[tuple[str, ...], dict[str, dict[int, Path]]]:
    """The name of each shard, and each worker's folders by shard. The first to mark a folder names it."""
    marker, names, seen = f".extboost-{new_token()}.marker", list[str](), {}
    for address in crew.addresses:  # in turn, so that no marker is read half written
        found = crew.at(address, _mark, folders, marker, len(names))
        names += [name for shard, _, name in found if shard >= len(names)]
        seen[address] = {shard: folder for shard, folder, _ in found}
    crew.all(_unmark, folders, marker)
    return tuple(names), seen


def _segments(seen: dict[str, dict[int, Path]]) -> dict[str, int]:
    """Workers that share a folder each write a file of their own there."""
    segments: dict[str, int] = {}
    for address, own in seen.items():
        taken = {segment for other, segment in segments.items() if own.keys() & seen[other].keys()}
        segments[address] = min({*range(len(seen))} - taken)
    return segments


# What follows runs on the workers.


def _mark(desk: Desk, folders: Sequence[Path], marker: str, next_shard: int) -> list[tuple[int, Path, str]]:
    found = []
    for folder in folder_list(folders):
        name = f"{socket.gethostname()}:{folder}"
        with writing_to(Path(name)):
            desk.held.enter_context(created(folder))
            try:
                with (folder / marker).open("x") as file:  # unlike a listing, this is never stale on NFS
                    desk.held.callback((folder / marker).unlink, missing_ok=True)
                    file.write(str(next_shard))
                next_shard += 1
            except FileExistsError:
                pass
            found.append((int((folder / marker).read_text()), folder, name))
    return found


def _unmark(desk: Desk, folders: Sequence[Path], marker: str) -> None:
    for folder in folders:
        (folder / marker).unlink(missing_ok=True)


def _lock(desk: Desk, folders: Sequence[Path], tokens: Sequence[str], overwrite: bool) -> int:
    desk.things[_TRANSACTION] = transaction = desk.held.enter_context(Transaction(folders, tokens))
    if not overwrite:
        transaction.refuse_occupied()
    transaction.begin()
    return transaction.generation


def _open_files(desk: Desk, folders: Sequence[Path], token: str) -> None:
    files = []
    for folder in folders:
        with writing_to(folder):
            files.append(desk.held.enter_context(file_in(folder, token, "pages").open("r+b", buffering=0)))
    desk.things[_WRITER] = BlockWriter(folders, files, is_lasting=True)
    desk.things[_FILES] = list(zip(folders, files, strict=True))


def _sync(desk: Desk) -> None:
    for folder, file in desk.things[_FILES]:
        with writing_to(folder):
            os.fsync(file.fileno())


def _draft(desk: Desk, contents: Contents, generation: int, names: tuple[str, ...], shards: Sequence[int]) -> None:
    desk.things[_TRANSACTION].draft(contents, generation, names, shards)


def _take_step(desk: Desk, step: Any) -> None:
    step(desk.things[_TRANSACTION])
