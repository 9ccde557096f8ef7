"""Setting up a training's scans, with the memory that each is allotted."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from extboost.boosting import shape
from extboost.boosting.allotment import Allotment, Demands, allot
from extboost.boosting.blocks import Blocks
from extboost.boosting.plan import Scanning
from extboost.boosting.sample import Sample, empty_sample
from extboost.boosting.scan import Scan
from extboost.boosting.shape import Shape
from extboost.errors import BudgetError
from extboost.losses.task import Task
from extboost.options.training import BoostOptions
from extboost.runtime.budget import Budget
from extboost.runtime.files import scratch_folders
from extboost.runtime.team import Team
from extboost.store.view import View
from extboost.trees.bin_map import BinMap
from extboost.trees.pool import HistogramPool

_NO_DEMANDS = Demands()


@dataclass(frozen=True)
class Scans:
    training: Scanning
    validation: Sequence[Scanning]
    sample: Scanning | None  # over the rows drawn by their gradients, if those fit in memory
    model_bytes: int
    traffic: Callable[[], dict[str, int]] = dict  # figures for the summary, on a cluster

    @classmethod
    def of(
        cls,
        stores: list[View],
        task: Task,
        bin_map: BinMap,
        options: BoostOptions,
        budget: Budget,
        held: ExitStack,
        demands: Demands = _NO_DEMANDS,
        parts: tuple[int, ...] | None = None,
    ) -> Scans:
        """`stores` are the training store, then the validation sets. The first has these `parts`, if any are given."""
        shapes, sample, shares = _arrange(stores, task.objective.outputs, bin_map, options, budget, demands, parts)
        pool = HistogramPool(bin_map, shares.histograms, shares.spare_histograms, shares.proposing_histograms)
        team = held.enter_context(Team(shares.threads))

        def scan(own: Shape, room: int, depth: int) -> Scan:
            blocks = Blocks(own, room, depth, lambda: scratch_folders(options.scratch, stores[0].shards))
            return Scan(held.enter_context(blocks), task, team, pool)

        training, *validation = map(scan, shapes, shares.resident_bytes, shares.queue_depths, strict=True)
        if not sample:
            return cls(training, validation, None, shares.model_bytes)
        over_sample = scan(sample, int(sample.sizes.sum()), 1)
        training.sample = Sample(stores[0], over_sample.blocks, options.subsample, bin_map.features)
        return cls(training, validation, over_sample, shares.model_bytes)


def _arrange(
    stores: list[View],
    outputs: int,
    bin_map: BinMap,
    options: BoostOptions,
    budget: Budget,
    demands: Demands,
    parts: tuple[int, ...] | None,
) -> tuple[list[Shape], Shape | None, Allotment]:
    store, scored = stores[0], [Shape(store, outputs, options, shape.SCORED) for store in stores[1:]]
    if options.draws_by_gradient and parts is None:
        sample = Shape(empty_sample(store, options.subsample), outputs, options, shape.GROWN_ON)
        # Sparse entries may outgrow the sample, which then has to stay in place after all.
        in_reserve = (shape.PLACES, shape.GRADIENTS, shape.ENTRIES) if sample.sizes[:, shape.ENTRIES].any() else ()
        shapes = [Shape(store, outputs, options, shape.DRAWN_FROM + in_reserve), *scored]
        with suppress(BudgetError):
            if (shares := allot(budget, shapes, bin_map, options, sample, demands)).holds_sample:
                return shapes, sample, shares
    parts = parts or (shape.DRAWN_IN_PLACE if options.draws_by_gradient else shape.TRAINED_ON)
    shapes = [Shape(store, outputs, options, parts), *scored]
    return shapes, None, allot(budget, shapes, bin_map, options, None, demands)
