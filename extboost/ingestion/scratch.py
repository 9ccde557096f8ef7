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
from extboost.store.compression import Compression
from extboost.store.contents import Contents, Reference
from extboost.store.pages import DataFile
from extboost.store.store import Store
from extboost.store.writer import BlockWriter


@contextmanager
def scratch_store(
    source: Any,
    options: StoreOptions,
    budget: Budget,
    reference: Reference | None = None,
    folders: Sequence[Path] = (),
    keep: Sequence[str] = (),
) -> Iterator[Store]:
    """A store in files without names, which vanish however the process ends.

    With a `reference`, it has that store's roles, filter, bins, layout and label codes.
    """
    with Workspace(options, budget, folders) as lasting:
        shards = lasting.folders()
        files = [lasting.file(shard) for shard in shards]
        with Workspace(options, budget, folders) as workspace:
            rows = Rows(*open_rows(source, options, reference, keep), workspace, reference)
            rows.log_left_out()
            if reference:
                coding = reference.coding
            else:
                coding = remembering(survey(rows, options, workspace), rows.source, rows.columns, options)
            writer = BlockWriter(shards, files)
            census = BlockMaker(rows, coding, workspace).write(writer, Compression(options, shards, rows.count))
            del rows  # and with it a source in memory
        contents = Contents(coding, census, writer.table())
        yield Store(contents, shards, [DataFile(shard, file) for shard, file in zip(shards, files, strict=True)])
