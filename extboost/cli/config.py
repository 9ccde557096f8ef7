"""`--config FILE`: the file's options become flags, and so are parsed and checked just as typed ones are."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from cyclopts import CycloptsError

from extboost.cli.flags import options_of
from extboost.errors import UsageError
from extboost.options.base import flag, naming_origins
from extboost.options.synonyms import ALIASES
lazy from extboost.options.config import read_config


@contextmanager
def configured(arguments: Sequence[str], commands: Iterable[Callable[..., Any]]) -> Iterator[list[str]]:
    """The arguments, with flags in place of --config. An error about one of those gains its file and key."""
    end = arguments.index("--") if "--" in arguments else len(arguments)  # only sources come after it
    path, typed = _without_config(arguments[:end])
    by_name = {command.__name__.replace("_", "-"): command for command in commands}
    if path is None or not typed or typed[0] not in by_name:
        yield list(arguments)
        return
    options = {name: options_of(command) for name, command in by_name.items()}
    overridden = set(_options_in(typed, options[typed[0]]))
    has_sources = end < len(arguments) or not all(word.startswith("--") for word in typed[1:2])
    values, keys = read_config(path, typed[0], options, overridden | ({"sources"} if has_sources else set()))
    values = {name: value for name, value in values.items() if name not in overridden}
    flags = [f"{flag(name)}={text}" for name, value in values.items() for text in _texts(value)]
    with naming_origins({name: f"{keys[name]!r} in {path}" for name in values}, (UsageError, CycloptsError)):
        yield [*typed, *flags, *arguments[end:]]


def _without_config(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    paths, others, rest = [], [], iter(arguments)
    for argument in rest:
        name, has_value, value = argument.partition("=")
        if name == "--config":
            paths.append(value if has_value else next(rest, ""))
        else:
            others.append(argument)
    if len(paths) > 1 or any(not path or path.startswith("--") for path in paths):
        raise UsageError("--config takes one file, such as --config extboost.toml.")
    return paths[0] if paths else None, others


def _options_in(arguments: Sequence[str], known: Sequence[str]) -> Iterator[str]:
    for argument in arguments:
        if argument.startswith("--"):
            name = argument[2:].partition("=")[0].replace("-", "_")
            yield name if name in known else ALIASES.get(name, name.removeprefix("no_"))


def _texts(value: Any) -> list[str]:
    """What would be typed after the flag."""
    if isinstance(value, Mapping):
        return [f"{name}={text}" for name, each in value.items() for text in _texts(each)]
    if isinstance(value, list):
        if any(isinstance(each, list) for each in value):
            return [json.dumps(value, default=str)]
        return [text for each in value for text in _texts(each)]
    return [] if value is None else [str(value).lower() if isinstance(value, bool) else str(value)]
