"""The memory budget: how many bytes a stage may still spend on its own buffers."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

lazy import psutil

from extboost.errors import BudgetError
from extboost.options.resources import LEAST_MEMORY, MIB, parse_size

# Imports and the compiler, which may be loaded after a stage has sized its buffers.
_RUNTIME = 270 * MIB
# What compiling the training kernels adds to a process that has imported everything.
_COMPILING = 112 * MIB
# Thread stacks, allocator slack and small Python objects.
_SLACK = 32 * MIB
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


def _available_bytes() -> int:
    limits = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
    return min([int(psutil.virtual_memory().available), *(int(limit) for limit in limits if limit.isdigit())])


@dataclass(frozen=True)
class Budget:
    """A limit on the process's resident memory, less what a calling program held before the call."""

    limit: int
    held_by_caller: int
    covers_the_process: ClassVar[bool] = False  # as on the command line, where there is no caller

    @classmethod
    def of(cls, memory: str | int | None) -> Budget:
        limit = max(_available_bytes() // 2, LEAST_MEMORY) if memory is None else parse_size(memory)
        return cls(limit, 0 if cls.covers_the_process else max(resident_bytes() - _RUNTIME, 0))

    def free(self) -> int:
        """Bytes that may be allocated on top of what is resident now."""
        return self.limit - max(resident_bytes() - self.held_by_caller, _RUNTIME) - _SLACK

    def for_compiling(self) -> int:
        """How much of `free` to leave alone if kernels may yet be compiled: data has taken the room that was theirs."""
        return min(max(resident_bytes() + _COMPILING - _RUNTIME, 0), _COMPILING) * self.covers_the_process

    def spare(self) -> int:
        """Bytes that may still be allocated once all libraries and buffers are in memory."""
        return self.limit - (resident_bytes() - self.held_by_caller) - _SLACK // 2

    def require(self, needed: int, purpose: str) -> None:
        """Refuse `purpose` unless `needed` more bytes fit, naming a budget that would do."""
        shortfall = needed - self.free()
        if shortfall > 0:
            enough = math.ceil((self.limit + shortfall + _SLACK) / (64 * MIB)) * 64
            raise BudgetError(f"{purpose} does not fit in {self.limit // MIB}M of memory. Use --memory {enough}M.")
