"""The model file: strict JSON, described in docs/model-format.md. Reading checks all that the kernels trust."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from extboost.binning.bins import Vocabulary
from extboost.errors import DataError, ExtboostError, UsageError
from extboost.losses.classification import Logistic, Softmax
from extboost.losses.custom import Custom
from extboost.losses.task import OBJECTIVES, Task
from extboost.model.checks import NOT_A_CATEGORY, check_tree
from extboost.model.checksum import checksum_of
from extboost.model.feature import Feature, Seen
from extboost.model.tree import NODE_ARRAYS, Tree
from extboost.options.ingest import refuse_store_file
from extboost.options.losses import LossOptions
from extboost.options.reading import Reading
from extboost.runtime.files import published
from extboost.runtime.sealed import MALFORMED, require
from extboost.sources.batch import Kind
from extboost.sources.part import MOST_COLUMNS
lazy from extboost.model.model import Model

FORMAT = "extboost-model"
VERSION = 1


def json_ready(value: Any) -> Any:
    """`value` in JSON's types, with "inf", "-inf" and "nan" for the numbers that it lacks."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else json_ready(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _encode(value: Any) -> bytes:
    return json.dumps(value, default=json_ready, allow_nan=False, separators=(",", ":")).encode()


@contextmanager
def reserved(path: Path) -> Iterator[Callable[[Model], None]]:
    """Claim `path` now, so that it is not found unwritable after hours of work. The result writes the model."""
    refuse_store_file(path)
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise UsageError(f"--model {path} is not a regular file. Name one, such as model.json.")
    with ExitStack() as claim:

        def finish(model: Model) -> None:
            with _writing(path), claim:
                _write(model, output)

        with _writing(path):
            output = claim.enter_context(published(path))
        yield finish


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ExtboostError(f"The model cannot be written to {path}: {error.strerror}.") from error


def _write(model: Model, output: BinaryIO) -> None:
    head = json_ready(_head(model))
    # A tree at a time, since as Python lists they take ten times their size.
    output.write(_encode(head | {"checksum": checksum_of(head, model.trees)}).removesuffix(b"}") + b',"trees":[')
    for index, tree in enumerate(model.trees):
        output.write((b",\n" if index else b"\n") + _encode(_tree_entry(tree)))
    output.write(b"\n]}\n")


def _head(model: Model) -> dict[str, Any]:
    objective = model.task.objective
    return {
        "format": FORMAT,
        "version": VERSION,
        "objective": objective.name,
        "objective_options": {name: getattr(objective.options, name) for name in objective.own_options},
        "label": model.task.label_name,
        "classes": model.task.classes,
        "intercept": model.intercept,
        "roles": dict(sorted(model.roles.items())),
        "input_names": model.input_names,
        "sparse_width": model.sparse_width,
        **({"width": model.width} if model.width else {}),
        **({"reading": model.reading} if model.reading else {}),
        "zero_as_missing": model.zero_as_missing,
        "parameters": dict(sorted(model.parameters.items())),
        "history": model.history,
        "best_round": model.best_round,
        "best_score": model.best_score,
        "rounds": model.rounds,
        "features": [_feature_entry(feature) for feature in model.features],
    }


def _feature_entry(feature: Feature) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": feature.name, "kind": feature.kind.value}
    if feature.keeps_64_bits:
        entry["keeps_64_bits"] = True
    if feature.vocabulary:
        entry |= {"categories": feature.vocabulary.values, "has_rare": feature.vocabulary.has_rare}
    if feature.sparse_column is not None:
        entry["sparse_column"] = feature.sparse_column
    if feature.seen:
        entry["seen"] = {name: float(value) for name, value in vars(feature.seen).items() if value is not None}
    return entry


def _tree_entry(tree: Tree) -> dict[str, Any]:
    entry: dict[str, Any] = {name: getattr(tree, name) for name in NODE_ARRAYS}
    entry["missing_left"] = tree.missing_left.astype(np.int8)
    entry["right_categories"] = {str(node): sorted(codes) for node, codes in sorted(tree.right_categories.items())}
    return entry


def read(path: Path) -> dict[str, Any]:
    """The fields of a Model."""
    try:
        with path.open("rb") as file:
            if file.read(4096).lstrip()[:1] != b"{":  # spares reading a large data file given by mistake
                raise DataError(f"{path} is not an extboost model. Give the file that `extboost train` wrote.")
        document = _current(json.loads(path.read_text("utf-8"), object_hook=_with_arrays), path)
        fields, stated = _model_fields(document), document.pop("checksum", None)
        del document["trees"]
        require(
            stated in (None, checksum_of(document, fields["trees"])),
            "its checksum does not match (if it was edited on purpose, remove the key 'checksum')",
        )
        return fields
    except OSError as error:
        raise DataError(f"Cannot read the model {path}: {error.strerror}.") from error
    except DataError:
        raise
    except MALFORMED as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DataError(f"The model {path} is damaged: {cause}. Restore it from a copy, or train again.") from error


def _with_arrays(entry: dict[str, Any]) -> dict[str, Any]:
    """Shrink each tree's lists to arrays as soon as it is parsed."""
    if "right_categories" not in entry:
        return entry
    return {key: np.array(value) if isinstance(value, list) else value for key, value in entry.items()}


def _current(document: dict[str, Any], path: Path) -> dict[str, Any]:
    if document.get("format") != FORMAT:
        raise DataError(f"{path} is not an extboost model. Give the file that `extboost train` wrote.")
    if _typed(document, "version", int) > VERSION:
        raise DataError(
            f"{path} has model format {document['version']}, but this extboost reads up to {VERSION}. Upgrade extboost."
        )
    return document


