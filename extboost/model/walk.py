"""The prediction kernel: a tile of rows walks through one tree at a time, eight rows abreast, without a branch.

Values become uint32 *keys* in the order of the floats, with 0 for missing. A row goes right if `key - bias >= bound`.
A bias of 1 wraps a missing value round to the greatest key, which sends it right. The nodes of all trees are in:

    tests  (nodes,) uint64: bias << 32 | feature * ABREAST. A category split's bias is where its bit set starts, >= 2
    jumps  (nodes,) uint64: (left + 1 << 32) - bound. Adding a key carries into the upper half, which is the child

A leaf's jump is its own number << 32, so rows that arrive early stay there; a category split's is left << 32.
"""

import numpy as np

from extboost.runtime.jit import helper, kernel

# A step is a chain of dependent loads. Eight chains, each in a register, keep the processor busy.
ABREAST = 8
_SIGN = 0x80000000
_INFINITY = 0x7F800000

Array = np.ndarray
u32 = np.uint32
u64 = np.uint64


def keys_of(values: Array) -> Array:
    """The keys of float32 values, as `_key` gives them from their bits."""
    bits = values.view(u32)
    return np.where(np.isnan(values), u32(0), np.where(bits > _SIGN, -bits, bits | u32(_SIGN)))


@helper
def _key(bits: u32) -> u32:
    size = u32(bits & u32(_SIGN - 1))
    key = u32(u32(_SIGN) - size) if bits >= u32(_SIGN) else u32(u32(_SIGN) + size)
    return key if size <= u32(_INFINITY) else u32(0)


@helper
def _child(tests: Array, jumps: Array, sets: Array | None, keys: Array, lane: u64, node: u64) -> u64:
    test = tests[node]
    key, bias = keys[u64(u32(test)) + lane], u32(test >> u64(32))
    child = (jumps[node] + u64(u32(key - bias))) >> u64(32)
    if sets is not None:  # a numeric split looks at one of the first two words, which are empty
        code = u64(key) & u64(_SIGN - 1) & u64((1 - np.int64(bias)) >> 63)
        child += u64(sets[u64(bias) + (code >> u64(5))]) >> (code & u64(31)) & u64(1)
    return child


@helper
def _children(tests: Array, jumps: Array, sets: Array | None, keys: Array, nodes: tuple[u64, ...]) -> tuple[u64, ...]:
    return (
        _child(tests, jumps, sets, keys, u64(0), nodes[0]),
        _child(tests, jumps, sets, keys, u64(1), nodes[1]),
        _child(tests, jumps, sets, keys, u64(2), nodes[2]),
        _child(tests, jumps, sets, keys, u64(3), nodes[3]),
        _child(tests, jumps, sets, keys, u64(4), nodes[4]),
        _child(tests, jumps, sets, keys, u64(5), nodes[5]),
        _child(tests, jumps, sets, keys, u64(6), nodes[6]),
        _child(tests, jumps, sets, keys, u64(7), nodes[7]),
    )


@kernel
def add_trees(
    tests: Array, jumps: Array, sets: Array | None, values: Array, heads: Array, tiles: Array, step: int, sums: Array
) -> None:
    """Add each tree's leaf value, in order, to `sums` (outputs, groups * ABREAST). No index is checked.

    sets   uint32 bit sets, or None if no tree has a category split
    heads  (trees, 2) root and depth
    tiles  (groups, features * ABREAST) keys, of which `step` groups pass through all trees before the next
    """
    for top in range(0, len(tiles), step):
        for tree in range(len(heads)):
            output = u64(tree % len(sums))
            for group in range(top, min(top + step, len(tiles))):
                keys, row = tiles[u64(group)], u64(group * ABREAST)
                root = u64(heads[tree, 0])
                # The first step stands apart so that its rows share one load of the root, which saves a tenth.
                nodes = _children(tests, jumps, sets, keys, (root, root, root, root, root, root, root, root))
                for _ in range(1, heads[tree, 1]):
                    nodes = _children(tests, jumps, sets, keys, nodes)
                for lane in range(ABREAST):
                    sums[output, row + u64(lane)] += values[nodes[lane]]


@kernel
def put_dense(cells: Array, first: int, row_step: int, rows: int, places: Array, tiles: Array) -> None:
    """Set keys from flat float32 bits. `places` is (n, 2): a feature, ascending, and its offset in a row."""
    is_whole = (len(places) + 1) * ABREAST == tiles.shape[1]  # then the bits become keys in one vectorised loop
    runs, run_length = (1, len(places) * ABREAST) if is_whole else (len(places), ABREAST)
    for group in range((rows + ABREAST - 1) // ABREAST):
        top, last = first + group * ABREAST * row_step, min(ABREAST, rows - group * ABREAST) - 1
        for place in range(len(places)):
            column, cell = u64(places[place, 0] * ABREAST), top + places[place, 1]
            for lane in range(ABREAST):  # a constant count, to be unrolled; spare lanes repeat the last row
                tiles[group, column + u64(lane)] = cells[u64(cell + min(lane, last) * row_step)]
        for place in range(runs):
            column = u64(places[place, 0] * ABREAST)
            for index in range(u64(run_length)):
                tiles[group, column + index] = _key(tiles[group, column + index])


@kernel
def put_sparse(starts: Array, features: Array, cells: Array, absent: Array, undo: bool, tiles: Array) -> None:
    """Set the keys of the rows' entries from float32 bits or, with `undo`, back to the `absent` key of the feature."""
    for row in range(len(starts) - 1):
        group, lane = u64(row // ABREAST), u64(row % ABREAST)
        for entry in range(u64(starts[row]), u64(starts[row + 1])):
            feature = u64(features[entry])
            tiles[group, feature * u64(ABREAST) + lane] = absent[feature] if undo else _key(cells[entry])
