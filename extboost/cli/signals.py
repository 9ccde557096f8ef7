"""Ctrl-C and SIGTERM as an exception, so that drafts and scratch files are cleared on the way out."""

import signal
import threading
import traceback
from types import FrameType

_RETRY_SECONDS = 0.01


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds as Ctrl-C does."""


def unwind_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as a shell leaves SIGINT for a background job
            signal.signal(number, _stop)


def _stop(number: int, frame: FrameType | None) -> None:
    # LLVM calls back into Python, where an exception would be lost and would break the compilation instead.
    if any(each.f_globals.get("__name__", "").startswith("llvmlite") for each, _ in traceback.walk_stack(frame)):
        threading.Timer(_RETRY_SECONDS, signal.raise_signal, [number]).start()
    else:
        raise Terminated if number == signal.SIGTERM else KeyboardInterrupt
