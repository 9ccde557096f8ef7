"""The last pass over the features, which codes them and writes the blocks."""

from collections import Counter
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from extboost.ingestion.chunks import RANGE_ROWS, Chunk, chunks
from extboost.ingestion.encoder import Encoder, Findings, Part
from extboost.ingestion.rows import Rows
from extboost.ingestion.survey import shared_advance
from extboost.ingestion.workspace import Spool, Workspace, release_freed_memory
from extboost.runtime.progress import Advance, stage
from extboost.runtime.threads import map_ahead
from extboost.sources.batch import Field
from extboost.store.compression import Compression
from extboost.store.contents import Census, Coding
from extboost.store.packing import block_entries
from extboost.store.pages import StoredPage
from extboost.store.writer import BlockWriter

_BYTES_PER_ENTRY = 64  # while a sparse block is coded
_KEPT_COPIES = 5  # of a block's kept values, as they are read, joined, coded and stored


class BlockMaker:
    """A table too wide for memory is coded a panel of columns at a time; all but the last wait in a spool."""

    def __init__(self, rows: Rows, coding: Coding, workspace: Workspace, counts_outside: bool = False) -> None:
        self._rows = rows
        self._coding = coding
        self._workspace = workspace
        self._encoder = Encoder(coding, rows.label, rows.columns, counts_outside)
        self._threads = workspace.threads
        self._most_entries = block_entries(coding.bins.features)
        if rows.entries:
            release_freed_memory()
            missing_bytes = 8 * coding.bins.features * coding.bins.zero_as_missing  # otherwise hardly touched
            block_bytes = min(rows.entries, self._most_entries) * _BYTES_PER_ENTRY
            workspace.budget.require(block_bytes + missing_bytes, f"Coding {coding.bins.features:,} columns")
            self._threads = min(self._threads, workspace.budget.free() // block_bytes - 1)
        if kept_bytes := _KEPT_COPIES * (
            rows.kept_text_bytes + 8 * min(RANGE_ROWS, rows.count) * len(rows.columns.kept)
        ):
            release_freed_memory()
            workspace.budget.require(2 * kept_bytes, "Keeping these columns (--keep)")
            self._threads = min(self._threads, workspace.budget.free() // kept_bytes - 2)
        self._missing = np.zeros(coding.bins.features, np.int64)
        self._entries = np.zeros(coding.listed_features + 1, np.int64)
        self._outside: Counter[int] = Counter()
        self._unknown_entries = 0

    def write(self, writer: BlockWriter, compression: Compression) -> Census:
        rows = self._rows
        rows_held = min(2 * RANGE_ROWS + max(self._threads, 1) * self._coding.block_rows, rows.count)
        *earlier, last = panels = rows.panels(8 * rows_held)
        with stage("Binning", rows.count, "rows") as advance:
            spool = Spool(self._workspace) if earlier else None
            tickets = [
                self._spool_panel(panel, spool, shared_advance(advance, len(panels))) for panel in earlier if spool
            ]

            def finish(block: int, chunk: Chunk, findings: Findings) -> tuple[int, list[Part], list[StoredPage]]:
                parts = [Part(*spool.get(by_block[block])) for by_block in tickets if spool]
                parts.append(self._encoder.named_part(chunk, last, findings))
                if rows.source.is_sparse:
                    parts.append(self._encoder.numbered_part(chunk, findings))
                return chunk.rows, parts, compression.stored(self._encoder.pages(chunk, parts), chunk.rows)

            fields = [*last.values(), *rows.columns.roles.values(), *(kept.field for kept in rows.columns.kept)]
            with closing(self._each_block(finish, fields, shared_advance(advance, len(panels)))) as blocks:
                for count, parts, pages in blocks:
                    writer.write(count, pages)
                    for part in parts:
                        listed = np.minimum(part.features, len(self._entries) - 1)
                        self._entries += np.bincount(listed, part.entry_counts, len(self._entries)).astype(np.int64)
                    del parts, pages, part, listed
        if rows.source.is_sparse and self._coding.bins.zero_as_missing:
            numbered = self._missing[len(self._coding.bins.fields) :]
            np.subtract(rows.count, numbered, out=numbered)
        return Census(rows.label, rows.sparse_width, rows.left_out, rows.filtered, self._missing, self._entries, None)

    def outside_report(self) -> dict[str, Any]:
        """How much of these rows the cuts and vocabularies were not made for, worst first."""
        count = self._rows.count
        return {
            "rows": count,
            "rows_left_out": self._rows.left_out,
            "rows_filtered": self._rows.filtered,
            "outside": [
                {"name": self._coding.bins.name(feature), "values": values, "share": values / count}
                for feature, values in self._outside.most_common()
                if values
            ],
            "entries_in_new_columns": self._unknown_entries if len(self._coding.bins.sparse_columns) else 0,
        }

    def _spool_panel(self, panel: Mapping[int, Field], spool: Spool, advance: Advance) -> list[np.ndarray]:
        def code(block: int, chunk: Chunk, findings: Findings) -> Part:
            return self._encoder.named_part(chunk, panel, findings)

        with closing(self._each_block(code, list(panel.values()), advance)) as parts:
            return [spool.put(list(vars(part).values())) for part in parts]

    def _each_block[Result](
        self, work: Callable[[int, Chunk, Findings], Result], fields: list[Field], advance: Advance
    ) -> Generator[Result]:
        def run(numbered: tuple[int, Chunk]) -> tuple[int, Findings, Result]:
            findings = Findings()
            return numbered[1].rows, findings, work(*numbered, findings)

        group = self._rows.columns.roles.get("group")
        with closing(self._rows.batches([*fields, *([group] if group else [])])) as batches:
            blocks = enumerate(
                chunks(batches, self._coding.block_rows, self._most_entries, group.name if group else None)
            )
            is_threaded = self._threads > 1 and self._rows.count > self._coding.block_rows
            results: Any = map_ahead(run, blocks, self._threads) if is_threaded else (run(block) for block in blocks)
            with closing(results):
                for count, findings, result in results:
                    self._note(findings)
                    advance(count)
                    yield result
                    del result

    def _note(self, findings: Findings) -> None:
        self._missing[list(findings.missing)] += np.array(list(findings.missing.values()), np.int64)
        self._outside.update(findings.outside)
        self._unknown_entries += findings.unknown_entries
        if findings.unlike_zero:
            self._missing[findings.unlike_zero[0]] += findings.unlike_zero[1]
