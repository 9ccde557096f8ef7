"""What a job may use of the machine."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from extboost.errors import UsageError
from extboost.options.base import Options

MIB = 2**20
LEAST_MEMORY = 512 * MIB


def parse_size(size: str | int) -> int:
    """Bytes in `512M`, `1.5G`, `2GiB` or a plain number. Units are powers of 1,024."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([KMGT]?)(?:I?B)?", str(size).strip().upper())
    if not match:
        raise UsageError(f"{size!r} is not a size. Write it like 512M or 2G.")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


def parse_rate(rate: str | int | None) -> int | None:
    """Bytes a second in `100M`, `100MB/s` or a plain number, with the units of `parse_size`. None is no limit."""
    if rate is None:
        return None
    with suppress(UsageError):
        if per_second := parse_size(str(rate).strip().lower().removesuffix("/s")):
            return per_second
    raise UsageError(f"--max-read-rate must be 1 byte a second or more, written like 100M or 100MB/s, not {rate!r}.")


@dataclass(frozen=True, kw_only=True)
class Resources(Options):
    memory: str | int | None = None
    """Peak memory, such as 512M or 8G. Default: half of what is available."""
    threads: int | None = None
    """Compute threads. Default: one for each core."""
    scratch: str | Path | None = None
    """Folder for temporary files. Default: the shard folders, or else the user's cache folder."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("memory", lambda size: parse_size(size) >= LEAST_MEMORY, "512M or more")
        self.require_whole("threads", 1, 4096)
