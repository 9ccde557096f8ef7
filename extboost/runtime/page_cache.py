"""What the system's page cache can be asked and told about one file. All of it is advice, which it may ignore."""

import os
from contextlib import suppress
from typing import IO

CAN_ADVISE = hasattr(os, "posix_fadvise")
if CAN_ADVISE:
    import resource

_ADVICE_BYTES = 2**18  # Linux cuts a longer request short, at the disk's own limit


def request(file: IO[bytes], offset: int, size: int) -> None:
    """Have the disk start on these bytes, and return without waiting for them."""
    if CAN_ADVISE:
        with suppress(OSError):
            for start in range(0, size, _ADVICE_BYTES):
                os.posix_fadvise(
                    file.fileno(), offset + start, min(size - start, _ADVICE_BYTES), os.POSIX_FADV_WILLNEED
                )


def evict(file: IO[bytes], offset: int = 0, size: int = 0) -> None:
    """Drop these bytes, by default all, from the cache. Those not yet on the disk stay, and start to be written."""
    if CAN_ADVISE:
        with suppress(OSError):
            os.posix_fadvise(file.fileno(), offset, size, os.POSIX_FADV_DONTNEED)


def bytes_from_disks() -> int:
    """What this process has read that the cache did not hold. Always 0 where nothing can be evicted."""
    if not CAN_ADVISE:
        return 0
    return 512 * resource.getrusage(resource.RUSAGE_SELF).ru_inblock
