"""The base of all option sets, and the decorators that turn one into a function's keywords."""

import dataclasses
import functools
import inspect
import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Concatenate

from extboost.errors import UsageError
from extboost.options.synonyms import accepted_names, nearest_name, translated


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@contextmanager
def naming_origins(origins: Mapping[str, str], errors: tuple[type[Exception], ...] = (UsageError,)) -> Iterator[None]:
    """Add to an error where the options that it speaks of came from, since the user never wrote their flags."""
    try:
        yield
    except errors as error:
        mentioned = set(re.findall(r"--[\w-]+", str(error)))
        notes = [f" {flag(name)} is set by {origin}." for name, origin in origins.items() if flag(name) in mentioned]
        if not notes:
            raise
        raise UsageError(f"{error}{''.join(notes)}") from error


@dataclass(frozen=True, kw_only=True)
class Options:
    """Option sets combine by inheritance, so each `__post_init__` first calls the next."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.default == ():  # a list option also takes None or a single item
                many = isinstance(value, Sequence) and not isinstance(value, str)
                object.__setattr__(self, field.name, tuple(value) if many else () if value is None else (value,))

    def require(self, name: str, holds: Callable[[Any], bool], expected: str) -> None:
        """Refuse option `name` unless it is None or `holds` for it."""
        value = getattr(self, name)
        try:
            fine = value is None or holds(value)
        except TypeError:
            fine = False
        if not fine:
            raise UsageError(f"{flag(name)} must be {expected}, not {value!r}.")

    def require_columns(self, *names: str) -> None:
        """Refuse values given where the name of their column belongs."""
        for name in names:
            value = getattr(self, name)
            if not isinstance(value, str | None):
                arrays = {"label": "(X, y) as the data, or ", "weight": "(X, y, weights) as the data, or "}
                raise UsageError(
                    f"{name}= takes the name of a column, not a value of type {type(value).__name__}. Pass "
                    f'{arrays.get(name, "")}a frame or dict that has them as a column, with {name}="its name".'
                )

    def require_whole(self, name: str, least: int, most: int | None = None) -> None:
        self.require(
            name,
            lambda value: hasattr(value, "__index__") and least <= value and (most is None or value <= most),
            f"a whole number, {least} or more" if most is None else f"a whole number from {least} to {most:,}",
        )


def keywords_of[**Keywords, Set: Options, Result](
    options: Callable[Keywords, Set],
) -> Callable[[Callable[[Any, Set], Result]], Callable[Concatenate[Any, Keywords], Result]]:
    """Turn `function(data, options)` into `function(data, **keywords)`, typed so that editors complete it."""
    return functools.partial(_with_keywords, options)


def method_keywords_of[Self, **Keywords, Set: Options, Result](
    options: Callable[Keywords, Set],
) -> Callable[[Callable[[Self, Any, Set], Result]], Callable[Concatenate[Self, Any, Keywords], Result]]:
    """`keywords_of` for a method."""
    return functools.partial(_with_keywords, options)


def _misuse(name: str, arguments: Sequence[Any]) -> UsageError:
    if arguments and isinstance(arguments[0], Mapping):
        call = f"{name}(data, **params)"
    else:
        call = f"{name}(X)" if "predict" in name else f'{name}((X, y), ...) or {name}(data, label="its name", ...)'
    return UsageError(f"{name}() takes the data as one argument, and all else by keyword: {call}.")


def _built(options: Any, given: Mapping[str, Any], known: Mapping[str, Any]) -> Any:
    values, spelled = translated(given, known)
    with naming_origins({ours: theirs for ours, theirs in spelled.items() if ours != theirs}):
        try:
            return options(**values)
        except UsageError:
            # XGBoost's dictionaries carry a metric whether or not there is data to score.
            if spelled.get("metric") == "eval_metric":
                del values["metric"]
                unscored = options(**values)
                logging.getLogger("extboost").info("eval_metric is not used, as there is no validation data.")
                return unscored
            raise


def _with_keywords(options: Any, function: Any) -> Any:
    keywords = inspect.signature(options).parameters
    accepted, signature = accepted_names(keywords), inspect.signature(function)
    leading = list(signature.parameters.values())[:-1]

    @functools.wraps(function)
    def call(*arguments: Any, **given: Any) -> Any:
        named = {parameter.name: given.pop(parameter.name) for parameter in leading if parameter.name in given}
        if "shards" in given.keys() - accepted:
            raise UsageError(f"{function.__name__}() takes a store as its data: extboost.open_store(shards).")
        for name in given.keys() - accepted:
            raise UsageError(f"{function.__name__}() has no option {name!r}.{nearest_name(name, keywords)}")
        if len(arguments) + len(named) != len(leading):
            raise _misuse(function.__name__, arguments[len(leading) - 1 :])
        return function(*arguments, **named, options=_built(options, given, keywords) if given else options())

    call.__signature__ = signature.replace(parameters=[*leading, *keywords.values()])  # type: ignore[attr-defined]
    return call
