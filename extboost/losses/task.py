"""Choosing the objective and the classes from the label."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from extboost.binning.labels import MOST_CLASSES, LabelSummary
from extboost.errors import DataError, UsageError, suggestion
from extboost.losses.classification import Logistic, LogisticRegression, Softmax
from extboost.losses.custom import Custom
from extboost.losses.doubts import warn_of_class_numbers, warn_of_text_classes
from extboost.losses.objective import Objective
from extboost.losses.ranking import Map, Ndcg, Pairwise
from extboost.losses.regression import Gamma, Poisson, SquaredError, Tweedie
from extboost.losses.robust import AbsoluteError, PseudoHuber, Quantile
from extboost.options.base import flag
from extboost.options.losses import LossOptions
from extboost.runtime.jit import kernel
from extboost.runtime.progress import log

Label = str | bool | int | float

OBJECTIVES: dict[str, type[Objective]] = {
    kind.name: kind
    for kind in (
        *(SquaredError, AbsoluteError, Quantile, PseudoHuber, Poisson, Gamma, Tweedie),
        *(Logistic, LogisticRegression, Softmax, Ndcg, Pairwise, Map),
    )
}
_ALIASES = {"multi:softmax": Softmax.name, "reg:linear": SquaredError.name}
_AFFIRMATIVE = {"true", "yes"}


@kernel
def _number_pair(stored: np.ndarray, negative: float, positive: float, numbers: np.ndarray) -> int:
    """Fill `numbers` with 0, 1, or -1 for a label that is neither, and count those."""
    unknown = 0
    for row in range(len(stored)):
        label = stored[row]
        number = 1.0 if label == positive else (0.0 if label == negative else -1.0)
        numbers[row] = number
        unknown += number < 0.0
    return unknown


@dataclass(frozen=True, eq=False)
class Task:
    objective: Objective
    classes: tuple[Label, ...] | None  # as the user spelled them, by class number; for two, the negative first
    label_name: str
    stored_texts: tuple[str, ...] = ()  # in training, a text label is stored as its position here
    has_queries: bool = False

    def encode(self, stored: np.ndarray) -> np.ndarray:
        """`Targets.label` from a block's stored float64 labels."""
        if self.classes is None:
            return stored
        numbers, any_unknown = self._numbered(stored)
        if any_unknown:
            unknown = float(stored[numbers.argmin()])
            raise DataError(self.unknown_class("a class" if self.stored_texts else repr(_spell_number(unknown))))
        return numbers

    def class_numbers(self, stored: np.ndarray) -> np.ndarray:
        """The float64 class number of each stored label, or -1 for one that is no class."""
        return self._numbered(stored)[0]

    def _numbered(self, stored: np.ndarray) -> tuple[np.ndarray, bool]:
        values = self._stored_values
        if len(values) == 2:
            stored, numbers = stored.view(), np.empty(len(stored))
            stored.flags.writeable = False  # so that the kernel is compiled once
            return numbers, _number_pair(stored, values[0], values[1], numbers) > 0
        ascending, numbers, consecutive = self._lookup
        with np.errstate(invalid="ignore"):  # what NaN is cast to makes no difference
            found = (stored - ascending[0]).astype(np.intp) if consecutive else np.searchsorted(ascending, stored)
        known = ascending.take(found, mode="clip") == stored
        return np.where(known, numbers.take(found, mode="clip"), -1.0), not known.all()

    def unknown_class(self, spelled: str) -> str:
        return (
            f"The label {self.label_name!r} holds {spelled}, which training never saw. "
            f"The classes are {_listing(self.classes or ())}. Correct the label, or train with that class."
        )

    @cached_property
    def _stored_values(self) -> np.ndarray:
        """How each class is stored."""
        position: dict[Label, int] = {text: index for index, text in enumerate(self.stored_texts)}
        return np.array([position.get(label, label) for label in self.classes or ()], np.float64)

    @cached_property
    def _lookup(self) -> tuple[np.ndarray, np.ndarray, bool]:
        order = np.argsort(self._stored_values)
        ascending = self._stored_values[order]
        consecutive = bool((ascending == np.floor(ascending[0]) + np.arange(len(order))).all())
        return ascending, order.astype(np.float64), consecutive


def choose_task(label: LabelSummary, roles: Mapping[str, str], options: LossOptions) -> Task:
    """Settle the objective and the classes, and refuse labels that do not suit them."""
    kind, reason = _choose_objective(label, roles, options)
    _refuse_unused_options(kind, options)
    classes = _choose_classes(kind, label, options)
    own = LossOptions(**{field.name: getattr(options, field.name) for field in fields(LossOptions)})  # and no data
    objective = kind(own, len(classes) if classes and kind is Softmax else 1)
    if classes is None:
        _check_numbers(label, objective)
    if kind is Softmax and roles.keys() & {"offset", "exposure"}:
        raise UsageError("An offset or exposure moves all classes alike, so multi:softprob has no use for it.")
    if issubclass(kind, Pairwise) and "group" not in roles:
        raise UsageError(f"{kind.name} needs the query of each row. Name its column with --group.")
    log.info("Objective: %s%s", kind.name, reason)
    if classes and kind is Logistic:
        log.info("Positive class: %r (the other is %r)", classes[1], classes[0])
    if label.is_text:
        warn_of_text_classes(label)
    elif kind is SquaredError and options.objective is None:
        warn_of_class_numbers(label)
    texts = tuple(map(str, label.values)) if label.is_text else ()
    return Task(objective, classes, label.name, texts, "group" in roles)


