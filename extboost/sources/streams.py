"""Parts that come from a Python iterator, or from a factory of iterators."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

from extboost.errors import UsageError
from extboost.sources.memory import TablePart
from extboost.sources.part import Part

PEEK_BYTES = 32 * 2**20
_COLUMN_BYTES = 200  # what an array costs before it holds a value


def already_consumed(name: str) -> UsageError:
    return UsageError(
        f"{name} can be read only once, and has been. Give files, a list, or a function that returns a new iterator."
    )


class OneShot:
    """An iterator that is consumed exactly once. What has been peeked at is kept, and replayed."""

    rereadable = False
    listed = False

    def __init__(self, parts: Iterator[Part]) -> None:
        self._parts = parts
        self._peeked: deque[Part] = deque()
        self._held = 0
        self._taken = False

    def peek(self) -> Iterator[Part]:
        yield from list(self._peeked)
        while not self._taken and self.has_room():
            if self._peeked and isinstance(self._peeked[-1], TablePart):
                self._peeked[-1].detach()
            part = next(self._parts, None)
            if part is None:
                return
            self._peeked.append(part)
            self._held += getattr(part, "nbytes", 0) + _COLUMN_BYTES * (len(part.names) + 1)
            yield part

    def has_room(self) -> bool:
        return self._held < PEEK_BYTES

    def take(self) -> Iterator[Part]:
        if self._taken:
            raise already_consumed("The iterator")
        self._taken = True
        while self._peeked:
            yield self._peeked.popleft()
        yield from self._parts


class Restartable:
    """A factory of iterators. The run that is peeked at goes on to serve as the first pass."""

    rereadable = True
    listed = False

    def __init__(self, start: Callable[[], Iterator[Part]]) -> None:
        self._start = start
        self._run: OneShot | None = None
        self._parts_seen = 0

    def peek(self) -> Iterator[Part]:
        run = self._run = self._run or OneShot(self._start())
        seen = 0
        for part in run.peek():
            seen += 1
            yield part
        if not run.has_room():  # to look further, give this run up
            self._run, self._parts_seen = None, seen
            yield from islice(run.take(), seen, None)

    def take(self) -> Iterator[Part]:
        run, self._run = self._run, None
        count = 0
        for part in run.take() if run else self._start():
            count += 1
            yield part
        if count == 0 and self._parts_seen:
            raise already_consumed("The iterator that the function returns")
        self._parts_seen = count
