"""What a training's options choose from one store."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from extboost.errors import UsageError
from extboost.filters.syntax import parse
from extboost.ingestion.workspace import Workspace
from extboost.options.training import BoostOptions, CvOptions, TrainOptions
from extboost.selection.columns import chosen_features, chosen_roles
from extboost.selection.divisions import ByCondition, ByHash, ByPeriod, Division
from extboost.selection.exact import ExactColumns
from extboost.selection.rows import Chooser
from extboost.sources.batch import Kind
from extboost.store.remote import DealtStore
from extboost.store.store import Store
from extboost.store.view import View
lazy from extboost.selection.remote import RemoteChooser

_USUAL_FRACTION = 0.2
_VALID_WHERE = "--valid-where"


@dataclass(frozen=True)
class Selection:
    training: View
    held_out: View | None = None
    rows_left_out: int = 0  # by the filter, or for want of a label


def dividing_columns(options: BoostOptions) -> list[str]:
    """The columns that must be kept for these options to divide the rows."""
    if isinstance(options, TrainOptions) and options.valid_where:
        return parse(options.valid_where, _VALID_WHERE)[1]
    return [name for name in (options.split_by, isinstance(options, CvOptions) and options.forward) if name]


def select(store: Store, options: BoostOptions, workspace: Workspace) -> Selection:
    """For cross-validation, the one view has all the folds' rows, and the part that each is in."""
    exact = ExactColumns(store)
    roles = chosen_roles(exact, options)
    features, division = chosen_features(store, roles, options), _division(exact, options)
    if roles == store.roles and not (options.where or division):
        return Selection(View(store, features))
    chooser = _chooser_for(store)(exact, roles, options.conditions, division, workspace)
    if division and isinstance(options, CvOptions):
        sets = [range(division.count)]
    else:
        sets = [range(1), range(1, 2)] if division else [range(1)]
    training, *held_out = (View(store, features, picks) for picks in chooser.picks(chooser.label_of(sets[0]), sets))
    return Selection(training, held_out[0] if held_out else None, chooser.filtered + chooser.unlabelled)


def _chooser_for(store: Store) -> type[Chooser]:
    return RemoteChooser if isinstance(store, DealtStore) else Chooser


def _division(exact: ExactColumns, options: BoostOptions) -> Division | None:
    entity = options.split_by
    if entity and entity == exact.store.roles.get("group"):
        entity = None  # queries stay whole anyway
    exact.typed("--split-by", [entity] if entity else [])
    if isinstance(options, CvOptions):
        if not options.forward:
            return ByHash(np.arange(1, options.folds) / options.folds, entity, options.split_seed, "--folds")
        if exact.typed("--forward", [options.forward])[0].kind is Kind.CATEGORY:
            raise UsageError(f"--forward needs dates or numbers, but {options.forward!r} holds text.")
        return ByPeriod(options.forward, options.folds + 1)
    if not (isinstance(options, TrainOptions) and options.holds_out):
        return None
    if options.valid_where:
        return ByCondition(exact.condition([options.valid_where], _VALID_WHERE))
    return ByHash([1 - (options.valid_fraction or _USUAL_FRACTION)], entity, options.split_seed, "--valid-fraction")


def alike(other: Store, training: View, where: Sequence[str], workspace: Workspace) -> View:
    """The same choice from a store that was ingested with a reference to the training store."""
    if other.coding.digest != training.store.coding.digest or other.label.name != training.store.label.name:
        raise UsageError(
            f"Cannot validate on {other.name}, which has its own cuts. Ingest it again with "
            "--reference and the training store's folders, or give its files to --valid."
        )
    same_codes = not training.label.is_text or other.label.values == training.label.values
    if training.roles == other.roles and same_codes and not where:
        return View(other, training.features)
    chooser = _chooser_for(other)(ExactColumns(other), training.roles, where, None, workspace)
    chooser.label_of(range(1))
    return View(other, training.features, chooser.picks(training.label, [range(1)])[0])
