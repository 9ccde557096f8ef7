"""One job's place on one worker: a Dask actor that keeps its state and runs its functions."""

import asyncio
import dataclasses
import logging
import pickle
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle
from distributed import Actor, get_worker

from extboost.cluster.calls import Parcel, called
from extboost.cluster.messages import POLL_SECONDS, Answer, Request, branches
from extboost.errors import BudgetError, ClusterError, ExtboostError, StoreError
from extboost.options.resources import LEAST_MEMORY, Resources
from extboost.runtime.budget import Budget, resident_bytes
from extboost.runtime.progress import Advance, listening, log

_DASK_SHARE = 0.7  # of a worker's memory limit; Dask pauses it at 0.8
_SERVING_THREADS = 2


class Desk:
    """Its public coroutines are what Dask calls. The rest is for the functions that it runs."""

    def __init__(self, resources: Resources) -> None:
        self.worker = get_worker()
        self.address: str = self.worker.address
        limit, dask_limit = Budget.of(resources.memory).limit, self.worker.memory_manager.memory_limit
        if dask_limit:
            limit = min(limit, max(int(_DASK_SHARE * dask_limit) - resident_bytes(), LEAST_MEMORY))
        self.budget, self.threads = Budget.of(limit), resources.threads or self.worker.state.nthreads
        self.things: dict[str, Any] = {}  # by keys that the driver chooses
        self.held = ExitStack()
        self._peers: dict[str, Actor] = {}
        self._own = ThreadPoolExecutor(1, thread_name_prefix="extboost-desk")
        self._serving = ThreadPoolExecutor(_SERVING_THREADS, thread_name_prefix="extboost-serving")
        self._done, self._is_closed = 0, False
        self.worker.loop.add_callback(self._close_when_abandoned, self.worker.get_current_task())

    def fitted[Options: Resources](self, options: Options) -> Options:
        return dataclasses.replace(options, memory=self.budget.limit, threads=self.threads)

    def own[Data](self, share: Data) -> Data:
        """A share of some data, ready to be opened. The partitions of a Dask DataFrame are computed by the cluster."""
        if hasattr(type(getattr(share, "whole", None)), "to_delayed"):
            self.worker.client  # noqa: B018 - makes it, as this process's default
        return share

    def meet(self, keys: Mapping[str, Any]) -> None:
        """Learn the other desks' Dask keys, by address."""
        self._peers = {address: Actor(Desk, address, key, self.worker) for address, key in keys.items()}

    def ask(self, address: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a quick function at another desk, which may be busy with one of its own."""
        if address == self.address:
            return function(self, *arguments)
        future = self._call(address, "serve", Parcel(pickle.dumps(Request(function, arguments))))
        while not wait([future], POLL_SECONDS).done:
            if self._is_closed:
                raise ClusterError("The job was stopped.")
        return future.result().unwrapped()

    def _call(self, address: str, method: str, parcel: Parcel) -> Future[Answer]:
        return called(self._peers[address], address, method, parcel, self.worker.loop)

    async def run(self, parcel: Parcel) -> Answer:
        """Carry out a request here and at the desks below, and merge the values."""
        request, loop = parcel.request, asyncio.get_running_loop()
        others = [self._call(head, "run", Parcel(request, rest)) for head, rest in branches(parcel.below)]
        answer = await loop.run_in_executor(self._own, self._carry_out, request)
        for other in others:
            answer = await loop.run_in_executor(self._own, _merged, request, answer, await asyncio.wrap_future(other))
        return answer

    async def serve(self, parcel: Parcel) -> Answer:
        return await asyncio.get_running_loop().run_in_executor(self._serving, self._answer, parcel.request)

    async def progress(self, _: Parcel) -> Answer:
        return Answer(self._done)

    async def close(self, _: Parcel) -> Answer:
        if not self._is_closed:
            self._is_closed = True
            await asyncio.get_running_loop().run_in_executor(self._own, self._release)
        return Answer()

    async def _close_when_abandoned(self, key: str) -> None:
        """If the driver dies, Dask drops the actor. Its locks and memory must not wait for the garbage collector."""
        while key in self.worker.state.actors and not self._is_closed:
            await asyncio.sleep(POLL_SECONDS)
        await self.close(Parcel())

    def _release(self) -> None:
        self._serving.shutdown()
        self._own.shutdown(wait=False)
        self.things.clear()
        self._peers.clear()
        self.held.close()

    def _carry_out(self, request: bytes) -> Answer:
        self._done, warnings = 0, _Warnings()
        log.addHandler(warnings)
        try:
            with listening(self._stage):
                return dataclasses.replace(self._answer(request), warnings=warnings.messages)
        finally:
            log.removeHandler(warnings)

    def _answer(self, request: bytes) -> Answer:
        try:
            asked = pickle.loads(request)
            return Answer(asked.function(self, *asked.arguments))
        except (BudgetError, StoreError) as error:
            return Answer(error=type(error)(f"On the worker {self.address}: {error}"))
        except ExtboostError as error:
            return Answer(error=error)
        except Exception as error:
            error.add_note(where := f"On the worker {self.address}:\n{traceback.format_exc()}")
            try:
                return Answer(error=pickle.loads(cloudpickle.dumps(error)))
            except Exception:  # Dask would never answer
                return Answer(error=ClusterError(where))

    @contextmanager
    def _stage(self, title: str, total: int | None, unit: str) -> Iterator[Advance]:
        def advance(amount: int, status: str = "") -> None:
            self._done += amount
            if self._is_closed:
                raise ClusterError("The job was stopped.")

        yield advance


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def _merged(request: bytes, first: Answer, second: Answer) -> Answer:
    error, warnings = first.error or second.error, first.warnings + second.warnings
    return Answer(None if error else pickle.loads(request).merge(first.value, second.value), error, warnings)
