"""Compute threads. Each job makes its own pool, so jobs can run side by side or after a fork."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def thread_count(requested: int | None) -> int:
    return requested or os.process_cpu_count() or 1


def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """`map` on `threads` threads, in order, holding at most `threads + 1` items. Closing it joins the threads."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix="extboost")
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
