"""Where a job runs, if not on this machine alone."""

from dataclasses import dataclass, field
from typing import Any

from extboost.errors import UsageError
from extboost.options.base import Options


@dataclass(frozen=True, kw_only=True)
class Cluster(Options):
    scheduler: str | None = None
    """The address of a Dask scheduler, such as tcp://10.0.0.1:8786, whose workers are to do the work."""
    client: Any = field(default=None, metadata={"is_flag": False})
    """A `distributed.Client`, whose workers are to do the work."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("scheduler", lambda address: isinstance(address, str), "an address, such as tcp://10.0.0.1:8786")
        if self.client is not None and not hasattr(self.client, "nthreads"):
            raise UsageError("client= takes a distributed.Client. For an address, use scheduler=.")
        if self.client is not None and self.scheduler:
            raise UsageError("client= and scheduler= both name the cluster. Give only one of them.")

    @property
    def on_cluster(self) -> bool:
        return self.client is not None or bool(self.scheduler)
