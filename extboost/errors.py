"""The errors that users see. Each message names the file, the place, the cause and a remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class ExtboostError(Exception):
    """A failure that the user can act on; the command line prints it without a traceback."""

    exit_status = 1


class UsageError(ExtboostError, ValueError):
    """An option is unknown, out of range or at odds with another."""

    exit_status = 2


class DataError(ExtboostError, ValueError):
    """An input or a model file cannot be read, or does not mean what the options say."""


class StoreError(ExtboostError):
    """A store is absent, incomplete, damaged or in use."""


class BudgetError(ExtboostError):
    """The work cannot fit the memory budget. The message gives a budget that would do."""


class ClusterError(ExtboostError):
    """A Dask cluster cannot be reached, has no workers, or lost one that the job cannot do without."""


def suggestion(mistyped: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known name, with a leading space; empty if none is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(mistyped.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def stripping_hint(label: str, classes: Iterable[object]) -> str:
    """A sentence with a leading space, if --strip-label would turn `label` into one of the classes."""
    for known in classes:
        if isinstance(known, str) and known in label:
            extra = "".join(sorted(set(label.replace(known, "", 1))))
            if extra and not any(map(str.isalnum, extra)) and label.strip(extra) == known:
                return f" To read it as {known!r}, add --strip-label {extra!r}."
    return ""
