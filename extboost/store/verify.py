"""Checking every byte of a store, and naming all that is damaged rather than the first."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from extboost.errors import StoreError
from extboost.options.base import keywords_of
from extboost.options.resources import Resources
from extboost.runtime import page_cache
from extboost.runtime.budget import Budget
from extboost.runtime.progress import Advance, stage
from extboost.runtime.team import Team
from extboost.store.folders import Shards, file_in, folder_list, locate, manifests_in, size_fault
from extboost.store.manifest import REMEDY, Identity, read_contents, read_identity
from extboost.store.pages import DataFile, read_buffer
from extboost.store.store import Store


@keywords_of(Resources)
def verify(shards: Shards, options: Resources) -> dict[str, Any]:
    """The `blocks` and `bytes` that were checked, and a message for each `damaged` thing. None means it is whole."""
    folders, damaged = folder_list(shards), list[str]()
    store, places = _what_opens(folders, damaged)
    table = store.contents.table
    for number, expected in enumerate(table.file_sizes(len(store.files)).tolist()):
        if number % len(store.shards) in places and (fault := size_fault(store.files[number].path, expected)):
            damaged.append(f"{store.files[number].path} {fault}.")
    chosen = np.isin(store.block_shard, places)
    Budget.of(options.memory).require(2 * len(places) * int(table.sizes.sum(axis=1).max()), "A block for each folder")
    faults: dict[int, str] = {}
    with stage("Verifying", int(table.rows[chosen].sum()), "rows") as advance, Team(len(places)) as team:
        team.share(lambda _, shard: _check_shard(store, shard, faults, advance, team), places)
    damaged += [faults[block] for block in sorted(faults)]
    return {
        "blocks": int(chosen.sum()),
        "bytes": int(table.stored_sizes[chosen].sum()),
        "damaged": [message.removesuffix(f" {REMEDY}") for message in dict.fromkeys(damaged)],
    }


def _what_opens(folders: Sequence[Path], damaged: list[str]) -> tuple[Store, list[int]]:
    """The store as far as its manifests can be read, and the shards that have one."""
    identities: dict[Path, Identity] = {}
    for path in manifests_in(folders):
        try:
            read_contents(path)
            identities[path] = read_identity(path)
        except StoreError as error:
            damaged.append(str(error))
    try:
        token = locate(folders)[0].token
    except StoreError as error:
        damaged.append(str(error))
        token = max(identities.values(), key=lambda each: each.generation).token if identities else ""
    own = {identity.shard: path for path, identity in identities.items() if identity.token == token}
    if not own:
        raise StoreError("\n".join(dict.fromkeys(damaged)))
    manifest = next(iter(own.values()))
    identity = identities[manifest]
    homes = [own[shard].parent if shard in own else Path(name) for shard, name in enumerate(identity.folders)]
    files = [DataFile(file_in(home, token, "pages")) for token in identity.segments for home in homes]
    return Store(read_contents(manifest), homes, files), sorted(own)


def _check_shard(store: Store, shard: int, faults: dict[int, str], advance: Advance, team: Team) -> None:
    table = store.contents.table
    for file in store.files[shard :: len(store.shards)]:
        if file.path.is_file():
            with file.path.open("rb") as opened:
                page_cache.evict(opened)  # so that it is the disk's copy that is checked
    with store.reader() as reader:
        for block in np.flatnonzero(store.block_shard == shard).tolist():
            if team.failed:
                return
            try:
                if store.files[table.file[block]].path.is_file():
                    reader.read(block, range(table.sizes.shape[1]), list(map(read_buffer, table.sizes[block].tolist())))
            except StoreError as error:
                faults[block] = str(error)
            advance(table.rows.item(block))
