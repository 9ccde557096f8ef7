"""The driver's side of a job on a cluster: a desk on each worker, and ways to call them."""

import functools
import importlib
import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import extboost
from extboost.errors import ClusterError, UsageError

try:
    import cloudpickle
    from distributed import Client
except ModuleNotFoundError:
    raise UsageError(
        "A cluster needs Dask, here and on each worker. Install it with: pip install distributed"
    ) from None

from extboost.cluster.calls import Parcel, called
from extboost.cluster.desk import Desk
from extboost.cluster.messages import POLL_SECONDS, Answer, Request, WorkerLost, branches
from extboost.options.cluster import Cluster
from extboost.options.resources import Resources
from extboost.runtime.progress import Advance, log

_CONNECTING_SECONDS = 10
_RESTARTING_SECONDS = 15
_PATIENT_POLLS = 20  # before the user is told what is being waited for
_CLOSING_SECONDS = 1.5  # a desk that takes longer goes on closing by itself


@contextmanager
def crew_of(cluster: Cluster, resources: Resources | None = None, *, goes_on: bool = False) -> Iterator[Crew]:
    """All the workers that the cluster has now. `resources` are for each of them.

    If the job `goes_on` after losing a worker, the worker's nanny is first given time to replace it.
    """
    with ExitStack() as held:
        crew = Crew(cluster.client or held.enter_context(_connected(str(cluster.scheduler))))
        try:
            with closing(crew):
                crew.open(Resources(memory=resources.memory, threads=resources.threads) if resources else Resources())
                yield crew
        except WorkerLost as lost:
            crew.await_replacement(lost.args[0], _RESTARTING_SECONDS * goes_on)
            raise


def _connected(address: str) -> Any:
    try:
        return Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False, direct_to_workers=True)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise ClusterError(f"The scheduler {address} cannot be reached: {error}. Check --scheduler.") from error


class Crew:
    """Each function is called with a worker's `Desk` first. The loss of any worker raises `WorkerLost`."""

    def __init__(self, client: Any) -> None:
        self._client, self._desks = client, dict[str, Any]()
        if client.status != "running":
            raise ClusterError("The Dask client has been closed. Give client= an open one, or use scheduler=.")
        self.threads: dict[str, int] = dict(sorted(self._present().items()))
        self.addresses = list(self.threads)
        self._keys, self._warned = itertools.count(), set[str]()
        self._futures: dict[str, Any] = {}
        self._has_nannies = False
        if not self.addresses:
            raise ClusterError("The cluster has no workers. Start some with `dask worker ADDRESS`.")

    def open(self, resources: Resources) -> None:
        client = self._client
        self._has_nannies = any(self._checked_workers())
        for address in self.addresses:
            self._futures[address] = client.submit(Desk, resources, actor=True, workers=[address], pure=False)
        for address, future in self._futures.items():
            for poll in itertools.count():
                with suppress(TimeoutError), client.as_current():  # an actor goes by the current client
                    self._desks[address] = future.result(POLL_SECONDS)
                    break
                self._check()
                if poll == _PATIENT_POLLS:
                    log.warning("Waiting for the worker %s, which is busy, or paused for want of memory.", address)
        self.all(Desk.meet, {address: future.key for address, future in self._futures.items()})

    def _checked_workers(self) -> list[str | None]:
        """Each one's nanny, once all are known to have this version.

        A worker shuts down if it is sent a class that it cannot import. A lambda travels whole.
        """
        found = self._client.run(
            lambda dask_worker: (importlib.import_module("extboost").__version__, dask_worker.nanny),
            workers=self.addresses,
            on_error="return",
        )
        for address, answer in found.items():
            if isinstance(answer, OSError):
                raise WorkerLost(address)
            if isinstance(answer, Exception) or answer[0] != extboost.__version__:
                has = f"cannot import it ({answer})" if isinstance(answer, Exception) else f"has {answer[0]}"
                raise ClusterError(
                    f"Every worker needs extboost {extboost.__version__}, but {address} {has}. Install it there."
                )
        return [nanny for _, nanny in found.values()]

    def await_replacement(self, lost: str, seconds: float) -> None:
        deadline = time.monotonic() + seconds * self._has_nannies
        while len(self._present().keys() - {lost}) < len(self.addresses) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)

    def close(self) -> None:
        with suppress(ClusterError):
            present = self._present()
            wait([self._call(address, "close") for address in self._desks if address in present], _CLOSING_SECONDS)
        with suppress(OSError, RuntimeError):  # without the scheduler there is nothing left to release
            self._client.cancel(list(self._futures.values()))
        self._desks.clear()
        self._futures.clear()

    def new_key(self) -> str:
        """For something that the desks are to keep."""
        return str(next(self._keys))

    def each(
        self, function: Callable[..., Any], arguments: Mapping[str, tuple[Any, ...]], advance: Advance | None = None
    ) -> dict[str, Any]:
        """The values from these workers, each called with its own arguments."""
        requests = {address: cloudpickle.dumps(Request(function, own)) for address, own in arguments.items()}
        return self._values({at: self._call(at, "run", request) for at, request in requests.items()}, advance)

    def all(self, function: Callable[..., Any], *arguments: Any, advance: Advance | None = None) -> dict[str, Any]:
        return self.each(function, dict.fromkeys(self.addresses, arguments), advance)

    def one(self, function: Callable[..., Any], *arguments: Any, advance: Advance | None = None) -> Any:
        return self.at(self.addresses[0], function, *arguments, advance=advance)

    def at(self, address: str, function: Callable[..., Any], *arguments: Any, advance: Advance | None = None) -> Any:
        return self.each(function, {address: arguments}, advance)[address]

    def reduce(
        self, addresses: Sequence[str], merge: Callable[[Any, Any], Any], function: Callable[..., Any], *arguments: Any
    ) -> Any:
        """The values from these workers as one. Where they are many, they merge in a tree."""
        request = cloudpickle.dumps(Request(function, arguments, merge))
        futures = {head: self._call(head, "run", request, rest) for head, rest in branches(addresses)}
        return functools.reduce(merge, self._values(futures, None).values())

    def _call(self, address: str, method: str, *contents: Any) -> Future[Answer]:
        return called(self._desks[address], address, method, Parcel(*contents), self._client.loop)

    def _values(self, futures: dict[str, Future[Answer]], advance: Advance | None) -> dict[str, Any]:
        values, shown = dict[str, Any](), 0

        def show_progress() -> None:
            nonlocal shown
            if advance:
                counts = wait([self._call(address, "progress") for address in futures], POLL_SECONDS).done
                more = max(sum(count.result().value or 0 for count in counts) - shown, 0)
                shown += more
                advance(more)

        for address, future in futures.items():  # in order, so that the error is the first in the data
            while not wait([future], POLL_SECONDS).done:
                self._check()
                show_progress()
            values[address] = self._value(future.result())
        show_progress()
        return values

    def _value(self, answer: Answer) -> Any:
        for warning in answer.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                log.warning("%s", warning)
        return answer.unwrapped()

    def _present(self) -> Mapping[str, int]:
        try:
            return dict(self._client.nthreads())
        except (OSError, RuntimeError, AttributeError) as error:  # the last once the client has given it up
            raise ClusterError("The scheduler was lost. Start the cluster again.") from error

    def _check(self) -> None:
        present = self._present()
        for address in self.addresses:
            if address not in present:
                raise WorkerLost(address)
