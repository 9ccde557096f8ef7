"""What an ingest would do, judged from the first rows."""

import io
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, cast

from extboost.ingestion.blocks import BlockMaker
from extboost.ingestion.chunks import filtered
from extboost.ingestion.columns import Columns
from extboost.ingestion.opening import open_rows
from extboost.ingestion.reference import reference_of
from extboost.ingestion.rows import Rows
from extboost.ingestion.survey import survey
from extboost.ingestion.workspace import Workspace
from extboost.options.base import keywords_of
from extboost.options.ingest import IngestOptions
from extboost.runtime.budget import Budget
from extboost.sources.batch import Batch, Field
from extboost.sources.source import Source
from extboost.store.compression import Compression
from extboost.store.contents import Contents
from extboost.store.description import describe
from extboost.store.writer import BlockWriter

_SAMPLE_ROWS = 2**16
_SAMPLE_VALUES = 2**21


@keywords_of(IngestOptions)
def preview(source: Any, options: IngestOptions) -> dict[str, Any]:
    """The schema, roles and expected size of the store. Bins, missing shares and labels are those of a sample.

    A source that can be read only once has no `rows` or `expected_bytes`, and loses its first rows.
    """
    store = reference_of(options)
    reference = store.reference if store else None
    opened, columns = open_rows(source, options, reference, options.keep)
    with Workspace(options, Budget.of(options.memory)) as workspace:
        head = _Head(opened, columns, workspace)
        rows = Rows(cast(Source, head), columns, workspace, reference)
        coding = reference.coding if reference else survey(rows, options, workspace)
        writer = BlockWriter([Path()], [workspace.enter_context(io.BytesIO())])
        census = BlockMaker(rows, coding, workspace).write(
            writer, Compression(options, (), head.all_rows or rows.count)
        )
    sample = describe(Contents(coding, census, writer.table()), [Path()])
    bytes_per_row = sample["bytes"] / head.rows
    return {
        "source": opened.name,
        "rows": head.all_rows,
        "sampled_rows": head.rows,
        "bytes_per_row": round(bytes_per_row, 1),
        "expected_bytes": None if head.all_rows is None else round(bytes_per_row * head.all_rows),
        **{key: sample[key] for key in ("features", "sparse_width", "roles", "kept", "label", "other_columns")},
        "columns": [{key: value for key, value in column.items() if key != "bytes"} for column in sample["columns"]],
    }


class _Head:
    """The first rows of a source, held in memory and standing in for it."""

    cheap = rereadable = True

    def __init__(self, source: Source, columns: Columns, workspace: Workspace) -> None:
        self._source = source
        self._batches: list[Batch] = []
        fields = list(dict.fromkeys([*columns.fields, *columns.deciding]))
        self.rows = seen = values = 0
        condition, read = columns.condition, 0
        known_rows = None if condition else source.rows
        must_count = known_rows is None and source.rereadable
        with closing(source.batches(fields, memory=workspace.memory // 2, threads=workspace.threads)) as batches:
            for whole in batches:
                batch = filtered(whole, condition.holds(whole.columns)) if condition and whole.rows else whole
                read, seen = read + whole.rows, seen + batch.rows
                if batch.rows and self.rows < _SAMPLE_ROWS and values < _SAMPLE_VALUES:
                    self._batches.append(batch)
                    self.rows += batch.rows
                    values += batch.rows * len(fields) + (len(batch.sparse.values) if batch.sparse else 0)
                elif batch.rows and not must_count:
                    self.all_rows = known_rows
                    break
            else:
                self.all_rows = seen
        if condition and read and not seen:
            raise condition.refusal(source.name, read)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def batches(self, fields: Sequence[Field], memory: int, threads: int) -> Generator[Batch]:
        yield from self._batches
