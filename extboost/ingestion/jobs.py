"""Long passes over the rows, run side by side."""

import threading
from collections.abc import Generator, Sequence
from contextlib import closing

from extboost.runtime.progress import Advance
from extboost.runtime.team import Team

Job = Generator[int]  # yields the rows done since it last did


def run_jobs(jobs: Sequence[Job], threads: int, advance: Advance) -> None:
    """Run each job to its end. An error or Ctrl-C stops the others at their next step."""
    reporting = threading.Lock()

    def run(member: int, job: Job) -> None:
        with closing(job):
            for rows in job:
                if team.failed:
                    return
                with reporting:
                    advance(rows)

    with Team(threads) as team:
        team.share(run, list(jobs))
