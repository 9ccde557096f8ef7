"""The options that every command shares, and the printing of its result."""

import dataclasses
import sys
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

lazy import psutil

from extboost.runtime.text import strict_json
lazy from extboost.cli.tables import lines


@dataclass(frozen=True, kw_only=True)
class Display:
    quiet: bool = False
    """No progress and no closing summary. Warnings and errors are still shown."""
    json: bool = False
    """Print the result as one JSON document on standard output."""

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> Display:
        """Remove these options from `given`, leaving the library's."""
        return cls(**{field.name: given.pop(field.name) for field in dataclasses.fields(cls) if field.name in given})

    def answer(self, report: Mapping[str, Any], unread: Collection[str] = ()) -> None:
        """Print what was asked for. The keys in `unread` are details that only --json gives."""
        if self.json:
            print(strict_json(report))
        else:
            _print_tables(report, unread, sys.stdout)

    def summary(self, report: Mapping[str, Any], unread: Collection[str] = ()) -> None:
        """Print an account of work done. It goes with the progress unless --json makes it the answer."""
        if self.json:
            self.answer(report)
        elif not self.quiet:
            _print_tables(report, unread, sys.stderr)


def _print_tables(report: Mapping[str, Any], unread: Collection[str], stream: TextIO) -> None:
    readable = {key: value for key, value in report.items() if key not in unread}
    print("\n".join(lines(readable)).strip("\n"), file=stream)


def costs(started: float) -> dict[str, float]:
    """The time since `started` on the monotonic clock, and the process's peak memory."""
    return {"total_seconds": time.monotonic() - started, "peak_memory_bytes": peak_resident_bytes()}


def peak_resident_bytes() -> int:
    if sys.platform == "linux":  # where getrusage would count the peak of the parent process too
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    elif sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    else:
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
