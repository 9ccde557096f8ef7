"""Temporary stores, for training straight from a source and for validation data."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from extboost.ingestion.blocks import BlockMaker
from extboost.ingestion.opening import open_rows, remembering
from extboost.ingestion.rows import Rows
from extboost.ingestion.survey import survey
from extboost.ingestion.workspace import Workspace
from extboost.options.ingest import StoreOptions
from extboost.runtime.budget import Budget
from extboost.runtime.progress import log
from extboost.store.compression import Compression
from extboost.store.contents import Contents
from extboost.store.pages import DataFile
from extboost.store.store import Store
from extboost.store.writer import BlockWriter


@contextmanager
def scratch_store(
    source: Any, options: StoreOptions, budget: Budget, reference: Store | None = None, folders: Sequence[Path] = ()
) -> Iterator[Store]:
    """A store in files without names, which vanish however the process ends.

    With a `reference`, it has that store's roles, bins, layout and label codes.
    """
    with Workspace(options, budget, folders) as lasting:
        shards = lasting.folders()
        files = [lasting.file(shard) for shard in shards]
        with Workspace(options, budget, folders) as workspace:
            contents = _fill(source, options, reference, workspace, BlockWriter(shards, files))
        yield Store(contents, shards, [DataFile(shard, file) for shard, file in zip(shards, files, strict=True)])


def _fill(
    data: Any, options: StoreOptions, reference: Store | None, workspace: Workspace, writer: BlockWriter
) -> Contents:
    source, columns = open_rows(data, options, reference)
    rows = Rows(source, columns, workspace, reference)
    if rows.left_out:
        log.info("Left out %s rows of %s that have no label.", f"{rows.left_out:,}", source.name)
    coding = reference.contents.coding if reference else remembering(survey(rows, options, workspace), source, options)
    census = BlockMaker(rows, coding, workspace).write(writer, Compression(options, writer.folders, rows.count))
    return Contents(coding, census, writer.table())
