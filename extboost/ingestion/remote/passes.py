"""The passes of an ingest, shared out: reading by files, sketching by columns, and binning by stretches of rows.

A column's sketch takes its ranges of rows one after another, so each is made whole by one worker.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from extboost.binning.cuts import Rules
from extboost.cluster.crew import Crew
from extboost.cluster.desk import Desk
from extboost.cluster.messages import portable
from extboost.ingestion.blocks import BlockMaker
from extboost.ingestion.columns import Columns
from extboost.ingestion.opening import open_chosen, open_rows, remembering, with_filter
from extboost.ingestion.remote.spread import Holding, SpreadRows
from extboost.ingestion.rows import Rows, log_left_out
from extboost.ingestion.survey import Result, named_results, shared_advance, survey
from extboost.ingestion.workspace import Workspace
from extboost.options.ingest import StoreOptions
from extboost.runtime.progress import stage
from extboost.sources.open import Share, shares_of
from extboost.store.compression import Compression
from extboost.store.contents import Census, Coding, Contents, PageTable, Reference
from extboost.store.writer import BlockWriter


@dataclass(frozen=True)
class Outlet:
    """Where one worker's blocks go."""

    key: str  # of its `BlockWriter`
    files: Sequence[int]  # the number that each of the writer's files has in the store
    folders: Sequence[Path]


@dataclass
class _Work:
    """What a desk keeps between the passes."""

    options: StoreOptions
    workspace: Workspace
    rows: SpreadRows | None = None


def ingested(
    crew: Crew,
    data: Any,
    options: StoreOptions,
    reference: Reference | None,
    keep: Sequence[str],
    outlets: Mapping[str, Outlet],
) -> Contents:
    key, options, workers = crew.new_key(), portable(options), crew.addresses
    shares = shares_of(data, len(workers))
    columns, name = crew.one(_choose_columns, shares[0], options, reference, keep)
    # A worker without a share opens none of the data but its columns.
    shares += [replace(shares[0], index=1)] * (len(workers) - len(shares))
    with stage("Reading", None, "rows") as advance:
        work = {
            address: (key, share, options, reference, columns, outlets[address].folders)
            for address, share in zip(workers, shares, strict=True)
        }
        holdings: list[Holding] = list(crew.each(_read, work, advance).values())
    crew.all(_gather, key, holdings)
    crew.one(_on_rows, key, SpreadRows.check)
    log_left_out(name, sum(each.filtered for each in holdings), sum(each.left_out for each in holdings))
    rows = sum(sum(each.batch_rows) for each in holdings)
    coding = with_filter(reference.coding, columns, options) if reference else _coding(crew, key, rows)
    edges = crew.one(_on_rows, key, lambda spread: spread.block_edges(coding))
    shares_end = np.cumsum([0, *crew.threads.values()]) / sum(crew.threads.values())
    ends = [edges[int(np.abs(np.subtract(edges, share * rows)).argmin())] for share in shares_end]
    stretches = {
        address: (key, coding, first, end, outlets[address])
        for address, first, end in zip(workers, ends, ends[1:], strict=False)
        if first < end
    }
    with stage("Binning", rows, "rows") as advance:
        censuses, tables = zip(*crew.each(_bin, stretches, advance).values(), strict=True)
    crew.all(_forget, key)
    counts = {name: sum(getattr(each, name) for each in censuses) for name in ("missing_counts", "entry_counts")}
    table = PageTable(*map(np.concatenate, zip(*(vars(each).values() for each in tables), strict=True)))
    return Contents(coding, replace(censuses[0], **counts), table)


def _coding(crew: Crew, key: str, rows: int) -> Coding:
    count = len(crew.addresses)
    with stage("Sketching", rows, "rows") as advance:
        work = {address: (key, index, count) for index, address in enumerate(crew.addresses)}
        results = crew.each(_sketch, work, shared_advance(advance, count))
        coding: Coding = crew.one(_survey, key, {**own for own in results.values()})
    return coding


# What follows runs on the workers.


def _choose_columns(
    desk: Desk, share: Share, options: StoreOptions, reference: Reference | None, keep: Sequence[str]
) -> tuple[Columns, str]:
    source, columns = open_rows(desk.own(share).whole, desk.fitted(options), reference, keep)
    return columns, source.name


def _read(
    desk: Desk,
    key: str,
    share: Share,
    options: StoreOptions,
    reference: Reference | None,
    columns: Columns,
    folders: Sequence[Path],
) -> Holding:
    options = desk.fitted(options)
    workspace = desk.held.enter_context(Workspace(options, desk.budget, folders))
    source = open_chosen(desk.own(share), options, reference, columns)
    desk.things[key] = rows = Rows(source, columns, workspace, reference, is_share=True)
    desk.things[key + "work"] = _Work(options, workspace)
    return Holding.of(desk.address, rows)


def _gather(desk: Desk, key: str, holdings: Sequence[Holding]) -> None:
    desk.things[key + "work"].rows = SpreadRows(desk, key, holdings)


def _on_rows(desk: Desk, key: str, function: Callable[[SpreadRows], Any]) -> Any:
    return function(desk.things[key + "work"].rows)


def _sketch(desk: Desk, key: str, index: int, count: int) -> dict[int, Result]:
    work = desk.things[key + "work"]
    return named_results(work.rows.with_features(index, count), Rules.of(work.options), work.workspace)


def _survey(desk: Desk, key: str, named: dict[int, Result]) -> Coding:
    work = desk.things[key + "work"]
    coding = survey(work.rows, work.options, work.workspace, named)
    return remembering(coding, work.rows.source, work.rows.columns, work.options)


def _bin(desk: Desk, key: str, coding: Coding, first: int, end: int, outlet: Outlet) -> tuple[Census, PageTable]:
    work, writer = desk.things[key + "work"], desk.things[outlet.key]
    assert isinstance(writer, BlockWriter)
    compression = Compression(work.options, writer.folders, end - first)
    census = BlockMaker(work.rows.stretch(first, end), coding, work.workspace).write(writer, compression)
    table = writer.table()
    return census, replace(table, file=np.array(outlet.files, np.int64)[table.file])


def _forget(desk: Desk, key: str) -> None:
    del desk.things[key]
    desk.things.pop(key + "work").workspace.close()
