"""Shows the library's stages and log on standard error: bars on a terminal, occasional lines elsewhere."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

lazy from numba.core import event
lazy from rich.console import Console, Group
lazy from rich.live import Live
lazy from rich.progress_bar import ProgressBar
lazy from rich.table import Table
lazy from rich.text import Text

from extboost.runtime import text
from extboost.runtime.progress import Advance, listening, log

SECONDS_BETWEEN_LINES = 5.0


@dataclass
class Tally:
    """How far a stage has come. Any thread may advance it."""

    title: str
    total: int | None
    unit: str
    started: float
    done: int = 0
    status: str = ""
    _first_step: tuple[float, int] = (0.0, 0)  # when it ended, and its amount
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def advance(self, amount: int, status: str = "") -> None:
        with self._lock:
            if not self.done:
                self._first_step = time.monotonic(), amount
            self.done += amount
            self.status = text.printable(status) or self.status

    def figures(self, *, finished: bool = False) -> str:
        now = time.monotonic()
        # The first step often includes compiling, which would spoil the estimate of the time left.
        since, before = self._first_step if not finished and self.done > self._first_step[1] else (self.started, 0)
        speed = (self.done - before) / max(now - since, 1e-6)
        done, clock = text.amount(self.done, self.unit), text.duration(now - self.started)
        if self.total and speed and not finished:
            done += f" ({self.done / self.total:.0%})"
            clock = f"{text.duration(max(self.total - self.done, 0) / speed)} left"
        return f"{done}, {text.rate(speed, self.unit)}, {clock}" if speed else clock

    def line(self, *, finished: bool = False) -> str:
        return f"{text.printable(self.title)}: {self.figures(finished=finished)}  {self.status}".rstrip()


def say(line: str) -> None:
    # Looked up each time, because rich swaps it for a stream that prints above the bars.
    print(line, file=sys.stderr, flush=True)


@contextmanager
def _lines(title: str, total: int | None, unit: str) -> Iterator[Advance]:
    tally = Tally(title, total, unit, time.monotonic())
    last_line = tally.started

    def advance(amount: int, status: str = "") -> None:
        nonlocal last_line
        tally.advance(amount, status)
        scored_round = unit == "rounds" and bool(status)
        if (scored_round or time.monotonic() - last_line >= SECONDS_BETWEEN_LINES) and tally.done != total:
            last_line = time.monotonic()
            say(tally.line())

    yield advance
    say(tally.line(finished=True))


@contextmanager
def _bars() -> Iterator[None]:
    running: list[Tally] = []

    def draw() -> Group:
        rows: list[Table | Text] = []
        for tally in running.copy():
            row = Table.grid(padding=(0, 1))
            bar = ProgressBar(tally.total, tally.done, width=20)
            row.add_row(Text(text.printable(tally.title), "bold"), bar, Text(tally.figures()))
            rows += [row, Text(f"  {tally.status}")] if tally.status else [row]
        return Group(*rows)

    @contextmanager
    def show(title: str, total: int | None, unit: str) -> Iterator[Advance]:
        tally = Tally(title, total, unit, time.monotonic())
        running.append(tally)
        try:
            yield tally.advance
        finally:
            running.remove(tally)
            live.refresh()
        say(tally.line(finished=True))

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    live = Live(console=console, get_renderable=draw, transient=True, redirect_stdout=False)
    with live, listening(show):
        yield


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + text.printable(record.getMessage()))


@contextmanager
def _logging(level: int) -> Iterator[None]:
    handler, earlier_level = _LogLines(), log.level
    log.addHandler(handler)
    log.setLevel(level)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(earlier_level)


@contextmanager
def _compile_notice() -> Iterator[None]:
    class Notice(event.Listener):
        given = False

        def on_start(self, _: event.Event) -> None:  # not called for a kernel that comes from the cache
            if not self.given:
                self.given = True
                say("Compiling kernels for this machine. Later runs skip this.")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


@contextmanager
def showing_progress(*, quiet: bool, bars: bool = True) -> Iterator[None]:
    """Warnings are shown even when `quiet`."""
    if quiet:
        with _logging(logging.WARNING):
            yield
    else:
        with _logging(logging.INFO), _compile_notice(), _bars() if bars and sys.stderr.isatty() else listening(_lines):
            yield
