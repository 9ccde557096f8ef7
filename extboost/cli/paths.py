"""What the paths on a command line mean, and whether they can be used."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from extboost.errors import UsageError


def source_of(paths: Sequence[str]) -> str | list[str]:
    if not paths:
        raise UsageError("No data was named. Put files, folders, globs or - (standard input) before the options.")
    return paths[0] if len(paths) == 1 else list(paths)


def validation_sets(paths: Sequence[str]) -> list[str] | dict[str, list[str]]:
    """The paths as one set, or as sets by name if any is written name=path. Those without a name form `valid`."""
    sets: dict[str, list[str]] = {}
    for path in paths:
        named = re.fullmatch(r"([\w-]+)=(.+)", path)
        if named and not any(Path().glob(Path(path).parts[0])):  # a folder such as year=2023/ is a path
            sets.setdefault(named[1], []).append(named[2])
        else:
            sets.setdefault("valid", []).append(path)
    return sets["valid"] if sets.keys() == {"valid"} else sets


def check_model_path(model: str, inputs: Iterable[str]) -> None:
    path = Path(model)
    if path.exists() and any(Path(each).exists() and path.samefile(each) for each in inputs):
        raise UsageError(f"--model {model} is also an input, and would be overwritten. Name another file.")
