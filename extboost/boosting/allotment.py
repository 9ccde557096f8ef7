"""Dividing the memory budget among threads, histograms, queues and resident blocks, before any work starts."""

from dataclasses import dataclass

from extboost.boosting.sample import Sample
from extboost.boosting.shape import Shape
from extboost.boosting.staging import Staging
from extboost.boosting.worker import Worker
from extboost.ingestion.workspace import release_freed_memory
from extboost.options.resources import MIB
from extboost.options.training import DEEPEST, BoostOptions
from extboost.runtime.budget import Budget
from extboost.runtime.threads import thread_count
from extboost.trees.bin_map import BinMap
from extboost.trees.exact import sweep_bytes
from extboost.trees.records import NODE
from extboost.trees.splits import SCRATCH_BYTES_A_CODE

MODEL_SHARE = 4  # the model gets at most one part in so many
_MODEL_BYTES_A_NODE = 48
_METRIC_BYTES = 4 * MIB
_VIEW_BYTES_A_PAGE = 160


@dataclass(frozen=True)
class Allotment:
    threads: int
    histograms: int  # slots for nodes
    spare_histograms: int  # slots for the threads' private copies
    proposing_histograms: int
    queue_depths: list[int]  # for each store: buffers for each shard folder
    resident_bytes: list[int]  # for each store
    holds_sample: bool
    model_bytes: int  # for the trees to come


@dataclass(frozen=True)
class Demands:
    """What a training asks of memory beyond its own scans."""

    measures: int = 0  # by which the training rows are scored
    histogram_copies: int = 1  # of each histogram, with those that are sent or received
    reserved_bytes: int = 0


def widest_level(options: BoostOptions, outputs: int, rows: int) -> int:
    return outputs * int(min(2 ** (options.depth - 1), options.max_leaves or 2**DEEPEST, rows))


def allot(
    budget: Budget, shapes: list[Shape], bin_map: BinMap, options: BoostOptions, sample: Shape | None, demands: Demands
) -> Allotment:
    """`shapes` are the training store's, then those of the validation sets. Only speed depends on the outcome."""
    release_freed_memory()
    training, one = shapes[0], bin_map.histogram_bytes
    scanned = [*shapes, sample] if sample else shapes
    a_thread = sum(Worker.most_bytes(shape) + Staging.most_bytes(shape) for shape in scanned)
    a_thread += max(shape.store.reader_bytes for shape in shapes)
    a_thread += SCRATCH_BYTES_A_CODE * bin_map.most_codes
    a_thread += _METRIC_BYTES * max(demands.measures // 2, len(shapes) > 1)
    views = sum(_VIEW_BYTES_A_PAGE * (shape.page_starts.size + 12 * len(shape.rows)) for shape in scanned)
    proposing = training.outputs if (options.tree_method, options.proposal) == ("approx", "global") else 0
    swept = int(bin_map.features["is_swept"].sum())
    sorted_columns, a_sweep = sweep_bytes(training.store.rows if swept else 0, swept, training.outputs)
    a_thread += a_sweep
    least = (
        budget.for_compiling()
        + views
        + training.long_queries.most_bytes(training.outputs)[0]
        + a_thread
        + sorted_columns
        + (demands.histogram_copies + proposing) * one
        + demands.reserved_bytes
        + sum(_queue_bytes(shape, 1) for shape in shapes)
    )
    job = f"Training on {len(bin_map.features):,} features with {training.outputs:,} trees a round"
    budget.require(least, f"--tree-method exact, which keeps {swept:,} columns sorted in memory," if swept else job)
    left = budget.free() - least

    leaves = training.outputs * min(options.max_leaves or 2**options.depth, training.store.rows)
    node_bytes = 4 * (NODE.itemsize + bin_map.table_bytes) + options.rounds * _MODEL_BYTES_A_NODE
    model_bytes = min(2 * leaves * node_bytes, left // MODEL_SHARE)
    left -= model_bytes

    threads = min(thread_count(options.threads), 1 + left // 3 // (a_thread + training.buffer_bytes))
    left -= (threads - 1) * a_thread

    # A pass saved is worth more than a resident block, so histograms come first.
    with_copies = one * demands.histogram_copies
    histograms = min(widest_level(options, training.outputs, training.store.rows), 1 + left * 3 // 4 // with_copies)
    left -= (histograms - 1) * with_copies
    built = max(histograms // 2, training.outputs)
    spare = min(max((threads - 1) * built, -(-built // 2)), left // 4 // one)  # a packed copy takes half a slot
    left -= spare * one

    sample_bytes = int(sample.sizes.sum()) + Sample.sorting_bytes(sample.store) if sample else 0
    holds_sample = 0 < sample_bytes <= left
    left -= sample_bytes * holds_sample

    depths, resident = [], []
    for shape in shapes:
        left += _queue_bytes(shape, 1)
        wanted = 1 + -(-4 * threads // len(shape.store.shards))
        whole = int(shape.sizes.sum())
        fits = whole <= left
        depths.append(wanted if fits else max(min(wanted, left // 2 // _queue_bytes(shape, 1)), 1))
        left -= 0 if fits else _queue_bytes(shape, depths[-1])
        resident.append(min(whole, left))
        left -= resident[-1]
    return Allotment(threads, histograms, spare, proposing, depths, resident, holds_sample, model_bytes)


def _queue_bytes(shape: Shape, depth: int) -> int:
    """The buffers, and what the thread that fills them holds."""
    return len(shape.store.shards) * (depth * shape.buffer_bytes + shape.store.reader_bytes)
