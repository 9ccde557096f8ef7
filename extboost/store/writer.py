"""Writing blocks to data files, and publishing them as a store."""

import errno
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Self

import numpy as np

from extboost.errors import StoreError
from extboost.runtime import page_cache
from extboost.runtime.files import sync_folder
from extboost.runtime.locks import locked_folder
from extboost.store.contents import Contents, PageTable
from extboost.store.folders import file_in, locate, tokens_in
from extboost.store.manifest import Identity, read_identity, write_manifest
from extboost.store.pages import StoredPage, checksum_of, write_all


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Name the folder in any failure of the disk."""
    try:
        yield
    except OSError as error:
        remedy = "Free some space, or choose" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Choose"
        raise StoreError(f"Cannot write to {folder}: {error.strerror or error}. {remedy} another folder.") from error


class BlockWriter:
    """Deals blocks round robin to one new file in each folder, carrying on from an `earlier` table."""

    def __init__(
        self,
        folders: Sequence[Path],
        files: Sequence[IO[bytes]],
        segment: int = 0,
        earlier: PageTable | None = None,
        is_lasting: bool = False,
    ) -> None:
        self._is_lasting = is_lasting
        self.folders = folders
        self._files = files
        self._first_file = segment * len(folders)
        self._blocks: list[tuple] = [] if earlier is None else list(zip(*vars(earlier).values(), strict=True))

    def write(self, rows: int, pages: Sequence[StoredPage]) -> None:
        shard = len(self._blocks) % len(self._files)
        file = self._files[shard]
        offset = file.tell()
        with writing_to(self.folders[shard]):
            for page in pages:
                write_all(file, page.data)
        if self._is_lasting:
            page_cache.evict(file, offset)  # Linux starts writing out, so that little is left for fsync
        facts = np.array([(page.size, len(page.data), page.checksum) for page in pages], np.int64)
        digest = checksum_of(np.array([page.digest for page in pages], np.int64).view(np.uint8))
        self._blocks.append((rows, self._first_file + shard, offset, digest, *facts.T))

    def table(self) -> PageTable:
        return PageTable(*(np.array(column, np.int64) for column in zip(*self._blocks, strict=True)))


def new_token() -> str:
    return secrets.token_hex(8)


class Transaction:
    """The sole right to write to some shard folders. Unless `commit` is reached, they are left as they were."""

    def __init__(self, folders: Sequence[Path], tokens: Sequence[str] = ()) -> None:
        """`tokens` name the new data files in each folder, if the workers of a cluster have agreed on them."""
        self.folders = tuple(folders)
        self._new = self._segments = tuple(tokens) or (new_token(),)
        self._token = self._new[-1]
        self._files: list[IO[bytes]] = []
        self._committed = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for folder in self.folders:
                with writing_to(folder):
                    stack.enter_context(created(folder))
                    stack.enter_context(_locked(folder))
            stack.callback(self._roll_back)
            self._clear_unfinished()
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def refuse_occupied(self) -> None:
        if occupied := [folder for folder in self.folders if tokens_in(folder, "manifest")]:
            raise StoreError(
                f"{occupied[0]} holds a store already. Replace it with --overwrite, add to it with --append, "
                "or choose another folder."
            )

    def begin(self, earlier: PageTable | None = None) -> BlockWriter:
        """Start a new store or, given its table, more blocks of the present one."""
        if earlier is not None:
            identity, self.folders = locate(self.folders)
            self._segments = (*identity.segments, self._token)
        for folder in self.folders:
            with writing_to(folder):
                for token in self._new[:-1]:
                    file_in(folder, token, "pages").touch(exist_ok=False)
                file = file_in(folder, self._token, "pages").open("xb", buffering=0)
            self._files.append(self._closing.enter_context(file))
        return BlockWriter(self.folders, self._files, len(self._segments) - 1, earlier, is_lasting=True)

    def commit(self, contents: Contents) -> None:
        """Make everything durable as drafts, then rename them. The last rename is the one that counts."""
        self.draft(contents, self.generation + 1, tuple(map(str, self.folders)), range(len(self.folders)))
        self.publish()
        self.remove_older()

    @property
    def generation(self) -> int:
        return max((identity.generation for identity in self._published()), default=0)

    def draft(self, contents: Contents, generation: int, names: tuple[str, ...], shards: Sequence[int]) -> None:
        """These folders are the `shards` of a store whose folders have those `names`."""
        for shard, folder, pages in zip(shards, self.folders, self._files, strict=True):
            identity = Identity(generation, self._segments, names, shard)
            with writing_to(folder), file_in(folder, self._token, "draft").open("xb") as draft:
                os.fsync(pages.fileno())
                write_manifest(draft, identity, contents)
                draft.flush()
                os.fsync(draft.fileno())
                sync_folder(folder)

    def publish(self) -> None:
        for folder in self.folders:
            with writing_to(folder):
                file_in(folder, self._token, "draft").rename(file_in(folder, self._token, "manifest"))
                sync_folder(folder)
        self._committed = True

    def remove_older(self) -> None:
        """Once every folder of the store is published."""
        self._remove("manifest", self._tokens("manifest") - {self._token})
        self._remove("pages", self._tokens("pages") - set(self._segments))

    def _tokens(self, kind: str) -> set[str]:
        return {token for folder in self.folders for token in tokens_in(folder, kind)}

    def _published(self) -> Iterator[Identity]:
        for folder in self.folders:
            for token in tokens_in(folder, "manifest"):
                with suppress(StoreError):  # a damaged store can still be overwritten
                    yield read_identity(file_in(folder, token, "manifest"))

    def _clear_unfinished(self) -> None:
        """Remove what killed writers left: a store that still has a draft, and pages that belong to none."""
        self._discard(self._tokens("draft"))
        identities = list(self._published())
        if {identity.token for identity in identities} == self._tokens("manifest"):
            self._remove("pages", self._tokens("pages").difference(*(identity.segments for identity in identities)))

    def _roll_back(self) -> None:
        if not self._committed:
            self._discard({*self._new})

    def _discard(self, tokens: set[str]) -> None:
        for kind in ("manifest", "pages", "draft"):  # drafts last: they mark the rest as unfinished
            self._remove(kind, tokens)

    def _remove(self, kind: str, tokens: set[str]) -> None:
        for folder in self.folders:
            for token in tokens:
                with suppress(OSError):  # the next writer tries again
                    file_in(folder, token, kind).unlink()


@contextmanager
def created(folder: Path) -> Iterator[None]:
    """Make the folder, and take it away again if it ends up empty."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for path in made:
        sync_folder(path.parent)
    try:
        yield
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(locked_folder(folder))
        except BlockingIOError:
            raise StoreError(f"Another ingest is writing to {folder}. Wait for it, or choose another folder.") from None
        yield
