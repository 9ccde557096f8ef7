"""What the paths on a command line mean, and whether they can be used."""

import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from extboost.errors import ExtboostError, UsageError
from extboost.options.ingest import refuse_store_file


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
    """Refuse now, not after hours of work, a file that could not be written or that would replace an input."""
    path = Path(model)
    refuse_store_file(path)
    if model == "-" or (path.exists() and not path.is_file()):
        raise UsageError(f"--model {model} is not a regular file. Name one, such as model.json.")
    if path.exists() and any(Path(each).exists() and path.samefile(each) for each in inputs):
        raise UsageError(f"--model {model} is also an input, and would be overwritten. Name another file.")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise ExtboostError(f"--model {model} cannot be written in {path.parent}: {error.strerror}.") from error
