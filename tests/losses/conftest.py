import numpy as np
import pytest

from extboost.binning.labels import LabelSummary
from extboost.losses.task import choose_task
from extboost.options.losses import LossOptions


@pytest.fixture
def task_for():
    """The task for a list of labels, of which row i is at line i."""

    def make(labels, roles=(), **options):
        labels = np.asarray(labels)
        values, counts = np.unique(labels, return_counts=True)
        is_text = labels.dtype.kind == "U"
        numbers = np.zeros(1) if is_text else labels.astype(float)
        summary = LabelSummary(
            name="y",
            is_text=is_text,
            values=tuple((values if is_text else values.astype(float)).tolist()[::-1]),
            counts=tuple(counts.tolist()[::-1]),
            lowest=numbers.min(),
            lowest_place=f"a.csv, line {numbers.argmin()}",
            highest=numbers.max(),
            highest_place=f"a.csv, line {numbers.argmax()}",
            arrow_type=str(labels.dtype),
        )
        return choose_task(summary, {role: role for role in roles}, LossOptions(**options))

    return make
