"""What is kept for each block of a store during training, and how many bytes that takes."""

import numpy as np

from extboost.boosting.long_queries import LongQueries
from extboost.options.training import TreeOptions
from extboost.store.view import View

PLACES, GRADIENTS, ENTRIES, PAGES, MARGINS, LEAVES = PARTS = range(6)
LINE = 64

# The parts that each kind of rows has, in order of the disk traffic that a resident byte saves. Places are read and
# written in every pass that grows a tree; gradients, sparse entries by row and pages are read in each of those; leaves
# and margins are read and written once a round.
GROWN_ON = (PLACES, GRADIENTS, ENTRIES, PAGES)
TRAINED_ON = (*GROWN_ON, MARGINS)
SCORED = (PAGES, MARGINS)
DRAWN_FROM = (LEAVES, MARGINS, PAGES)
DRAWN_IN_PLACE = (*GROWN_ON, LEAVES, MARGINS)


def _whole_lines(size: np.ndarray | int) -> np.ndarray:
    return -(-np.asarray(size) // LINE) * LINE


def segment_room(depth: int, rows: int) -> int:
    """Rows of a segment list: its header, and a sampled and an unsampled segment for each node of a level."""
    return 1 + max(min(2 << depth, rows), 2)


class Shape:
    def __init__(self, store: View, outputs: int, options: TreeOptions, parts: tuple[int, ...]) -> None:
        self.store, self.outputs, self.parts = store, outputs, parts
        self.rows = np.diff(store.block_starts)
        self.long_queries = LongQueries(store)
        self.stride = int(_whole_lines(4 * self.rows.max())) // 4  # words from one word column to the next
        self.segments = segment_room(options.depth * (PLACES in parts), self.stride)
        self.node_type = np.dtype(np.uint16 if outputs << (options.depth + 1) <= 2**16 else np.uint32)
        page_room = _whole_lines(store.page_sizes)
        page_room[:, : store.layout.words] = 4 * self.stride
        self.page_starts = np.cumsum(page_room, axis=1) - page_room
        sparse = store.page_sizes[:, store.layout.words]
        sizes = {
            PLACES: outputs * (8 * self.segments + 2 * self.rows),
            GRADIENTS: outputs * 8 * self.rows,
            ENTRIES: np.where(sparse, sparse + 4 * self.rows, 0),
            PAGES: page_room.sum(axis=1),
            MARGINS: outputs * 8 * self.rows,
            LEAVES: outputs * self.node_type.itemsize * self.rows,
        }
        self.sizes = _whole_lines(np.column_stack([sizes[part] * (part in parts) for part in PARTS]))
        self.buffer_bytes = int(self.sizes.max(axis=0).sum())

    def resident_within(self, room: int) -> np.ndarray:
        """(blocks, parts) bool: the parts that stay in `room` bytes."""
        resident, parts = self.sizes == 0, list(self.parts)
        resident[:, parts] |= (np.cumsum(self.sizes.T[parts]) <= room).reshape(len(parts), -1).T
        return resident
