import threading

import pytest

from extboost.runtime.pace import MOST_BURST_SECONDS, Pace


class Simulated(Pace):
    """A pace whose clock moves only when it sleeps, or when the test moves it."""

    def __init__(self, rate, overshoot=0.0):
        self.now, self.overshoot = 0.0, overshoot
        super().__init__(rate, lambda: self.now)

    def _sleep(self, seconds):
        self.now += seconds + self.overshoot + 1e-12


@pytest.mark.parametrize(("work", "overshoot"), [(0, 0), (0.0019, 0), (0, 0.015), (0.001, 0.005)])
def test_neither_work_between_reads_nor_oversleeping_lowers_the_rate(work, overshoot):
    pace = Simulated(500_000, overshoot)
    for _ in range(1000):
        pace.now += work
        pace.spend(1000)
    assert 2 <= pace.now <= 2.001 + overshoot


def test_work_that_is_slower_than_the_disk_never_sleeps():
    pace = Simulated(500_000)
    for _ in range(100):
        pace.now += 0.003
        pace.spend(1000)
    assert pace.now == pytest.approx(0.3)


@pytest.mark.parametrize(("size", "banked"), [(2, 0.002), (1000, MOST_BURST_SECONDS)])
def test_idle_time_banks_at_most_one_short_read(size, banked):
    pace = Simulated(1000)
    pace.now = 3600
    for _ in range(3000 // size):
        pace.spend(size)
    assert pace.now - 3600 == pytest.approx(3 - banked)


def test_no_limit_never_sleeps():
    pace = Simulated(None)
    pace.spend(10**15)
    assert pace.now == 0


def test_threads_share_one_allowance():
    pace = Simulated(1000)
    threads = [threading.Thread(target=lambda: [pace.spend(10) for _ in range(100)]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert pace.now == pytest.approx(4)


def test_what_is_spent_while_suspended_is_still_owed():
    pace = Simulated(1000)
    pace.suspend()
    pace.spend(2000)
    assert pace.now == 0
    pace.resume()
    pace.spend(1000)
    assert pace.now == pytest.approx(3)
