"""The base of all option sets, and the decorators that turn one into a function's keywords."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar

from extboost.errors import UsageError, suggestion

Keywords = ParamSpec("Keywords")
Set = TypeVar("Set", bound="Options")
Self = TypeVar("Self")
Result = TypeVar("Result")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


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

    def require_whole(self, name: str, least: int, most: int | None = None) -> None:
        self.require(
            name,
            lambda value: hasattr(value, "__index__") and least <= value and (most is None or value <= most),
            f"a whole number, {least} or more" if most is None else f"a whole number from {least} to {most:,}",
        )


def keywords_of(
    options: Callable[Keywords, Set],
) -> Callable[[Callable[[Any, Set], Result]], Callable[Concatenate[Any, Keywords], Result]]:
    """Turn `function(data, options)` into `function(data, **keywords)`, typed so that editors complete it."""
    return functools.partial(_with_keywords, options)


def method_keywords_of(
    options: Callable[Keywords, Set],
) -> Callable[[Callable[[Self, Any, Set], Result]], Callable[Concatenate[Self, Any, Keywords], Result]]:
    """`keywords_of` for a method."""
    return functools.partial(_with_keywords, options)


def _with_keywords(options: Any, function: Any) -> Any:
    keywords = inspect.signature(options).parameters
    signature = inspect.signature(function)
    leading = list(signature.parameters.values())[:-1]

    @functools.wraps(function)
    def call(*arguments: Any, **given: Any) -> Any:
        named = {parameter.name: given.pop(parameter.name) for parameter in leading if parameter.name in given}
        for name in given.keys() - keywords.keys():
            raise UsageError(f"{function.__name__}() has no option {name!r}.{suggestion(name, keywords)}")
        return function(*arguments, **named, options=options(**given))

    call.__signature__ = signature.replace(parameters=[*leading, *keywords.values()])  # type: ignore[attr-defined]
    return call
