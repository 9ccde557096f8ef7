"""`extboost.export`: a model in another format."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from extboost.errors import ExtboostError, UsageError
from extboost.interop import dump, xgboost_format
from extboost.interop.mapping import mapping_of
from extboost.model import file
from extboost.model.model import Model, given_model
from extboost.options.ingest import refuse_store_file
from extboost.options.scoring import STANDARD_OUTPUT
from extboost.runtime.files import published
from extboost.runtime.progress import log

_FORMATS = ("xgboost", "treelite", "text")
_OUR_MODEL = re.compile(rf'"format"\s*:\s*"{file.FORMAT}"'.encode())


def export(
    model: Model | str | Path | Any, path: str | Path, *, format: Literal["xgboost", "treelite", "text"] = "xgboost"
) -> dict[str, Any]:
    """Write a model, or that of a file or a fitted estimator, as XGBoost's JSON or as readable text.

    `treelite` is XGBoost's JSON without the names of categories, which Treelite refuses. Both get a second file,
    NAME.mapping.json, that says how to lay out the input. Text may go to `-`, standard output.

    Returns the `format`, the number of `trees`, and the paths of the `output` and the `mapping`.
    """
    source = Path(model) if isinstance(model, str | os.PathLike) else None
    return write_export(given_model(model), path, format, source=source)


def write_export(model: Model, path: str | Path, format: str, source: Path | None) -> dict[str, Any]:
    """`source` is the file that the model came from, if that is known."""
    if format not in _FORMATS:
        raise UsageError(f"--format must be one of {', '.join(_FORMATS)}, not {format!r}.")
    if format != "text" and Path(path).suffix != ".json":
        raise UsageError("XGBoost knows a model's format by its name. Give --output a file that ends in .json.")
    report = {"format": format, "trees": len(model.trees), "output": str(path)}
    if format == "text":
        if path == STANDARD_OUTPUT:
            sys.stdout.writelines(dump.pieces(model))
        else:
            _publish({Path(path): dump.pieces(model)}, source)
        return report
    xgboost_format.refuse_inexact(model)
    mapping, beside = mapping_of(model), Path(path).with_suffix(".mapping.json")
    pieces = xgboost_format.pieces(model, names_categories=format == "xgboost")
    _publish({Path(path): pieces, beside: [json.dumps(mapping, indent=1), "\n"]}, source)
    _warn_of_differences(mapping, beside)
    if format == "xgboost" and any(feature.vocabulary for feature in model.features):
        log.info("The model names its categories, which Treelite refuses. For that, use --format treelite.")
    return report | {"mapping": str(beside)}


def _publish(files: Mapping[Path, Iterable[str]], source: Path | None) -> None:
    """No file is replaced until all are written."""
    try:
        for path in files:
            _check_target(path, source)
        with ExitStack() as drafts:
            for path, pieces in files.items():
                draft = drafts.enter_context(published(path))
                draft.writelines(piece.encode() for piece in pieces)
                draft.flush()
    except OSError as error:
        raise ExtboostError(f"{' and '.join(map(str, files))} cannot be written: {error.strerror}.") from error


def _check_target(path: Path, source: Path | None) -> None:
    refuse_store_file(path)
    if not path.exists():
        return
    if not path.is_file():
        raise UsageError(f"{path} is not a regular file. Name another --output.")
    with path.open("rb") as existing:  # a loaded model does not know its file, so no model's is replaced
        if (source and path.samefile(source)) or _OUR_MODEL.search(existing.read(4096)):
            raise UsageError(f"{path} is an extboost model, and would be overwritten. Name another --output.")


def _warn_of_differences(mapping: Mapping[str, Any], beside: Path) -> None:
    """What would give other predictions without any complaint from XGBoost."""
    if mapping["zero_as_missing"]:
        log.warning("The model takes 0 as missing. Give XGBoost NaN for each 0 in a column of numbers.")
    terms = {"offset": "{!r}", "exposure": "log({!r})"}
    if margin := " + ".join(term.format(mapping[role]) for role, term in terms.items() if mapping[role]):
        log.warning("Give XGBoost %s as the base_margin of each row.", margin)
    if mapping["sparse_width"] is not None and mapping["dense_only"]:
        log.warning(
            "XGBoost takes an absent entry as missing, and the model tells missing from 0 in %r. Give it dense rows, "
            "or store the zeros of the columns that %s lists as dense_only.",
            mapping["dense_only"][0],
            beside,
        )
    if mapping["reading"].get("na_values"):
        log.warning("Give XGBoost NaN for %s.", ", ".join(map(repr, mapping["reading"]["na_values"])))
