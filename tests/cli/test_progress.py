import io
import sys
import time

import numba

from extboost.cli.progress import Tally, showing_progress
from extboost.runtime.progress import log, stage


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_time_left_leaves_out_a_slow_first_step(monkeypatch):
    tally = Tally("Binning", 8_000_000, "rows", started=0.0)
    for now in (19.0, 20.0):
        monkeypatch.setattr(time, "monotonic", lambda now=now: now)
        tally.advance(2_000_000)
    assert tally.line() == "Binning: 4,000,000 rows (50%), 2.0M rows/s, 2.0 s left"
    assert tally.line(finished=True) == "Binning: 4,000,000 rows, 200,000 rows/s, 20.0 s"


def test_bars_show_names_as_they_are(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    with showing_progress(quiet=False), stage("Training", 2, "rounds") as advance:
        advance(1, "[/bold] \x1b]0;title\x07")
        with stage("Scoring", None, "rows"):
            log.info("label [red]:smile:")
    shown = terminal.getvalue()
    assert "━" in shown
    assert r"[/bold] \x1b]0;title\x07" in shown
    assert "label [red]:smile:" in shown
    assert "\x07" not in shown


def test_quiet_keeps_only_warnings(capsys):
    with showing_progress(quiet=True), stage("Binning", 1, "rows") as advance:
        advance(1)
        log.info("chatter")
        log.warning("3 rows have no label")
    assert capsys.readouterr() == ("", "Warning: 3 rows have no label\n")


def test_compiling_is_announced_once(capsys):
    with showing_progress(quiet=False):
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert capsys.readouterr().err.count("Compiling") == 1
