import itertools

import pytest

from extboost.ingestion.jobs import run_jobs


@pytest.mark.parametrize("threads", [1, 3])
def test_every_step_is_reported(threads):
    steps = []
    run_jobs([(rows for rows in range(length)) for length in (3, 0, 2, 4)], threads, steps.append)
    assert sorted(steps) == [0, 0, 0, 1, 1, 1, 2, 2, 3]


def test_an_error_stops_a_job_that_would_never_end():
    endless, failing = (rows for rows in itertools.count()), (1 // rows for rows in (1, 0))
    with pytest.raises(ZeroDivisionError):
        run_jobs([endless, failing], 2, lambda rows: None)
