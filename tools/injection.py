"""Runs a command line in a forked child, with one fault injected where it calls the operating system."""

import errno
import io
import json
import os
import resource
import signal
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from extboost.cli.main import run

WRITES = ("write", "pwrite", "flush", "fsync")
READS = ("read", "readinto", "preadv")
_OTHERS = ("open", "mkdir", "rename", "replace", "unlink")
_FILES = (io.FileIO, io.BufferedReader, io.BufferedWriter)
_HANG_SECONDS = 120
_TRACEBACK = 70

Fault = Callable[[str, int], None]  # told of each call by its name and its number among those so named


@dataclass(frozen=True)
class Outcome:
    status: int  # negative for a signal
    message: str
    calls: dict[str, int]


def killing(name: str, number: int) -> Fault:
    def fault(*call: Any) -> None:
        if call == (name, number):
            os.kill(os.getpid(), signal.SIGKILL)

    return fault


def failing(name: str, number: int) -> Fault:
    """From that call on the disk is full, or at that call it cannot be read."""
    is_full = False

    def fault(*call: Any) -> None:
        nonlocal is_full
        is_full |= call == (name, number) and name in WRITES
        if call == (name, number) or (is_full and call[0] in WRITES):
            code = errno.ENOSPC if is_full else errno.EIO
            raise OSError(code, os.strerror(code))

    return fault


def capping(size: int) -> Fault:
    """The system itself cuts short any write that would take a file past `size`."""
    return lambda *_: resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def spoiling_scratch(name: str, number: int, damage: Callable[[bytes], bytes]) -> Fault:
    """At that call, damage the largest file that is open and has no name."""

    def fault(*call: Any) -> None:
        sizes = {}
        for descriptor in range(3, 256) if call == (name, number) else ():
            with suppress(OSError):
                if not (status := os.fstat(descriptor)).st_nlink and status.st_size:
                    sizes[descriptor] = status.st_size
        for descriptor in sorted(sizes, key=sizes.get)[-1:]:
            whole = os.pread(descriptor, sizes[descriptor], 0)
            spoiled = damage(whole)
            os.ftruncate(descriptor, len(spoiled))
            if len(spoiled) == len(whole):  # only the one byte, since other threads may be writing
                at = len(os.path.commonprefix([whole, spoiled]))  # noqa: RUF071
                os.pwrite(descriptor, spoiled[at : at + 1], at)

    return fault


def run_in_child(line: str, folder: Path, fault: Fault = lambda *_: None) -> Outcome:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        status = _TRACEBACK
        try:
            status = _run(line, folder, fault, writing)
        finally:
            os._exit(status)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        message, calls = json.loads(pipe.read() or '["", {}]')
    return Outcome(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), message, calls)


def _run(line: str, folder: Path, fault: Fault, pipe: int) -> int:
    os.chdir(folder)
    signal.alarm(_HANG_SECONDS)
    sys.stdout = sys.stderr = said = io.StringIO()
    calls, counting, inside = Counter(), threading.Lock(), threading.local()

    def on_call(code: Any, offset: int, called: Any, first: Any) -> Any:
        name = getattr(called, "__name__", None)
        if name not in (*WRITES, *READS, *_OTHERS):
            return sys.monitoring.DISABLE
        is_system = getattr(called, "__module__", None) == "posix" or isinstance(first, _FILES)
        if is_system and not getattr(inside, "fault", False):
            with counting:
                calls[name] += 1
                number = calls[name]
            inside.fault = True
            try:
                fault(name, number)
            finally:
                inside.fault = False
        return None

    sys.monitoring.use_tool_id(sys.monitoring.DEBUGGER_ID, "faults")
    sys.monitoring.register_callback(sys.monitoring.DEBUGGER_ID, sys.monitoring.events.CALL, on_call)
    sys.monitoring.set_events(sys.monitoring.DEBUGGER_ID, sys.monitoring.events.CALL)
    try:
        status = run([*line.split(), "--quiet"])
    except BaseException:
        status = _TRACEBACK
        traceback.print_exc()
    sys.monitoring.set_events(sys.monitoring.DEBUGGER_ID, 0)
    os.write(pipe, json.dumps([said.getvalue()[-3000:], calls]).encode())
    return status
