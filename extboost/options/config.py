"""Options from a TOML file. A key at the top is for every command that has the option; one in a table, for that one."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from extboost.errors import UsageError, suggestion
from extboost.options.ingest import SETTLED_AT_INGEST
from extboost.options.synonyms import accepted_names, nearest_name, translated


def read_config(
    path: str, command: str, options: Mapping[str, Collection[str]], typed: Collection[str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The values for `command` by option, and the key of each.

    `options` has the names that each command takes, and `typed` those on the command line. "sources" stands for files.
    """
    document = _document(path)
    tables = {name: document.pop(name) for name in options if isinstance(document.get(name), dict)}
    everything = {name for names in options.values() for name in names}
    for key, value in document.items():
        if isinstance(value, dict) and _name(key) not in everything:
            hint = suggestion(key, [*options, *everything]) or f" The commands are {', '.join(options)}."
            raise UsageError(f"{path}: [{key}] is not a command.{hint}")
    # All of it is checked, so that a slip shows at the first command and not hours later.
    _check_keys(document, everything, f"{path}: no command has an option")
    for name, table in tables.items():
        _check_keys(table, options[name], f"{path}: [{name}] has no option")

    values: dict[str, Any] = {}
    keys: dict[str, str] = {}
    accepted = accepted_names(options[command])
    for prefix, table in (("", document), (f"{command}.", tables.get(command, {}))):
        written = {_name(key): key for key in table if _name(key) in accepted}
        try:
            own, spelled = translated({name: table[key] for name, key in written.items()}, options[command])
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None
        values |= own
        keys |= {ours: prefix + written[name] for ours, name in spelled.items()}
    shared = {name for name, key in keys.items() if "." not in key}
    unfit = shared & _unfit(command, {*typed, *values}, {*typed, *values.keys() - shared})
    return {name: value for name, value in values.items() if name not in unfit}, keys


def _unfit(command: str, given: Collection[str], meant: Collection[str]) -> set[str]:
    """The keys at the top that were written for other commands. The options `meant` are this command's own."""
    if command in ("predict", "evaluate"):
        return {"rounds"}  # there it would cut the model short
    if command == "info":
        return {"model" if "shards" in meant else "shards"} if "model" in given and "shards" in given else set()
    if command not in ("train", "cv"):
        return set()
    unfit = {"model"} if command == "cv" and "refit" not in given else set()
    return unfit | ({"shards"} if "sources" in given else set(SETTLED_AT_INGEST))


def _name(key: str) -> str:
    return key.replace("-", "_")


def _document(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"--config {path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise UsageError(f'{path} is not TOML: {error}. Write a line for each option, as in label = "y".') from error


def _check_keys(table: Mapping[str, Any], known: Collection[str], complaint: str) -> None:
    accepted = accepted_names(known)
    for key in table:
        if _name(key) not in accepted:
            raise UsageError(f"{complaint} {key!r}.{nearest_name(_name(key), known)}")
        if key != _name(key) and _name(key) in table:
            raise UsageError(f"{complaint} {key!r} apart from {_name(key)!r}. Give only one of them.")
