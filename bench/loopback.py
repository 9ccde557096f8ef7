"""A real Dask scheduler and workers, as processes of this machine that listen only on loopback."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from distributed import Client

_ROOT = Path(__file__).parents[1]
_QUIETLY = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Loopback(ExitStack):
    def __init__(self, folder: Path, worker_flags: Sequence[str] = ()) -> None:
        """Logs go to `folder`. Each worker has a working folder of its own there, which stands for its disk."""
        super().__init__()
        self.folder, self._flags = folder, worker_flags
        self.workers: dict[int, subprocess.Popen] = {}

    def __enter__(self) -> Self:
        file = self.folder / "scheduler.json"
        self._start(self.folder, "scheduler", "--port", "0", "--scheduler-file", file)
        self.client = self.enter_context(Client(scheduler_file=file, set_as_default=False, direct_to_workers=True))
        self.address: str = self.client.scheduler.address
        return self

    def _start(self, folder: Path, *words: object) -> subprocess.Popen:
        folder.mkdir(parents=True, exist_ok=True)
        settings = {"PYTHONPATH": _ROOT, "XDG_CACHE_HOME": folder / "cache", "DASK_TEMPORARY_DIRECTORY": folder}
        log = self.enter_context((folder / "log").open("ab"))
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *map(str, words), *_QUIETLY],
            cwd=folder,
            env=os.environ | {name: str(value) for name, value in settings.items()},
            stdout=log,
            stderr=log,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def home(self, number: int) -> Path:
        return self.folder / f"worker-{number}"

    def kill(self, number: int) -> None:
        self.workers.pop(number).kill()

    @contextmanager
    def nannied_worker(self) -> Iterator[None]:
        """One that is started again if it dies."""
        nanny = self._start(self.folder / "nannied", "worker", self.address, "--nthreads", 1)
        try:
            self.client.wait_for_workers(len(self.workers) + 1, 60)
            yield
        finally:
            nanny.terminate()
            nanny.wait()

    def keep(self, *numbers: int) -> Client:
        """Have just these workers, each with one thread."""
        for number in self.workers.keys() - {*numbers}:
            self.kill(number)
        for number in {*numbers} - self.workers.keys():
            flags = ["--nthreads", 1, "--no-nanny", "--memory-limit", 0, *self._flags]
            self.workers[number] = self._start(self.home(number), "worker", self.address, *flags)
        wanted, deadline = {process.pid for process in self.workers.values()}, time.monotonic() + 60
        while wanted != {*self.client.run(os.getpid, on_error="ignore").values()} or self._count() != len(wanted):
            if time.monotonic() > deadline:
                raise TimeoutError(f"The workers did not start. Their logs are in {self.folder}.")
            time.sleep(0.1)
        return self.client

    def _count(self) -> int:
        return len(self.client.nthreads())
