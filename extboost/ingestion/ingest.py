"""Turning a source into a store."""

from typing import Any

from extboost.errors import StoreError, UsageError
from extboost.ingestion.blocks import BlockMaker
from extboost.ingestion.labels import joined_labels
from extboost.ingestion.opening import open_rows, remembering
from extboost.ingestion.rows import Rows
from extboost.ingestion.survey import survey
from extboost.ingestion.workspace import Workspace
from extboost.options.base import flag, keywords_of
from extboost.options.ingest import ROLES, IngestOptions
from extboost.runtime.budget import Budget
from extboost.runtime.progress import log
from extboost.store.compression import Compression
from extboost.store.contents import Census, Contents
from extboost.store.folders import folder_list
from extboost.store.store import Store, open_store
from extboost.store.writer import Transaction


@keywords_of(IngestOptions)
def ingest(source: Any, options: IngestOptions) -> Store:
    """Bin `source` (paths, a table, or any iterable of batches) into the folders `shards`, and open the store."""
    folders = folder_list(options.shards)
    budget = Budget.of(options.memory)
    with Transaction(folders) as transaction:
        if (occupied := transaction.occupied()) and not (options.overwrite or options.append):
            raise StoreError(
                f"{occupied[0]} holds a store already. Replace it with --overwrite, add to it with --append, "
                "or choose another folder."
            )
        write = _append if options.append else _create
        with Workspace(options, budget, folders) as workspace:
            transaction.commit(write(source, options, transaction, workspace))
        store = open_store(folders)
    _log_summary(store)
    return store


def _create(data: Any, options: IngestOptions, transaction: Transaction, workspace: Workspace) -> Contents:
    rows = Rows(*open_rows(data, options, None), workspace, None)
    coding = remembering(survey(rows, options, workspace), rows.source, options)
    writer = transaction.begin()
    census = BlockMaker(rows, coding, workspace).write(writer, Compression(options, transaction.folders, rows.count))
    return Contents(coding, census, writer.table())


def _append(data: Any, options: IngestOptions, transaction: Transaction, workspace: Workspace) -> Contents:
    store = open_store(transaction.folders)
    _check_options(store, options)
    coding, old = store.contents.coding, store.contents.census
    rows = Rows(*open_rows(data, options, store), workspace, store, appending=True)
    writer = transaction.begin(store.contents.table)
    maker = BlockMaker(rows, coding, workspace, counts_outside=True)
    new = maker.write(writer, Compression(options, transaction.folders, store.rows + rows.count))
    census = Census(
        joined_labels(old.label, new.label),
        None if old.sparse_width is None else max(old.sparse_width, new.sparse_width or 0),
        old.rows_left_out + new.rows_left_out,
        old.missing_counts + new.missing_counts,
        old.entry_counts + new.entry_counts,
        maker.outside_report(),
    )
    return Contents(coding, census, writer.table())


def _check_options(store: Store, options: IngestOptions) -> None:
    """An append may repeat the options of the first ingest, but not change them."""
    bins = store.bins
    kinds = {field.name: field.kind for field in bins.fields} | {store.label.name: "category" * store.label.is_text}
    named = {field.name for field in bins.fields}
    agrees = {role: getattr(options, role) in (None, store.roles.get(role)) for role in ROLES} | {
        "zero_as_missing": bins.zero_as_missing or not options.zero_as_missing,
        "float32": not (options.float32 and bins.keeps_64_bits.any()),
        "categorical": all(kinds.get(name, "category") == "category" for name in options.categorical),
        "features": not options.features or store.is_sparse or set(options.features) == named,
        "drop": named.isdisjoint(options.drop),
    }
    for name, agreed in agrees.items():
        if not agreed:
            raise UsageError(
                f"{flag(name)} differs from how the store was made, and --append cannot change that. "
                "Leave it out, or ingest all the data with --overwrite."
            )
    if options.max_bin != IngestOptions.max_bin or options.layout != IngestOptions.layout:
        log.warning("--append keeps the store's bins and layout, whatever --max-bin and --layout say.")


def _log_summary(store: Store) -> None:
    census = store.contents.census
    log.info("The store has %s rows and %s features.", f"{store.rows:,}", f"{store.bins.features:,}")
    if census.rows_left_out:
        log.info("Left out %s rows that have no label.", f"{census.rows_left_out:,}")
    if census.last_append and census.last_append["outside"]:
        worst = census.last_append["outside"][0]
        log.info("Of the new values of %r, %.2g%% are outside its bins.", worst["name"], 100 * worst["share"])
