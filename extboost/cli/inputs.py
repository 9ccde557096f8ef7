"""The models and stores that several commands take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import extboost
from extboost.cli.flags import FILES
from extboost.cli.paths import source_of
from extboost.errors import UsageError
from extboost.runtime.budget import Budget
lazy from extboost.model.model import Model

_LOADING_BYTES = 2  # for each byte of a model file

ModelFile = Annotated[str, Parameter(group=FILES, help="A model file from `train`.")]
StoreFolders = Annotated[list[str] | None, Parameter(group=FILES, help="The folders of a store from `ingest`.")]


def loaded_model(model: str, given: dict[str, Any]) -> Model:
    if Path(model).is_file():
        Budget.of(given.get("memory")).require(int(_LOADING_BYTES * Path(model).stat().st_size), f"Loading {model}")
    return extboost.load(model)


def store_or_source(
    command: str, sources: Sequence[str], shards: list[str] | None, scheduler: str | None = None
) -> Any:
    if bool(sources) == bool(shards):
        raise UsageError(
            f"Name either the data (extboost {command} FILE... --label COLUMN) or a store (--shards FOLDER...)."
        )
    return extboost.open_store(shards, scheduler=scheduler) if shards else source_of(sources)
