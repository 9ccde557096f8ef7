"""The exact method for columns with too many distinct values for a histogram: each is kept sorted, in memory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from extboost.runtime.team import Team, even_parts
from extboost.trees import splits
from extboost.trees.forest import Forest
from extboost.trees.records import NODE, PLACED_ROW


@dataclass(frozen=True)
class SortedColumn:
    feature: int
    rows: np.ndarray  # uint32: the rows that have a value, by ascending value
    codes: np.ndarray  # uint32: their codes

    @classmethod
    def of(cls, feature: int, codes: np.ndarray, missing: int) -> SortedColumn:
        keys = codes.astype(np.uint64) << np.uint64(32) | np.arange(len(codes), dtype=np.uint64)
        keys.sort()
        keys = keys[: np.count_nonzero(codes != missing)]
        return cls(feature, keys.astype(np.uint32), (keys >> np.uint64(32)).astype(np.uint32))


def sweep_bytes(rows: int, columns: int, outputs: int) -> tuple[int, int]:
    """What the threads share, and what each needs."""
    return rows * (8 * columns + PLACED_ROW.itemsize * outputs + 16), rows * 36


class Sweeper:
    def __init__(self, columns: list[SortedColumn], place: Callable[[Forest], np.ndarray], team: Team) -> None:
        """`place` scans, and returns (outputs, rows) PLACED_ROW records."""
        self._columns, self._place, self._team = columns, place, team
        self._scratch: dict[int, tuple[np.ndarray, ...]] = {}

    def improve(
        self, forest: Forest, level: np.ndarray, allowed: np.ndarray, allowed_row: np.ndarray, rules: splits.Rules
    ) -> None:
        """Replace the recorded splits of a level's nodes where a sorted column has a better one."""
        placed, first = self._place(forest), int(level[0])
        nodes = forest.nodes[first : first + len(level)]
        # Each node gets a stretch of the scratch arrays for its prefixes; index 0 collects the rows of other nodes.
        counts = sum(np.bincount(np.maximum(rows["node"] - first + 1, 0), minlength=len(level) + 1) for rows in placed)
        parts = even_parts(len(self._columns), self._team.size)
        found = [nodes.copy() for _ in parts]
        for own in found:
            own["gain"] = np.nextafter(own["gain"], 0)  # so that a tie is seen, and goes to the lower feature

        def sweep(member: int, part: int) -> None:
            prefixes, last_codes = self._scratch_for(member, placed.shape[1] + len(level))
            running, gathered = np.empty((len(level), 4), np.int64), np.empty(1024, PLACED_ROW)
            reals = splits.Scratch.for_codes(0).reals
            for output, rows in enumerate(placed):
                room = np.where(nodes["output"] == output, counts[1:] + 1, 0)  # type: ignore[index]
                starts = np.cumsum(room) - room
                for column in self._columns[parts[part]]:
                    splits.sweep(
                        column.feature, column.rows, column.codes, rows, first, found[part], starts,
                        allowed[allowed_row, column.feature] & (room > 0), forest.bin_map.features, forest.units, rules,
                        prefixes, last_codes, running, gathered, reals,
                    )  # fmt: skip

        self._team.share(sweep, list(range(len(parts))))
        for own in found:
            tied = (own["gain"] == nodes["gain"]) & (own["feature"] < nodes["feature"])
            better = (own["gain"] > nodes["gain"]) | tied
            nodes.view(f"V{NODE.itemsize}")[better] = own.view(f"V{NODE.itemsize}")[better]

    def _scratch_for(self, member: int, length: int) -> tuple[np.ndarray, ...]:
        if member not in self._scratch or len(self._scratch[member][0]) < length:
            length += length // 16
            self._scratch[member] = np.empty((length, 2), np.int64), np.empty(length, np.uint32)
        return self._scratch[member]
