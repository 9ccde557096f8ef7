"""The row kernels against plain NumPy."""

import numpy as np
import pytest

from extboost.trees import histograms, merging, partition
from extboost.trees.records import FEATURE, LOAD, NODE, NONE, STAGED

STRIDE = 1024


def sparse_page(codes_by_feature):
    entries = [[code << 16 | row for row, code in enumerate(codes) if code] for codes in codes_by_feature.values()]
    ends = np.cumsum([len(each) for each in entries])
    return np.array([len(entries), *codes_by_feature, *ends, *np.concatenate(entries)], np.uint32)


@pytest.mark.parametrize("rows", [1, 7, 8, 9, 1000])
def test_routing_is_a_stable_partition_and_safe_to_repeat(rows):
    rng = np.random.default_rng(rows)
    lanes = rng.integers(0, 256, (STRIDE, 4), np.uint8)
    rare = rng.integers(0, 4, rows) * (rng.random(rows) < 0.4)
    features = np.zeros(3, FEATURE)
    features[["word", "shift", "lane_bits", "codes"]] = [(0, 8, 8, 256), (0, 24, 8, 256), (NONE, 0, 0, 4)]
    nodes, in_table = np.zeros(7, NODE), rng.random(256) < 0.5
    nodes["left"], nodes["feature"][:3] = [1, 3, 5, NONE, NONE, NONE, NONE], [0, 1, 2]
    nodes["first_right"][[0, 2]], nodes["missing_left"][2], nodes["by_table"][1] = [100, 2], True, True
    tables = np.tile(np.packbits(in_table, bitorder="little"), (7, 1))
    leaf = np.where(lanes[:rows, 1] < 100, 3 + in_table[lanes[:rows, 3]], 5 + (rare == 2))

    order, spare = np.empty((2, rows), np.uint16)
    segments, stack = np.zeros((2, 9, 2), np.uint32)
    sides, marks = np.zeros((2, STRIDE), np.uint8)
    words, page = lanes.view(np.uint32).reshape(1, -1), sparse_page({2: rare.tolist()})
    partition.restart(order, segments, 0)
    for _ in range(2):
        partition.route(order, segments, nodes, tables, features, words, page, spare, sides, marks, stack)
        present, counts = np.unique(leaf, return_counts=True)
        assert order.tolist() == np.argsort(leaf, kind="stable").tolist()
        assert segments[1 : 1 + segments[0, 0]].tolist() == np.column_stack([present, counts.cumsum()]).tolist()
        assert not marks.any()


@pytest.mark.parametrize("form", ["long", "short", "packed"])
@pytest.mark.parametrize("nodes", [1, 3, 40])
def test_histograms_are_the_sums_of_the_sampled_rows(nodes, form):
    rng, rows = np.random.default_rng(nodes), 1001
    narrow, wide = rng.integers(0, 256, (STRIDE, 4), np.uint8), rng.integers(0, 700, (STRIDE, 2), np.uint16)
    rare = rng.integers(0, 3, (2, rows)) * (rng.random((2, rows)) < 0.2)
    features = np.zeros(2, FEATURE)
    features["first_bin"] = [2424, 2427]
    page = sparse_page({0: rare[0].tolist(), 1: rare[1].tolist()})
    arena = np.concatenate([narrow.view(np.uint32).ravel(), wide.view(np.uint32).ravel(), np.zeros(4 * rows, "u4")])
    histograms.index_by_row(page, features, rows, arena[2 * STRIDE :])

    node, unsampled = rng.integers(0, nodes, rows), rng.random(rows) < 0.3
    groups, counts = np.unique(node + nodes * unsampled, return_counts=True)
    order = np.argsort(node + nodes * unsampled, kind="stable").astype(np.uint16)
    segments = np.array(
        [(len(groups), rows - unsampled.sum()), *zip(groups % nodes, counts.cumsum(), strict=True)], "u4"
    )
    gradients = (rng.integers(-(2**20), 2**20, (rows, 2)) * 2.0**30).astype(np.float32)
    if form != "long":
        gradients = rng.integers(-(2**15) + 1, 2**15, (rows, 2)).astype(np.int16)
    slots = np.where(np.arange(nodes) % 3 == 1, NONE, np.arange(nodes)).astype(np.int32)

    staged, loads = np.zeros(nodes, STAGED), np.zeros(nodes, LOAD)
    staged_rows, pairs = np.zeros(2 * rows, np.uint16), np.zeros(2 * rows if form == "packed" else (2 * rows, 2), "i8")
    count = histograms.stage(
        order, segments, gradients.ravel(), slots, 0, 2 * STRIDE, staged, 0, staged_rows, pairs, loads
    )
    sums, lane_starts = np.zeros((nodes, 2 * 2430), np.int64), np.array([[0, 256, 512, 768], [1024, 1724, NONE, NONE]])
    packed = np.zeros((nodes, 2430), np.int64)
    common = (packed if form == "packed" else sums, staged[:count], staged_rows, pairs, arena)
    histograms.add_words(*common, STRIDE, np.arange(2), lane_starts, np.array([8, 16], np.int32), np.array([0]), 0)
    histograms.add_entries(*common)
    merging.drain(sums, np.arange(nodes, dtype=np.int32), packed, np.arange(nodes, dtype=np.int32)[None])
    assert not packed.any()

    expected, wanted = np.zeros((nodes, 2430, 2), np.int64), ~unsampled & (slots[node] != NONE)
    starts = [0, 256, 512, 768, 1024, 1724, 2424, 2427]
    for start, codes in zip(starts, [*narrow[:rows].T, *wide[:rows].T, *rare], strict=True):
        stored = wanted & ((codes > 0) | (start < 2424))
        np.add.at(expected, (node[stored], start + codes[stored].astype(int)), gradients[stored].astype(np.int64))
    assert np.array_equal(sums.reshape(expected.shape), expected)
    assert np.array_equal(np.column_stack([loads["gradient"], loads["hessian"]]), expected[:, :256].sum(axis=1))
