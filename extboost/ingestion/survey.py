"""The first pass over the features, which settles how they are coded."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import numpy as np

from extboost.binning.bins import Bins, Vocabulary
from extboost.binning.categories import CategoryProfile
from extboost.binning.cuts import Cuts, Rules
from extboost.binning.numbers import NumberProfile, SparseProfile, narrowed
from extboost.binning.sketch import POINT_BYTES, SLOTS, sketch_size
from extboost.errors import DataError
from extboost.ingestion.cache import ColumnCache
from extboost.ingestion.chunks import RANGE_ENTRIES, RANGE_ROWS, Chunk, chunks
from extboost.ingestion.jobs import Job, run_jobs
from extboost.ingestion.rows import Rows
from extboost.ingestion.workspace import Workspace, release_freed_memory
from extboost.options.ingest import StoreOptions
from extboost.options.resources import MIB
from extboost.runtime.progress import Advance, stage
from extboost.sources.batch import Field, Kind
from extboost.store.contents import Coding
from extboost.store.layout import SPARSE
from extboost.store.packing import block_rows, likely_classes, plan_layout

_MOST_PANEL_VALUES = 2**22  # in one range; larger panels gain nothing, and fall out of the cache
_NARROW_PANELS = 12  # few columns make for long batches, but every panel opens every file
_FEATURE_BYTES = 24  # for the bins and layout, beyond the runs of cuts that they are made from
_CUT_BYTES = 8

Profile = NumberProfile | CategoryProfile
Result = tuple[Cuts, Vocabulary | tuple[float, float]]


def survey(rows: Rows, options: StoreOptions, workspace: Workspace, named: dict[int, Result] | None = None) -> Coding:
    """`named` are the `named_results`, if they are known."""
    rules = Rules.of(options)
    fields = tuple(rows.columns.features.values())
    named = named_results(rows, rules, workspace) if named is None else named
    runs: list[Cuts] = []
    vocabularies: dict[int, Vocabulary] = {}
    ranges = np.tile([-np.inf, np.inf], (len(fields), 1))
    for feature in rows.columns.features:
        cuts, values = named.pop(feature)
        if isinstance(values, Vocabulary):
            vocabularies[feature] = values
        else:
            ranges[feature] = values
        runs.append(cuts)
    numbers = [np.empty(0, np.int32)]
    for cuts, columns in _sparse_cuts(rows, rules, workspace):
        runs.append(cuts)
        numbers.append(columns)
        _require_room(runs, workspace, (rows.sparse_width or 1) / (columns.max(initial=0) + 1))
    if not sum(len(run.counts) for run in runs):
        raise DataError(f"{rows.source.name} has no feature with any value. Check the data, --features and --drop.")

    _require_room(runs, workspace)
    whole = Cuts(*(np.concatenate(arrays) for arrays in zip(*(vars(run).values() for run in runs), strict=True)))
    runs.clear()
    cut_starts = np.zeros(len(whole.counts) + 1, np.int64)
    np.cumsum(whole.counts, out=cut_starts[1:])
    bins = Bins(
        fields, np.concatenate(numbers), cut_starts, whole.values, whole.keeps_64_bits, vocabularies,
        options.zero_as_missing,
    )  # fmt: skip
    dense = options.layout == "dense"
    layout = plan_layout(bins.code_counts, whole.usual_code, whole.unusual_share, dense, len(fields))
    # A sparse source's entries are counted as they come; those of named columns are known only once coded.
    # Sorting can gather them all in one block, so allow for that too, up to eight times the usual limit.
    shares = whole.unusual_share[: len(fields)][layout.word[: len(fields)] == SPARSE]
    entries_per_row = max(shares.sum(), len(shares) / 8)
    classes = 1 if rows.columns.roles.keys() & {"group", "exposure"} else likely_classes(rows.label)
    max_bin = options.max_bin if options.max_bin == "all" else int(options.max_bin)
    most_rows = block_rows(layout.words, entries_per_row, classes)
    return Coding(bins, layout, rows.columns.role_names, max_bin, most_rows, ranges, kept=rows.columns.kept)


def _require_room(runs: Sequence[Cuts], workspace: Workspace, growth: float = 1) -> None:
    """Refuse runs that cannot be joined, with the figure for `growth` times as many."""
    needed = sum(len(run.counts) * _FEATURE_BYTES + len(run.values) * _CUT_BYTES for run in runs)
    if needed > 8 * MIB:
        release_freed_memory()
        if needed > workspace.budget.free():
            workspace.budget.require(int(3 * needed * growth), "The table of bins (see --max-bin)")


def named_results(rows: Rows, rules: Rules, workspace: Workspace) -> dict[int, Result]:
    """Where the source allows, each thread takes a narrow panel through all the rows, and never waits for another."""
    if not rows.columns.features:
        return {}
    features, readers = list(rows.columns.features.items()), rows.readers
    sketch_bytes = min(rows.count, SLOTS * sketch_size(rules.bins)) * POINT_BYTES
    range_rows = min(rows.count, RANGE_ROWS)
    most = _MOST_PANEL_VALUES // range_rows
    if readers > 1:
        most = min(most, math.ceil(len(features) / _NARROW_PANELS))
    count = rows.panel_count(3 * 8 * range_rows + 2 * sketch_bytes, most, readers)
    cache = rows.start_cache()
    results: dict[int, Result] = {}
    with (
        stage("Sketching", rows.count, "rows") as advance,
        ThreadPoolExecutor(workspace.threads, thread_name_prefix="extboost") as pool,
    ):
        # Neighbours tend to cost alike, so dealing them out evens the panels.
        panels = (dict(features[first::count]) for first in range(count))
        jobs = [_profile_panel(rows, panel, rules, cache, workspace, pool, results) for panel in panels]
        run_jobs(jobs, readers, shared_advance(advance, count))
    return results


def shared_advance(advance: Advance, passes: int) -> Advance:
    """Count each row of one of several passes as a fraction of a row."""
    done = 0

    def share(amount: int, status: str = "") -> None:
        nonlocal done
        advance((done + amount) // passes - done // passes, status)
        done += amount

    return share


def _profile_panel(
    rows: Rows,
    panel: Mapping[int, Field],
    rules: Rules,
    cache: ColumnCache | None,
    workspace: Workspace,
    pool: ThreadPoolExecutor,
    results: dict[int, Result],
) -> Job:
    """With a single reader, the `pool` shares out the columns of one range of rows while the next is read."""
    profiles: dict[int, Profile] = {
        feature: CategoryProfile(rules.bins) if field.kind == Kind.CATEGORY else NumberProfile(rules)
        for feature, field in panel.items()
    }
    weight = rows.columns.roles.get("weight")

    def add(features: list[int], chunk: Chunk, weights: np.ndarray | None) -> None:
        for feature in features:
            _add_range(profiles[feature], panel[feature], chunk, weights, cache)

    running: list[Future] = []
    seen = 0
    with closing(rows.batches([*panel.values(), *([weight] if weight else [])], rows.readers)) as batches:
        for chunk in chunks(batches, RANGE_ROWS):
            for task in running:
                task.result()
            _require_sketch_room(max(profile.nbytes for profile in profiles.values()), seen, rows, rules, workspace)
            weights = chunk.numbers(weight.name) if weight else None
            if rows.readers > 1:
                add(list(panel), chunk, weights)
            else:
                tasks = min(workspace.threads * (1 + chunk.rows // 2**15), len(panel))
                running = [pool.submit(add, list(panel)[task::tasks], chunk, weights) for task in range(tasks)]
            seen += chunk.rows
            yield chunk.rows
        for task in running:
            task.result()
    for feature in panel:
        results[feature] = profiles.pop(feature).finish()


def _add_range(
    profile: Profile, field: Field, chunk: Chunk, weights: np.ndarray | None, cache: ColumnCache | None
) -> None:
    pieces = chunk.pieces(field.name)
    if isinstance(profile, CategoryProfile):
        hashed = profile.add(pieces)
        if cache and cache.wants(field):
            cache.add(field, hashed)
    else:
        if cache and cache.wants(field):
            pieces = [narrowed(np.concatenate(pieces))]
            cache.add(field, pieces[0])
        profile.add(pieces, weights)


def _require_sketch_room(held: int, seen: int, rows: Rows, rules: Rules, workspace: Workspace) -> None:
    """Refuse a sketch that could not be merged, with the figure for all the rows. Only many bins come to that."""
    if held > 16 * MIB and rules.bins > 2**12 and 3 * held > workspace.budget.free():
        growth = rows.count / seen if rules.bins > rows.count else 1
        cuts = min(held * growth / POINT_BYTES, rules.bins) * len(rows.columns.features)
        workspace.budget.require(int(4 * held * growth + 2 * cuts * _CUT_BYTES), "Keeping that many bins (--max-bin)")


def _sparse_cuts(rows: Rows, rules: Rules, workspace: Workspace) -> Iterator[tuple[Cuts, np.ndarray]]:
    """One pass, or as many as memory demands, each over a range of the columns."""
    weight = rows.columns.roles.get("weight")
    first = 0 if rows.source.is_sparse else None
    while first is not None:
        profile = SparseProfile(rules, first)
        allowance = max(workspace.budget.free() // 6, 8 * MIB)
        seen = 0
        with (
            stage("Sketching", rows.count, "rows") as advance,
            closing(rows.batches([weight] if weight else [])) as batches,
        ):
            for chunk in chunks(batches, RANGE_ROWS, RANGE_ENTRIES):
                sparse = chunk.sparse()
                weights = chunk.numbers(weight.name) if weight else None
                profile.add(sparse.starts, rows.columns.chosen(sparse.columns), sparse.values, weights)
                seen += chunk.rows
                while profile.nbytes > allowance and profile.halve():
                    pass
                _require_sketch_room(profile.nbytes, seen, rows, rules, workspace)
                advance(chunk.rows)
        yield profile.finish()
        first = profile.stop
