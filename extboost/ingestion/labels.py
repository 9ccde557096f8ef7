"""Checking and summarising the label, and the other columns that say how a row counts."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from extboost.binning.bins import Vocabulary
from extboost.binning.categories import TextCoder, TextTally
from extboost.binning.labels import MOST_CLASSES, LabelSummary
from extboost.binning.texts import NULL, row_hashes
from extboost.errors import DataError, stripping_hint, suggestion
from extboost.sources.batch import Batch, Field, Kind

_REQUIREMENTS: dict[str, tuple[Callable[[np.ndarray], np.ndarray | bool], str]] = {
    "label": (lambda values: True, "a finite number"),
    "weight": (lambda values: values >= 0, "a finite number, 0 or more"),
    "offset": (lambda values: True, "a finite number"),
    "exposure": (lambda values: values > 0, "a finite number above 0"),
}


def is_present(column: np.ndarray | pa.Array) -> np.ndarray:
    return ~np.isnan(column) if isinstance(column, np.ndarray) else row_hashes(column) != NULL


def check_roles(batch: Batch, roles: Mapping[str, Field]) -> None:
    for role, field in roles.items():
        values = batch.columns[field.name]
        if isinstance(values, np.ndarray):
            holds, expected = _REQUIREMENTS[role]
            is_fine = np.isfinite(values) & holds(values)
            if not is_fine.all():
                row = int(is_fine.argmin())
                value = "missing" if np.isnan(values[row]) else f"{values[row]:g}"
                raise DataError(
                    f"{batch.place(row)}: the {role} {field.name!r} is {value}, and must be {expected}. "
                    "Correct or remove the row."
                )


def label_coder(label: LabelSummary) -> TextCoder:
    return TextCoder(Vocabulary(tuple(map(str, label.values)), has_rare=False))


class LabelTally:
    """Builds a `LabelSummary`. Text labels take the codes of a `known` summary, if given, and must be in it."""

    def __init__(self, field: Field, known: LabelSummary | None) -> None:
        self._field = field
        self._known = known
        self._coder = label_coder(known) if known and known.is_text else None
        self._texts = TextTally(MOST_CLASSES) if field.kind == Kind.CATEGORY else None
        self._numbers: Counter[float] | None = Counter()
        self._lowest, self._highest = (math.inf, ""), (-math.inf, "")

    def add(self, batch: Batch) -> None:
        """Add rows that all have a label."""
        if self._texts is None:
            self._add_numbers(batch)
            return
        labels = batch.columns[self._field.name]
        if self._coder and self._known and (is_unknown := self._coder.is_unknown(labels)).any():
            row = int(is_unknown.argmax())
            label = labels[row].as_py()
            hint = stripping_hint(label, self._known.values) or suggestion(label, map(str, self._known.values))
            raise DataError(
                f"{batch.place(row)}: the label {label!r} is not one of the training data's. Correct the row, leave "
                f"it out with --where, or train with that class.{hint}"
            )
        self._texts.add([labels])
        if not self._texts.is_exact:
            raise DataError(
                f"By {batch.place(batch.rows - 1)}, the label {self._field.name!r} has over {MOST_CLASSES:,} different "
                "texts, the limit on classes. Check --label; if it holds numbers, name stray words in --na-values."
            )

    def _add_numbers(self, batch: Batch) -> None:
        labels = batch.columns[self._field.name]
        lowest, highest = int(labels.argmin()), int(labels.argmax())
        if float(labels[lowest]) < self._lowest[0]:
            self._lowest = float(labels[lowest]) + 0.0, batch.place(lowest)
        if float(labels[highest]) > self._highest[0]:
            self._highest = float(labels[highest]) + 0.0, batch.place(highest)
        if self._numbers is not None:
            values, counts = np.unique(labels, return_counts=True)
            most = slice(MOST_CLASSES + 1)
            self._numbers.update(dict(zip((values[most] + 0).tolist(), counts[most].tolist(), strict=True)))
            if len(self._numbers) > MOST_CLASSES:
                self._numbers = None

    def summary(self, arrow_type: str) -> LabelSummary:
        counts: dict = dict(sorted((self._numbers or {}).items()))
        extremes = (*self._lowest, *self._highest)
        if self._texts is not None:
            counts = dict.fromkeys(self._known.values if self._known else (), 0) | self._texts.counts()
            extremes = (0.0, "", len(counts) - 1.0, "")
        is_text = self._texts is not None
        return LabelSummary(self._field.name, is_text, tuple(counts), tuple(counts.values()), *extremes, arrow_type)


def joined_labels(first: LabelSummary, second: LabelSummary) -> LabelSummary:
    """The summary of the rows of both."""
    counts: Counter = Counter()
    for summary in (first, second):
        counts.update(dict(zip(summary.values, summary.counts, strict=True)))
    values = sorted(counts) if first.values and second.values and len(counts) <= MOST_CLASSES else []
    if first.is_text:
        if not values:
            raise DataError(f"The label {first.name!r} has over {MOST_CLASSES:,} different texts. Check --label.")
        second = dataclasses.replace(second, highest=len(values) - 1.0)
    low = min(first, second, key=lambda summary: summary.lowest)
    high = max(first, second, key=lambda summary: summary.highest)
    return dataclasses.replace(
        first,
        values=tuple(values),
        counts=tuple(counts[value] for value in values),
        lowest=low.lowest,
        lowest_place=low.lowest_place,
        highest=high.highest,
        highest_place=high.highest_place,
        arrow_type=first.arrow_type if first.is_text or first.arrow_type == second.arrow_type else "double",
    )
