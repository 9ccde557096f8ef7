import numpy as np
import pytest

from extboost.binning.labels import LabelSummary
from extboost.store.layout import SPARSE
from extboost.store.packing import block_rows, likely_classes, plan_layout


def layout_of(code_counts, shares=1.0, dense=False):
    counts = np.array(code_counts, np.int32)
    return plan_layout(counts, np.zeros_like(counts), np.broadcast_to(np.float32(shares), len(counts)), dense)


def test_narrow_features_share_lanes():
    assert layout_of([3] * 20).words == 1
    assert layout_of([3] * 20, dense=True).words == 5
    assert layout_of([256, 257, 65_537, 300, 2]).lane_bits.tolist() == [8, 16, 32]


def test_rarely_unusual_features_are_sparse_unless_their_codes_are_too_wide():
    layout = layout_of([256, 256, 3, 3, 2, 70_000], [0.16, 0.17, 0.074, 0.075, 0, 0.001])
    assert (layout.word == SPARSE).tolist() == [True, False, True, False, True, False]


def test_blocks_shrink_for_width_entries_and_classes():
    assert [block_rows(32, 0, 16), block_rows(33, 0, 1), block_rows(1, 100, 1), block_rows(1, 0, 400)] == [
        2**16, 2**15, 2**14, 2**11,
    ]  # fmt: skip


@pytest.mark.parametrize(("values", "classes"), [((0.0, 1.0, 2.0), 3), ((1.0, 2.0), 2), ((0.0, 2.0), 1), ((), 1)])
def test_consecutive_integers_look_like_classes(values, classes):
    assert likely_classes(LabelSummary("y", False, values, (1,) * len(values), 0, "", 0, "", "double")) == classes
