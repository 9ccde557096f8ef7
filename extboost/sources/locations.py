"""Where bytes come from: files, folders, globs, object stores and pipes, compressed or not."""

import copy
import glob
import io
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
lazy from pyarrow import fs

from extboost.errors import DataError, suggestion
from extboost.options.ingest import STORE_FILE
from extboost.sources.part import Part, reading_errors
from extboost.sources.streams import already_consumed

_CODECS = {"gzip": rb"\x1f\x8b", "zstd": rb"\x28\xb5\x2f\xfd", "bz2": rb"BZh\d1AY", "lz4": rb"\x04\x22\x4d\x18"}
_NOT_DATA = (".crc", ".md", ".weight", ".query")
_WILDCARD = re.compile(r"[*?\[]")
_PIPE_PREVIEW = 16 * 2**20


@dataclass(frozen=True)
class File:
    name: str
    path: str
    filesystem: Any = None  # None for a local file
    partition: Mapping[str, str | None] = field(default_factory=dict)
    cut_short = False  # whether there is more than `head` can give

    def open(self) -> pa.NativeFile:
        """The stored bytes, with random access."""
        return self.filesystem.open_input_file(self.path) if self.filesystem else pa.OSFile(self.path)

    def exists(self) -> bool:
        return self.filesystem.get_file_info(self.path).is_file if self.filesystem else Path(self.path).is_file()

    @contextmanager
    def stream(self) -> Iterator[IO[bytes]]:
        """The bytes in order, decompressed."""
        with self.open() as file:
            magic = file.read(8)
            file.seek(0)
            with _decompressed(file, magic, self.name) as stream:
                yield stream

    def head(self, size: int) -> bytes:
        with reading_errors(self.name), self.stream() as stream:
            return stream.read(size)


