"""What passes between the driver and the workers' desks."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from extboost.errors import ClusterError

FAN_IN = 4  # answers that any one process adds up
POLL_SECONDS = 0.25
# Fields that stay with the driver: a connection, its callbacks, and what may hold rows.
_DRIVERS_OWN = {"client": None, "scheduler": None, "callbacks": (), "init_model": None, "reference": ()}


class WorkerLost(ClusterError):
    def __init__(self, address: str) -> None:
        super().__init__(address)

    def __str__(self) -> str:
        return f"The worker {self.args[0]} was lost, or cannot be reached. Check its log, and run the job again."


@dataclass(frozen=True)
class Request:
    function: Callable[..., Any]  # takes the desk first
    arguments: tuple[Any, ...]
    merge: Callable[[Any, Any], Any] | None = None  # of two values, where workers answer together


@dataclass
class Answer:
    value: Any = None
    error: BaseException | None = None
    warnings: list[str] = field(default_factory=list)

    def unwrapped(self) -> Any:
        if self.error:
            raise self.error
        return self.value


def branches(addresses: Sequence[str]) -> list[tuple[str, tuple[str, ...]]]:
    """Up to FAN_IN workers to call, each with those that it is to call in turn."""
    groups = (addresses[first::FAN_IN] for first in range(min(len(addresses), FAN_IN)))
    return [(head, tuple(rest)) for head, *rest in groups]


def portable[Options](options: Options) -> Options:
    """The options, fit to be sent to a worker."""
    own: Any = options
    changes: dict[str, Any] = {name: value for name, value in _DRIVERS_OWN.items() if hasattr(own, name)}
    if getattr(own, "valid", None) is not None:
        changes["valid"] = "with the driver"  # other options are checked against its presence
    return dataclasses.replace(own, **changes)
