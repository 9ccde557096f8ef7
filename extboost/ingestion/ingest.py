"""Turning a source into a store."""

from typing import Any

from extboost.ingestion.blocks import BlockMaker
from extboost.ingestion.labels import joined_labels
from extboost.ingestion.opening import open_rows, remembering, with_filter
from extboost.ingestion.reference import reference_of
from extboost.ingestion.rows import Rows
from extboost.ingestion.survey import survey
from extboost.ingestion.workspace import Workspace
from extboost.options.base import keywords_of
from extboost.options.ingest import IngestOptions
from extboost.runtime.budget import Budget
from extboost.runtime.progress import log
from extboost.store.compression import Compression
from extboost.store.contents import Census, Contents
from extboost.store.folders import folder_list
from extboost.store.store import Store, open_store
from extboost.store.writer import Transaction
lazy from extboost.ingestion.remote.ingest import ingest_on_cluster


@keywords_of(IngestOptions)
def ingest(source: Any, options: IngestOptions) -> Store:
    """Bin `source` (paths, a table, or any iterable of batches) into the folders `shards`, and open the store."""
    store = ingest_on_cluster(source, options) if options.on_cluster else _ingest(source, options)
    _log_summary(store)
    return store


def _ingest(source: Any, options: IngestOptions) -> Store:
    folders = folder_list(options.shards)
    budget = Budget.of(options.memory)
    with Transaction(folders) as transaction:
        if not (options.overwrite or options.append):
            transaction.refuse_occupied()
        write = _append if options.append else _create
        with Workspace(options, budget, folders) as workspace:
            transaction.commit(write(source, options, transaction, workspace))
        return open_store(folders)


def _create(data: Any, options: IngestOptions, transaction: Transaction, workspace: Workspace) -> Contents:
    store = reference_of(options)
    reference = store.reference if store else None
    rows = Rows(*open_rows(data, options, reference, options.keep), workspace, reference)
    rows.log_left_out()
    if reference:
        coding = with_filter(reference.coding, rows.columns, options)
    else:
        coding = remembering(survey(rows, options, workspace), rows.source, rows.columns, options)
    writer = transaction.begin()
    census = BlockMaker(rows, coding, workspace).write(writer, Compression(options, transaction.folders, rows.count))
    return Contents(coding, census, writer.table())


def _append(data: Any, options: IngestOptions, transaction: Transaction, workspace: Workspace) -> Contents:
    store = reference_of(options)
    assert store is not None
    coding, old = store.contents.coding, store.contents.census
    rows = Rows(*open_rows(data, options, store.reference), workspace, store.reference, store)
    rows.log_left_out()
    writer = transaction.begin(store.contents.table)
    maker = BlockMaker(rows, coding, workspace, counts_outside=True)
    new = maker.write(writer, Compression(options, transaction.folders, store.rows + rows.count))
    census = Census(
        joined_labels(old.label, new.label),
        None if old.sparse_width is None else max(old.sparse_width, new.sparse_width or 0),
        old.rows_left_out + new.rows_left_out,
        old.rows_filtered + new.rows_filtered,
        old.missing_counts + new.missing_counts,
        old.entry_counts + new.entry_counts,
        maker.outside_report(),
    )
    return Contents(coding, census, writer.table())


def _log_summary(store: Store) -> None:
    census = store.contents.census
    log.info("The store has %s rows and %s features.", f"{store.rows:,}", f"{store.bins.features:,}")
    features = {field.name for field in store.bins.fields}
    if both := [repr(column.name) for column in store.coding.kept if column.name in features]:
        log.info("Kept, and also features unless they are dropped: %s.", ", ".join(both))
    if census.last_append and census.last_append["outside"]:
        worst = census.last_append["outside"][0]
        log.info("Of the new values of %r, %.2g%% are outside its bins.", worst["name"], 100 * worst["share"])