class _Replay(io.RawIOBase):
    """Bytes that were read ahead, and then the rest of their stream."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        head = self._head.read(size)
        if size < 0:
            return head + self._rest.read()
        return head if len(head) == size else head + self._rest.read(size - len(head))


class Pipe:
    """Standard input or a named pipe. Its first bytes are kept, so that they can be looked at before the one read."""

    def __init__(self, name: str, file: IO[bytes], *, owned: bool = False) -> None:
        self.name = name
        self._closing = ExitStack()
        if owned:
            self._closing.enter_context(file)
        with reading_errors(name):
            magic = file.read(8)
            self._rest = self._closing.enter_context(_decompressed(_Replay(magic, file), magic, name))
            self._head = self._rest.read(_PIPE_PREVIEW)
        self.cut_short = len(self._head) == _PIPE_PREVIEW
        self._used = False

    def head(self, size: int) -> bytes:
        return self._head[:size]

    def preview(self) -> Excerpt:
        return Excerpt(self.name, self._head, self.cut_short)

    @contextmanager
    def stream(self) -> Iterator[Any]:
        if self._used:
            raise already_consumed(self.name)
        self._used = True
        with self._closing:
            yield _Replay(self._head, self._rest)


@dataclass(frozen=True)
class Excerpt:
    """The start of a pipe."""

    name: str
    content: bytes
    cut_short: bool

    def head(self, size: int) -> bytes:
        return self.content[:size]

    def stream(self) -> IO[bytes]:
        return io.BytesIO(self.content)


Location = File | Pipe | Excerpt


class StreamedPart(Part):
    """A part in a format that can come through a pipe."""

    location: Location

    def preview(self) -> Part:
        if not isinstance(self.location, Pipe):
            return self
        excerpt = copy.copy(self)
        excerpt.location = self.location.preview()
        return excerpt


@contextmanager
def _decompressed(file: Any, magic: bytes, name: str) -> Iterator[IO[bytes]]:
    codec = next((codec for codec, pattern in _CODECS.items() if re.match(pattern, magic)), None)
    if codec:
        with pa.CompressedInputStream(file, codec) as stream:
            yield stream
    elif magic.startswith((b"\xfd7zXZ", b"PK\x03\x04")):
        raise DataError(
            f"{name} is a zip or xz archive, or a spreadsheet. Unpack it, or save it as CSV; "
            "gzip, zstd, bzip2 and lz4 files are read as they are."
        )
    else:
        yield file


def locate(given: str | os.PathLike[str]) -> list[File | Pipe]:
    """The files that a path, folder, glob or URL stands for, in natural order: part-2 comes before part-10."""
    text = os.fspath(given)
    if text == "-":
        return [Pipe("standard input", sys.stdin.buffer)]
    with reading_errors(public_name(text)):
        found = _remote(text) if re.match(r"[A-Za-z][\w+.-]+://", text) else _local(text)
    if not found:
        raise DataError(f"{public_name(text)} holds or matches no data files. Check the path.")
    return found


def _local(text: str) -> list[File | Pipe]:
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if text and path.is_file():
        return [File(text, str(path))]
    if text and path.is_dir():
        root, paths = path, _walk(path)
    elif text and path.exists():
        return [Pipe(text, path.open("rb"), owned=True)]
    elif _WILDCARD.search(text):
        root = Path(_WILDCARD.split(str(path))[0] + "x").parent
        matched = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (the pattern may be absolute)
        paths = [file for match in matched for file in (_walk(match) if match.is_dir() else [match])]
    else:
        siblings = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        raise DataError(f"{text!r} does not exist.{suggestion(path.name, siblings[:2000]) or ' Check the path.'}")
    by_name = {file.relative_to(root).as_posix(): str(file) for file in paths}
    return [File(by_name[name], by_name[name], None, _partition(name)) for name in _data_files(list(by_name), text)]


def _walk(folder: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error  # a folder that cannot be listed must not pass for an empty one

    return [
        Path(parent, name) for parent, _, names in os.walk(folder, onerror=fail, followlinks=True) for name in names
    ]


def _remote(url: str) -> list[File | Pipe]:
    address, mark, options = url.partition("?")
    star = address.find("*")
    base, pattern = (address, "") if star < 0 else address[:star].rpartition("/")[::2]
    pattern = pattern + address[star:] if star >= 0 else ""
    filesystem, root = fs.FileSystem.from_uri(base + mark + options)
    kind = filesystem.get_file_info(root).type
    if kind == fs.FileType.NotFound:
        raise DataError(f"{public_name(url)} does not exist. Check the address.")
    if kind == fs.FileType.File:
        return [File(public_name(url), root, filesystem)]
    root = root.rstrip("/")
    entries = filesystem.get_file_info(fs.FileSelector(root, recursive=True))
    names = [entry.path[len(root) + 1 :] for entry in entries if entry.is_file]
    names = [name for name in names if not pattern or _glob_matches(name.split("/"), pattern.split("/"))]
    shown = public_name(base).rstrip("/")
    return [File(f"{shown}/{name}", f"{root}/{name}", filesystem, _partition(name)) for name in _data_files(names, url)]


def _glob_matches(steps: list[str], pattern: list[str]) -> bool:
    """Whether the pattern matches a path, or a folder above it."""
    if not pattern or not steps:
        return not pattern
    if pattern[0] == "**":
        return _glob_matches(steps, pattern[1:]) or _glob_matches(steps[1:], pattern)
    return fnmatchcase(steps[0], pattern[0]) and _glob_matches(steps[1:], pattern[1:])


def public_name(text: str) -> str:
    """A URL without its password and options, for messages."""
    return re.sub(r"://[^/]*@", "://", text).partition("?")[0] if "://" in text else text


def _data_files(names: list[str], given: str) -> list[str]:
    """Leave out hidden files and those that Spark and others put beside the data."""
    for name in names:
        if name.startswith("_delta_log/"):
            raise DataError(
                f"{public_name(given)} is a Delta Lake table, whose folder also holds replaced and deleted rows. "
                "Pass it from Python as a pyarrow dataset, or export it as plain Parquet."
            )
    kept = [
        name
        for name in names
        if not name.endswith(_NOT_DATA)
        and not any(step.startswith((".", "_")) and "=" not in step for step in name.split("/"))
    ]
    data = [name for name in kept if not STORE_FILE.fullmatch(name.rpartition("/")[2])]
    if kept and not data:
        raise DataError(
            f"{public_name(given)} holds a store, not data files. To train on it, name it after --shards, or in "
            "Python pass extboost.open_store(folders); to predict or evaluate, give the data that it was made from."
        )
    return sorted(data, key=_natural_key)


def _natural_key(name: str) -> tuple[list[str | int], str]:
    return [int(run) if index % 2 else run for index, run in enumerate(re.split("([0-9]+)", name))], name


def _partition(name: str) -> dict[str, str | None]:
    pairs = (step.split("=", 1) for step in name.split("/")[:-1] if "=" in step)
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}
