"""Calling a Dask actor without leaving data in reference cycles, where it would outlast any budget.

Dask leaves a call's arguments in one, and also its result if a wait for that has timed out.
"""

import asyncio
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from extboost.cluster.messages import Answer, WorkerLost


@dataclass
class Parcel:
    """The one argument of a call. It is emptied when the call ends."""

    request: bytes = b""
    below: tuple[str, ...] = ()  # the workers to pass it on to


def called(actor: Any, address: str, method: str, parcel: Parcel, loop: Any) -> Future[Answer]:
    """`loop` is that of this process's client or worker."""

    async def call() -> Answer:
        try:
            answer: Answer = await getattr(actor, method)(parcel)
        except OSError, RuntimeError, KeyError:  # the last if the worker has restarted, and knows no such actor
            answer = Answer(error=WorkerLost(address))
        parcel.request = b""
        return answer

    return asyncio.run_coroutine_threadsafe(call(), loop.asyncio_loop)
