"""The files of a shard folder, and which of them make up a whole store."""

import os
from collections.abc import Sequence
from pathlib import Path

from extboost.errors import StoreError, UsageError
from extboost.options.ingest import STORE_FILE
from extboost.store.manifest import Identity, read_identity

Shards = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def file_in(folder: Path, token: str, kind: str) -> Path:
    return folder / f"extboost-{token}.{kind}"


def tokens_in(folder: Path, kind: str) -> list[str]:
    """The tokens of the folder's "pages", "draft" or "manifest" files."""
    matches = (STORE_FILE.fullmatch(path.name) for path in folder.iterdir())
    return sorted(match[1] for match in matches if match and match[2] == kind)


def manifests_in(folders: Sequence[Path]) -> list[Path]:
    return sorted(path for folder in folders for path in folder.glob("extboost-*.manifest"))


def size_fault(path: Path, expected: int) -> str | None:
    if not path.is_file():
        return "is missing"
    if (size := path.stat().st_size) != expected:
        return f"is {'truncated' if size < expected else 'too long'}: it has {size:,} bytes, not {expected:,}"
    return None


def given_folders(shards: Shards) -> list[Path]:
    folders = [Path(shards)] if isinstance(shards, str | os.PathLike) else [Path(shard) for shard in shards]
    if not folders:
        raise UsageError("No shard folder was given. Name one or more with --shards.")
    return folders


def folder_list(shards: Shards) -> list[Path]:
    folders = given_folders(shards)
    places = [folder.resolve() for folder in folders]
    for at, place in enumerate(places):
        if place in places[:at]:
            raise UsageError(f"--shards names {folders[at]} twice. Give each folder once.")
    return [folder.absolute() for folder in folders]


def locate(folders: Sequence[Path]) -> tuple[Identity, tuple[Path, ...]]:
    """The newest store that is whole in exactly these folders, and the folders in its order.

    A writer that died while publishing leaves its manifest in only some folders, beside the previous one.
    """
    held = {folder: _identities(folder) for folder in folders}
    newest_first = sorted(held[folders[0]].values(), key=lambda identity: -identity.generation)
    problems = []
    for identity in newest_first:
        try:
            return identity, _in_order(identity, held)
        except StoreError as problem:
            problems.append(problem)
    raise problems[0]


def _identities(folder: Path) -> dict[str, Identity]:
    try:
        tokens = tokens_in(folder, "manifest")
    except OSError as error:
        raise StoreError(f"The shard folder {folder} cannot be opened: {error.strerror}. Check --shards.") from error
    if not tokens:
        raise StoreError(f"{folder} holds no store: it has no manifest. Check --shards, or run `extboost ingest`.")
    return {token: read_identity(file_in(folder, token, "manifest")) for token in tokens}


def _in_order(identity: Identity, held: dict[Path, dict[str, Identity]]) -> tuple[Path, ...]:
    by_shard: dict[int, Path] = {}
    for folder, identities in held.items():
        if identity.token not in identities:
            raise StoreError(f"{folder} is from another ingest than {next(iter(held))}. Give the folders of one store.")
        twin = by_shard.setdefault(identities[identity.token].shard, folder)
        if twin != folder:
            raise StoreError(f"{folder} is a copy of {twin}. Give each shard of the store once.")
    absent = [name for shard, name in enumerate(identity.folders) if shard not in by_shard]
    if absent:
        raise StoreError(
            f"The store has {len(identity.folders)} shard folders, and what was written to {', '.join(absent)} "
            "is missing. Give them all to --shards."
        )
    return tuple(by_shard[shard] for shard in sorted(by_shard))
