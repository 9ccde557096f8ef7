"""The record types that the tree kernels share, and why each width is enough."""

import numpy as np

NONE = -1

# Gradients and hessians are fixed-point integers, scaled so that their sum over all rows stays under 2^62.
# Integer sums are exact in any order, which is why the model does not depend on threads, disks or the budget.
Sum = np.int64
RowId = np.uint16  # a block has at most 2^16 rows

# Where a feature's codes are in a block and its bins in a histogram.
FEATURE = np.dtype(
    [
        ("first_bin", np.int64),  # of its lane, or its own if it is sparse
        ("bins", np.int32),  # more than `codes` in a shared lane; one fewer if sparse and never missing
        ("codes", np.int32),  # the last means missing
        ("divisor", np.int32),
        ("word", np.int32),  # NONE if sparse
        ("usual_code", np.int32),  # of a sparse feature
        ("missing_follows", np.int32),  # the code whose side missing values take, or NONE to learn it
        ("shift", np.uint8),
        ("lane_bits", np.uint8),
        ("is_category", np.bool_),
        ("is_swept", np.bool_),  # searched in sorted order by the exact method, and absent from histograms
        ("monotone", np.int8),
    ],
    align=True,
)

# One node of a tree being grown. Until `left` is set, the split fields hold the best candidate so far.
NODE = np.dtype(
    [
        ("gradient", Sum),
        ("hessian", Sum),
        ("left_gradient", Sum),
        ("left_hessian", Sum),
        ("gain", np.float64),
        ("weight", np.float64),  # before eta
        ("lower", np.float64),  # bounds on the weight, from max_delta_step and monotone constraints
        ("upper", np.float64),
        ("output", np.int32),  # which of the round's trees
        ("parent", np.int32),
        ("left", np.int32),  # the right child is next to it; NONE for a leaf
        ("feature", np.int32),
        ("first_right", np.int32),  # the lowest code that goes right
        ("slot", np.int32),  # the histogram that holds its sums, or NONE
        ("missing_left", np.bool_),
        ("by_table", np.bool_),  # rows are routed by the node's bit table, not by `first_right`
        ("pruned", np.bool_),  # a leaf after all; rows still go to its descendants, which have its weight
    ],
    align=True,
)

# What the exact method knows of a row. One record, since it visits rows in the order of a column's values.
PLACED_ROW = np.dtype([("node", np.int32), ("gradient", np.float32), ("hessian", np.float32)])

# What a thread has staged of one node in a pass. `rows` are those in its packed histogram, or on their way there.
LOAD = np.dtype([("gradient", Sum), ("hessian", Sum), ("rows", np.int64), ("is_full", np.bool_)], align=True)

# Consecutive staged rows that belong to one node and one block.
STAGED = np.dtype(
    [("block_at", np.int64), ("entries_at", np.int64), ("slot", np.int32), ("start", np.int32), ("end", np.int32)],
    align=True,
)
