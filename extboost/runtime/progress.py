"""Progress reports. Stages announce themselves here; nothing is shown unless someone listens."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol

log = logging.getLogger("extboost")
log.addHandler(logging.NullHandler())


class Advance(Protocol):
    def __call__(self, amount: int, status: str = "") -> None: ...


Listener = Callable[[str, int | None, str], AbstractContextManager[Advance]]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def stage(title: str, total: int | None, unit: str) -> AbstractContextManager[Advance]:
    """`with stage("Binning", rows, "rows") as advance:`, entered on the calling thread. `total` may be unknown."""
    listener = _listener.get()
    return listener(title, total, unit) if listener else nullcontext(lambda amount, status="": None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
