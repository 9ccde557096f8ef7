import mmap
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from extboost.report.timeline import MOST_SAMPLES, Sample, Timeline


def test_a_long_run_stays_small_and_keeps_its_peak_and_totals():
    timeline, resident = Timeline(), np.random.default_rng(0).permutation(100_001).tolist()
    timeline.samples.append(Sample(0, 0, {"all": 0}))
    for second, held in enumerate(resident, 1):
        timeline.add(Sample(second, held, {"all": 3 * second}))
        assert len(timeline.samples) <= MOST_SAMPLES + 1
    ends = [each.seconds for each in timeline.samples]
    assert len(ends) > MOST_SAMPLES / 2
    assert len(set(np.diff(ends[:-1]))) == 1
    assert (ends[0], ends[-1]) == (0, len(resident))
    for start, sample in zip(ends, timeline.samples[1:], strict=False):
        assert sample[1:] == (max(resident[start : sample.seconds]), {"all": 3 * sample.seconds})


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS counts only the whole machine's disks")
def test_passing_memory_and_cached_reads_are_seen(tmp_path):
    (tmp_path / "data").write_bytes(bytes(2**22))
    with Timeline() as timeline:
        with mmap.mmap(-1, 2**26) as held:  # an array's memory might stay with the allocator
            held.write(bytes(2**20) * 64)
            seen = len(timeline.samples)
            while len(timeline.samples) < seen + 2:
                time.sleep(0.01)
        for _ in range(3):
            (tmp_path / "data").read_bytes()
    first, *_, last = timeline.samples
    assert max(each.resident_bytes for each in timeline.samples) > last.resident_bytes + 2**25
    assert last.bytes_read["all reads"] - first.bytes_read["all reads"] == pytest.approx(3 * 2**22, rel=0.05)


def test_it_needs_no_counters_and_stops_on_an_error(monkeypatch):
    monkeypatch.delattr(psutil.Process, "io_counters", raising=False)
    monkeypatch.setattr(psutil, "disk_io_counters", lambda: None)
    with pytest.raises(KeyError), Timeline() as timeline:
        raise KeyError
    assert timeline.samples[-1].bytes_read == {}
    assert "extboost-timeline" not in [thread.name for thread in threading.enumerate()]
