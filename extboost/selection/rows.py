"""Picking a store's rows, and making their side pages, which wait in a scratch file."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from extboost.binning.labels import LabelSummary
from extboost.errors import DataError
from extboost.filters.condition import WHERE
from extboost.ingestion.chunks import Chunk, filtered, query_starts
from extboost.ingestion.exact_pages import SideEncoder
from extboost.ingestion.labels import LabelTally, check_roles, is_present, joined_labels
from extboost.ingestion.rows import log_left_out
from extboost.ingestion.workspace import Spool, Workspace
from extboost.runtime.progress import stage
from extboost.selection.divisions import Division
from extboost.selection.exact import ExactColumns, ExactRows
from extboost.sources.batch import Batch
from extboost.store.view import Picks


@dataclass(frozen=True)
class Count:
    rows: np.ndarray  # by part
    filtered: int
    unlabelled: int
    weighs_anything: bool
    label: LabelSummary | None

    def __add__(self, other: Count) -> Count:
        label = joined_labels(self.label, other.label) if self.label and other.label else self.label or other.label
        left_out = self.filtered + other.filtered, self.unlabelled + other.unlabelled
        return Count(self.rows + other.rows, *left_out, self.weighs_anything or other.weighs_anything, label)


class Chooser:
    """The rows that meet `where` and have a label. It reads only the exact columns that it needs."""

    def __init__(
        self,
        exact: ExactColumns,
        roles: Mapping[str, str],
        where: Sequence[str],
        division: Division | None,
        workspace: Workspace,
        blocks: Sequence[int] | None = None,
    ) -> None:
        """It looks only at these `blocks`, if any are given."""
        self._blocks = blocks
        self._exact, self._roles, self._where, self._division = exact, roles, tuple(where), division
        self._workspace, self._name = workspace, exact.store.name
        self._condition = exact.condition(where, WHERE) if where else None
        valued = {role: exact.typed(role, [name])[0] for role, name in roles.items() if role != "group"}
        self._label, self._fields = valued["label"], {role: column.field for role, column in valued.items()}
        deciding = [field.name for field in self._condition.fields] if self._condition else []
        self._names = list({*deciding, *(division.names if division else ()), *(c.name for c in valued.values())})
        self.filtered = self.unlabelled = 0
        if division:
            with closing(self._passing()) as passing:
                division.fit((rows for rows, _ in passing), exact.store.rows)

    def _passing(self) -> Generator[tuple[ExactRows, np.ndarray]]:
        """Those of each block that has any, and which they are."""
        self.filtered = self.unlabelled = 0
        with (
            stage("Choosing rows", self._exact.store.rows, "rows") as advance,
            closing(self._exact.blocks(self._names, self._workspace.budget, self._blocks)) as blocks,
        ):
            for rows in blocks:
                batch = rows.batch
                passes = self._condition.holds(batch.columns) if self._condition else np.ones(batch.rows, bool)
                wanted = passes & is_present(batch.columns[self._label.name])
                self.filtered += batch.rows - int(np.count_nonzero(passes))
                self.unlabelled += int(np.count_nonzero(passes != wanted))
                if wanted.any():
                    yield _only(rows, wanted), wanted
                advance(batch.rows)

    def _parts(self, rows: ExactRows) -> np.ndarray:
        if self._division:
            return self._division.parts(rows, "group" in self._roles)
        return np.zeros(rows.batch.rows, np.uint8)

    def count(self, parts: range) -> Count:
        """It refuses rows that cannot be used."""
        tally, weighs = LabelTally(self._label.field, None), "weight" not in self._roles
        counts = np.zeros(self._division.count if self._division else 1, np.int64)
        with closing(self._passing()) as passing:
            for rows, _ in passing:
                check_roles(rows.batch, self._fields)
                counts += np.bincount(numbers := self._parts(rows), minlength=len(counts))
                if (own := filtered(rows.batch, (numbers >= parts.start) & (numbers < parts.stop))).rows:
                    tally.add(own)
                    weighs = weighs or bool(own.columns[self._roles["weight"]].any())
        label = tally.summary(self._label.type_name) if counts[parts.start : parts.stop].any() else None
        return Count(counts, self.filtered, self.unlabelled, weighs, label)

    def label_of(self, parts: range) -> LabelSummary:
        """The summary of these parts' labels. It refuses a part without any."""
        count = self.count(parts)
        self.filtered, self.unlabelled = count.filtered, count.unlabelled
        self._refuse_emptiness(count.rows)
        if not count.weighs_anything:
            raise DataError(f"Every weight in {self._roles['weight']!r} is 0 in the chosen rows. Check --weight.")
        log_left_out(self._name, self.filtered, self.unlabelled)
        assert count.label is not None
        return count.label

    def _refuse_emptiness(self, counts: np.ndarray) -> None:
        if self._condition and self.filtered == self._exact.store.rows:
            raise self._condition.refusal(self._name, self.filtered)
        if not counts.any():
            raise DataError(f"No chosen row of {self._name} has a label in {self._label.name!r}. Check --label.")
        if self._division and not counts.all():
            raise DataError(
                f"{self._division.wording} divides the rows into parts of {', '.join(f'{n:,}' for n in counts)}, and "
                "none may be empty. It needs more rows, or more distinct values, on each side."
            )

    def picks(self, label: LabelSummary, sets: Sequence[range]) -> list[Picks]:
        """Those of each set of parts. Text labels take the codes of `label`, and must be in it."""
        spool = Spool(self._workspace)
        pickers = [_Picker(self._roles, label, LabelTally(self._label.field, label), spool) for _ in sets]
        with closing(self._passing()) as passing:
            for rows, wanted in passing:
                numbers = self._parts(rows)
                for picker, parts in zip(pickers, sets, strict=True):
                    if (own := (numbers >= parts.start) & (numbers < parts.stop)).any():
                        bits = wanted.copy()
                        bits[wanted] = own
                        picker.add(_only(rows, own), bits, numbers[own] if len(parts) > 1 else None)
        return [picker.picks(self._where) for picker in pickers]


