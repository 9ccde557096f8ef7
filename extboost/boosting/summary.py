"""An account of a finished training, and what would have made it quicker."""

from typing import Any

from extboost.boosting.scans import Scans
from extboost.options.training import BoostOptions
from extboost.runtime.progress import log

_MUCH_WAITING = 0.25


def summary_of(scans: Scans, rounds: int, seconds: float) -> dict[str, Any]:
    training, *_ = costs = [scan.costs() for scan in (scans.training, *scans.validation)]
    return {
        "rounds": rounds,
        "seconds": seconds,
        "passes": training.passes,
        "bytes_read": sum(each.bytes_read for each in costs),
        "waiting_seconds": sum(each.waited for each in costs),
        "resident_share": training.resident_bytes / training.all_bytes,
    } | scans.traffic()


def advise(summary: dict[str, Any], scans: Scans, options: BoostOptions) -> None:
    """Say what would help a training that streamed its blocks and waited for them."""
    waiting = summary["waiting_seconds"] / summary["seconds"]
    if summary["resident_share"] == 1 or not summary["rounds"]:
        return
    if options.draws_by_gradient and not scans.training.sample:
        log.warning(
            "The sample did not fit in memory, so each level took a pass. Lower --subsample, or raise --memory."
        )
    elif waiting > _MUCH_WAITING and not options.draws_by_gradient:
        log.warning(
            "Training waited for the disks %.0f%% of the time. --sampling-method gradient_based --subsample 0.1 reads "
            "them once a round instead of %d times. More shard folders or --memory also help.",
            100 * waiting,
            round(summary["passes"] / summary["rounds"]),
        )