def _typed(entry: Mapping[str, Any], key: str, kind: Any) -> Any:
    require(isinstance(entry[key], kind), f"{key!r} has the wrong type")
    return entry[key]


def _texts(values: Any, what: str) -> tuple[str, ...]:
    require(isinstance(values, list) and all(isinstance(value, str) for value in values), f"{what} are not text")
    require(len(set(values)) == len(values), f"{what} repeat")
    return tuple(values)


def _model_fields(document: dict[str, Any]) -> dict[str, Any]:
    task = _task(document)
    features = tuple(map(_feature, document["features"]))
    _texts([feature.name for feature in features], "the names of the features")
    columns = [feature.sparse_column for feature in features if feature.sparse_column is not None]
    require(len(set(columns)) == len(columns), "sparse columns repeat")
    intercept = np.array(document["intercept"], np.float64)
    outputs = task.objective.outputs
    require(intercept.shape == (outputs,) and np.isfinite(intercept).all(), "the intercept does not fit the objective")
    require(len(document["trees"]) == _typed(document, "rounds", int) * outputs, "the trees do not match the rounds")
    require(all(isinstance(name, str) for name in document["roles"].values()), "a role is not a column name")
    codes = np.array([feature.codes if feature.vocabulary else NOT_A_CATEGORY for feature in features], np.int64)
    return {
        "task": task,
        "intercept": intercept,
        "features": features,
        "trees": [_tree(entry, codes, f"tree {index}") for index, entry in enumerate(document["trees"])],
        "input_names": _texts(document["input_names"], "the input names"),
        "sparse_width": _typed(document, "sparse_width", int | None),
        "width": _width(document),
        "reading": Reading(**document.get("reading", {})).meanings(),
        "roles": document["roles"],
        "zero_as_missing": _typed(document, "zero_as_missing", bool),
        "parameters": _typed(document, "parameters", dict),
        "history": {
            name: {metric: list(map(float, scores)) for metric, scores in curves.items()}
            for name, curves in document["history"].items()
        },
        "best_round": _typed(document, "best_round", int | None),
        "best_score": None if document["best_score"] is None else float(document["best_score"]),
    }


def _width(document: dict[str, Any]) -> int | None:
    width = document.get("width")
    require(width is None or (type(width) is int and 0 < width <= MOST_COLUMNS), "'width' is out of range")
    return width


def _task(document: dict[str, Any]) -> Task:
    kind = Custom if document["objective"] == Custom.name else OBJECTIVES.get(document["objective"])
    if kind is None:
        raise ValueError(f"the objective {document['objective']!r} is unknown")
    classes = tuple(_typed(document, "classes", list | None) or ())
    types = {float if type(label) is int else type(label) for label in classes}
    require(len(types) <= 1 and types <= {str, bool, float}, "the classes are not all text or all numbers")
    require(len(set(classes)) == len(classes), "classes repeat")
    fits = len(classes) >= 2 if kind is Softmax else len(classes) in (0, 2 if kind is Logistic else 0)
    require(fits, "the classes do not fit the objective")
    objective = kind(LossOptions(**document["objective_options"]), len(classes) if kind is Softmax else 1)
    return Task(objective, classes or None, _typed(document, "label", str), has_queries="group" in document["roles"])


def _feature(entry: dict[str, Any]) -> Feature:
    entry = {"keeps_64_bits": False, "sparse_column": None, **entry}
    name, kind, column = entry["name"], Kind(entry["kind"]), _typed(entry, "sparse_column", int | None)
    require(kind is not Kind.VERBATIM, f"feature {name!r} has an unknown kind")
    require(column is None or (kind is Kind.NUMBER and 0 <= column < 2**31), f"feature {name!r} has a bad column")
    vocabulary = None
    if kind is Kind.CATEGORY:
        vocabulary = Vocabulary(_texts(entry["categories"], "categories"), _typed(entry, "has_rare", bool))
    return Feature(name, kind, _typed(entry, "keeps_64_bits", bool), vocabulary, column, _seen(entry))


def _seen(feature: dict[str, Any]) -> Seen | None:
    if "seen" not in feature:
        return None
    entry, fault = _typed(feature, "seen", dict), f"feature {feature['name']!r} has a bad 'seen'"
    require(all(type(value) in (int, float) and math.isfinite(value) for value in entry.values()), fault)
    seen = Seen(entry["missing_share"], entry["rare_share"], entry.get("low"), entry.get("high"))
    require(0 <= seen.missing_share <= 1 and 0 <= seen.rare_share <= 1, fault)
    require((seen.low is None) == (seen.high is None) and (seen.low or 0) <= (seen.high or 0), fault)
    return seen


def _tree(entry: dict[str, Any], category_codes: np.ndarray, where: str) -> Tree:
    arrays: dict[str, np.ndarray] = {name: np.asarray(entry[name], dtype) for name, dtype in NODE_ARRAYS.items()}
    for name in ("feature", "left", "missing_left"):
        require((arrays[name] == entry[name]).all(), f"{where} has a bad number in {name!r}")
    sets = {int(node): tuple(codes) for node, codes in entry["right_categories"].items()}
    entry.clear()  # so that a large model is never held twice
    tree = Tree(right_categories=sets, **arrays)
    check_tree(tree, category_codes, where)
    return tree