def _choose_objective(
    label: LabelSummary, roles: Mapping[str, str], options: LossOptions
) -> tuple[type[Objective], str]:
    if callable(options.objective):
        return Custom, ""
    if options.objective is not None:
        name = _ALIASES.get(options.objective, options.objective)
        if name not in OBJECTIVES:
            hint = suggestion(name, OBJECTIVES) or f" Choose from {', '.join(OBJECTIVES)}."
            raise UsageError(f"There is no objective {name!r}.{hint}")
        return OBJECTIVES[name], ""
    if "exposure" in roles:
        return Poisson, ", as there is an exposure"
    if "group" in roles:
        return Ndcg, ", as there is a group"
    if len(label.values) == 2:
        return Logistic, ", as the label has two values"
    if label.is_text:
        return Softmax, f", as the label is text with {len(label.values):,} values"
    return SquaredError, ", as the label is a number"


def _refuse_unused_options(kind: type[Objective], options: LossOptions) -> None:
    defaults = LossOptions()
    for owner in OBJECTIVES.values():
        for name in owner.own_options:
            if name not in (*kind.own_options, "max_delta_step") and getattr(options, name) != getattr(defaults, name):
                raise UsageError(f"{flag(name)} has no effect on {kind.name}. Use --objective {owner.name}.")
    if options.num_class not in (None, 1) and kind not in (Softmax, Custom):
        raise UsageError(f"--num-class has no effect on {kind.name}. Use --objective {Softmax.name}.")


def _choose_classes(kind: type[Objective], label: LabelSummary, options: LossOptions) -> tuple[Label, ...] | None:
    is_pair = kind is Logistic and len(label.values) == 2
    if options.positive_label is not None and not is_pair:
        raise UsageError(f"--positive-label needs {Logistic.name} and a label with exactly two values.")
    if not (is_pair or kind is Softmax or (kind is Logistic and label.is_text)):
        return None
    counts = dict(sorted(zip(_spellings(label), label.counts, strict=True)))
    if is_pair:
        positive = _choose_positive(counts, options.positive_label)
        return (*(value for value in counts if value != positive), positive)
    _check_classes(kind, label, tuple(counts), options.num_class)
    return tuple(counts)


def _check_classes(
    kind: type[Objective], label: LabelSummary, classes: tuple[Label, ...], expected: int | None
) -> None:
    if not classes:
        raise DataError(f"The label {label.name!r} has over {MOST_CLASSES:,} classes. Use a regression objective.")
    holds = f"The label {label.name!r} holds {_listing(classes)}"
    if len(classes) == 1:
        raise DataError(f"{holds} and nothing else. A classifier needs two classes or more.")
    if kind is Logistic:
        raise DataError(f"{holds}, but {kind.name} takes two classes. Use --objective {Softmax.name}.")
    if expected not in (None, len(classes)):
        raise DataError(f"{holds}: {len(classes):,} classes, not {expected:,}. Leave out --num-class.")


def _spell_number(value: float) -> int | float:
    """Whole numbers lose their `.0`, so that a model does not depend on whether its file kept integers."""
    return int(value) if value.is_integer() and abs(value) <= 2**53 else value


def _spellings(label: LabelSummary) -> list[Label]:
    if label.is_text:
        return list(label.values)
    return [bool(value) if label.arrow_type == "bool" else _spell_number(float(value)) for value in label.values]


def as_number(text: str) -> float | None:
    """The number that a label's text stands for, if any."""
    try:
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return None


def _choose_positive(counts: Mapping[Label, int], asked: object) -> Label:
    """One of the two labels in `counts`, which are ascending."""
    lesser, greater = counts
    if asked is not None:
        wanted = str(asked) if isinstance(lesser, str) else as_number(str(asked))
        if wanted not in counts:
            raise UsageError(f"--positive-label must be {lesser!r} or {greater!r}, not {asked!r}.")
        return lesser if wanted == lesser else greater
    if not isinstance(lesser, str):
        return greater
    affirmative = [value for value in counts if str(value).lower() in _AFFIRMATIVE]
    if len(affirmative) == 1:
        return affirmative[0]
    return lesser if counts[lesser] < counts[greater] else greater


def _check_numbers(label: LabelSummary, objective: Objective) -> None:
    if label.is_text:
        raise DataError(
            f"{objective.name} needs numbers, but the label {label.name!r} is text: {_listing(tuple(label.values))}. "
            f"Name missing values with --na-values, or use --objective {Softmax.name}."
        )
    for value, place in ((label.lowest, label.lowest_place), (label.highest, label.highest_place)):
        if objective.label_range.excludes(value):
            raise DataError(
                f"{place}: the label {label.name!r} is {_spell_number(float(value))}, but for {objective.name} it "
                f"must be {objective.label_range.wording}. Correct the row, or choose another --objective."
            )


def _listing(labels: tuple[Label, ...], most: int = 12) -> str:
    rest = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(repr, labels[:most])) + rest