def _only(rows: ExactRows, wanted: np.ndarray) -> ExactRows:
    batch = filtered(rows.batch, wanted)
    return rows if batch is rows.batch else ExactRows(rows.block, batch, rows.units[wanted])


class _Picker:
    def __init__(self, roles: Mapping[str, str], label: LabelSummary, tally: LabelTally, spool: Spool) -> None:
        self._roles, self._label, self._spool = roles, label, spool
        self._check: Callable[[Batch], None] = tally.add if label.is_text else lambda _: None
        self._encoder = SideEncoder(roles, label)
        self._blocks: list[tuple[int, int]] = []
        self._tickets: list[np.ndarray] = []
        self._last_unit, self._has_parts = -1, False

    def add(self, rows: ExactRows, bits: np.ndarray, parts: np.ndarray | None) -> None:
        self._check(rows.batch)
        starts = query_starts(rows.units)[int(rows.units[0] == self._last_unit) :] if "group" in self._roles else None
        pages = [np.packbits(bits), *self._encoder.pages(Chunk([rows.batch]), starts), parts]
        self._last_unit, self._has_parts = rows.units[-1], parts is not None
        self._blocks.append((rows.block, rows.batch.rows))
        self._tickets.append(self._spool.put([page.view(np.uint8) for page in pages if page is not None]))

    def picks(self, where: tuple[str, ...]) -> Picks:
        tickets = np.stack(self._tickets) if self._tickets else np.empty((0, 1, 4), np.int64)
        spool, (blocks, rows) = self._spool, np.array(self._blocks, np.int64).reshape(-1, 2).T

        def fetch(block: int, record: int) -> np.ndarray:
            return spool.get(tickets[block, record : record + 1])[0]

        sizes, checksums = tickets[:, 1:, 1], tickets[:, :, 3].copy()
        return Picks(self._roles, self._label, where, self._has_parts, blocks, rows, sizes, checksums, fetch)
