"""Where a training's stores are opened and made: on this machine, or on the workers of a cluster."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from extboost.ingestion.scratch import scratch_store
from extboost.ingestion.workspace import Workspace
from extboost.options.cluster import Cluster
from extboost.options.ingest import StoreOptions
from extboost.options.training import BoostOptions
from extboost.runtime.budget import Budget
from extboost.store.contents import Reference
from extboost.store.remote import dealt
from extboost.store.store import Store
lazy from extboost.cluster.crew import crew_of
lazy from extboost.ingestion.remote.scratch import cluster_scratch_store


class Site:
    """What it opens lasts until `held` is closed."""

    def __init__(self, options: BoostOptions, budget: Budget, held: ExitStack) -> None:
        self._options, self._budget, self._held = options, budget, held
        self.cluster = options if isinstance(options, Cluster) else Cluster()
        self._crew = (
            held.enter_context(crew_of(self.cluster, options, goes_on=True)) if self.cluster.on_cluster else None
        )

    def opened(self, store: Store) -> Store:
        rate = self._options.max_read_rate
        return dealt(store, self._crew, self.cluster, rate) if self._crew else store.limited(rate).held_open(self._held)

    def ingested(
        self,
        data: Any,
        options: StoreOptions,
        reference: Reference | None = None,
        folders: Sequence[Path] = (),
        keep: Sequence[str] = (),
    ) -> Store:
        if self._crew:
            return cluster_scratch_store(self._crew, data, options, reference, keep)
        return self.opened(
            self._held.enter_context(scratch_store(data, options, self._budget, reference, folders, keep))
        )

    def workspace(self, store: Store) -> Workspace:
        return self._held.enter_context(Workspace(self._options, self._budget, store.shards))
