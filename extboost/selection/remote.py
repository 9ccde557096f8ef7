"""Picking rows on a cluster. Each worker keeps the picks of its own blocks, and the driver only their sizes."""

import functools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from extboost.binning.labels import LabelSummary
from extboost.cluster.desk import Desk
from extboost.ingestion.workspace import Workspace
from extboost.options.resources import Resources
from extboost.runtime.progress import stage
from extboost.selection.divisions import Division
from extboost.selection.exact import ExactColumns
from extboost.selection.rows import Chooser, Count
from extboost.store.remote import DealtStore
from extboost.store.view import Picks

_BY_BLOCK = ("blocks", "rows", "side_sizes", "checksums")


@dataclass(frozen=True)
class _RemotePicks(Picks):
    key: str  # of each worker's own


def _elsewhere(block: int, record: int) -> NoReturn:
    raise AssertionError("the records are on the workers")


class RemoteChooser(Chooser):
    def __init__(
        self,
        exact: ExactColumns,
        roles: Mapping[str, str],
        where: Sequence[str],
        division: Division | None,
        workspace: Workspace,
    ) -> None:
        super().__init__(exact, roles, where, division, workspace)
        store = exact.store
        assert isinstance(store, DealtStore)
        self._crew, self._key = store.crew, store.crew.new_key()
        self._own = store.blocks_by_worker(np.arange(len(store.block_shard)))
        choice = (self._key, store.key, dict(roles), where, division, Resources(scratch=workspace.scratch))
        self._crew.each(_begin, {address: (*choice, blocks.tolist()) for address, blocks in self._own.items()})

    def _each(self, function: Any, *arguments: Any) -> list[Any]:
        with stage("Choosing rows", self._exact.store.rows, "rows") as advance:
            return list(self._crew.each(function, dict.fromkeys(self._own, (self._key, *arguments)), advance).values())

    def count(self, parts: range) -> Count:
        total: Count = functools.reduce(operator.add, self._each(_count, parts))
        return total

    def picks(self, label: LabelSummary, sets: Sequence[range]) -> list[Picks]:
        keys, picks = [self._crew.new_key() for _ in sets], list[Picks]()
        for key, by_worker in zip(keys, zip(*self._each(_pick, keys, label, sets), strict=True), strict=True):
            some = [each for each in by_worker if len(each.blocks)]
            order = np.concatenate([each.blocks for each in some]).argsort()
            joined = {name: np.concatenate([getattr(each, name) for each in some])[order] for name in _BY_BLOCK}
            picks.append(_RemotePicks(**vars(some[0]) | joined, key=key))
        return picks


# What follows runs on the workers.


def _begin(
    desk: Desk,
    key: str,
    store_key: str,
    roles: Mapping[str, str],
    where: Sequence[str],
    division: Division | None,
    resources: Resources,
    blocks: list[int],
) -> None:
    store = desk.things[store_key]
    folders = [store.shards[store.block_shard[blocks[0]]]]
    workspace = desk.held.enter_context(Workspace(desk.fitted(resources), desk.budget, folders))
    desk.things[key] = Chooser(ExactColumns(store), roles, where, division, workspace, blocks)


def _count(desk: Desk, key: str, parts: range) -> Count:
    count: Count = desk.things[key].count(parts)
    return count


def _pick(desk: Desk, key: str, keys: Sequence[str], label: LabelSummary, sets: Sequence[range]) -> list[Picks]:
    picks = desk.things[key].picks(label, sets)
    desk.things |= zip(keys, picks, strict=True)
    return [replace(each, fetch=_elsewhere) for each in picks]
