"""A team of threads that all run one function, thousands of times a second. Cheaper to wake than a pool of futures."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Self


class Team:
    """The calling thread is member 0; the others start when first needed and end with the `with` block."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.failed = False  # members watch this, so that an error or Ctrl-C stops them all promptly
        self._members: list[tuple[threading.Thread, SimpleQueue[Callable[[int], None] | None]]] = []
        self._outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

    def run(self, work: Callable[[int], None], members: int) -> None:
        """Call `work(member)` on up to `members` threads, wait for all, and raise the first error."""
        helpers = max(min(members, self.size), 1) - 1
        while len(self._members) < helpers:
            self._hire()
        for _, inbox in self._members[:helpers]:
            inbox.put(work)
        outcomes = [self._attempt(work, 0)]
        try:
            outcomes += [self._outcomes.get() for _ in range(helpers)]
        except BaseException:  # Ctrl-C: the others must be done before their files are closed
            self.__exit__()
            raise
        for error in filter(None, outcomes):
            raise error

    def share[Item](self, work: Callable[[int, Item], None], items: list[Item]) -> None:
        """Call `work(member, item)` once for each item."""
        remaining = iter(items)  # a list iterator hands each item to one thread

        def drain(member: int) -> None:
            for item in remaining:
                if not self.failed:
                    work(member, item)

        self.run(drain, len(items))

    def _hire(self) -> None:
        inbox: SimpleQueue[Callable[[int], None] | None] = SimpleQueue()
        member = len(self._members) + 1

        def serve() -> None:
            while work := inbox.get():
                self._outcomes.put(self._attempt(work, member))

        thread = threading.Thread(target=serve, name=f"extboost-compute-{member}", daemon=True)
        thread.start()
        self._members.append((thread, inbox))

    def _attempt(self, work: Callable[[int], None], member: int) -> BaseException | None:
        try:
            work(member)
        except BaseException as error:
            self.failed = True
            return error
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.failed = True
        for _thread, inbox in self._members:
            inbox.put(None)
        for thread, _inbox in self._members:
            thread.join()


def even_parts(length: int, parts: int) -> list[slice]:
    """`range(length)` in at least one and at most `parts` slices, none of them empty unless all is."""
    parts = max(min(parts, length), 1)
    return [slice(part * length // parts, (part + 1) * length // parts) for part in range(parts)]
