"""Turns the option dataclasses into a command's flags, so that each option is defined once."""

import ast
import dataclasses
import functools
import inspect
import operator
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, cast, get_args, get_origin, get_type_hints

from cyclopts import Group, Parameter, Token, convert

from extboost.options.base import flag, naming_origins
from extboost.options.synonyms import ALIASES, translated

# The heading and place in --help of the fields that a class defines. Other classes go by their names, at place 1.
_HEADINGS = {
    "BoostOptions": ("Boosting", 0),
    "TrainOptions": ("Boosting", 0),
    "CvOptions": ("Folds", 0),
    "Filter": ("Rows", 2),
    "TreeOptions": ("Trees", 0),
    "IngestOptions": ("Store", 0),
    "WriteOptions": ("Output", 0),
    "PredictOptions": ("Output", 0),
    "ScoreOptions": ("Scoring", 0),
    "EvaluateOptions": ("Scoring", 0),
    "Roles": ("Columns", 2),
    "StoreOptions": ("Binning and storage", 3),
    "LossOptions": ("Objective", 4),
    "Reading": ("Reading files", 5),
    "Resources": ("Resources", 6),
    "Cluster": ("Resources", 6),
    "Display": ("Display", 7),
}
FILES = Group("Files", sort_key=-1)
FLAG_STYLE = Parameter(negative=(), consume_multiple=1, json_list=False)

Sources = Annotated[
    str,
    Parameter(name="SOURCE...", group=FILES, help="Files, folders, globs or URLs, or - for standard input."),
]
_ALIAS = "alias_"  # `lambda` cannot name a parameter
# Only for --help: cli/config.py replaces the flag before the line is parsed.
_CONFIG = inspect.Parameter(
    "config",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[str | None, Parameter(group=FILES, help="A TOML file of options. Flags win over it.")],
)


def flags_of[Command: Callable[..., Any]](*option_sets: type) -> Callable[[Command], Command]:
    """Replace a command's `**given` with a flag for each field. It then receives only the flags that were typed."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = {name: each for name, each in signature.parameters.items() if each.kind is not each.VAR_KEYWORD}
        derived = {each.name: each for options in option_sets for each in _flags(options) if each.name not in own}
        known = own | derived
        aliases = [_alias(theirs, known[ours]) for theirs, ours in ALIASES.items() if ours in derived]

        @functools.wraps(command)
        def call(*sources: Any, **typed: Any) -> Any:
            given, spelled = translated({name.removeprefix(_ALIAS): value for name, value in typed.items()}, known)
            with naming_origins({ours: flag(theirs) for ours, theirs in spelled.items() if ours != theirs}):
                return command(*sources, **given)

        parameters = [*known.values(), _CONFIG, *aliases]
        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return cast(Command, call)

    return decorate


def options_of(command: Callable[..., Any]) -> list[str]:
    """The names of a command's options, without aliases and --config."""
    flags = (each for each in inspect.signature(command).parameters.values() if each.kind is each.KEYWORD_ONLY)
    return [each.name for each in flags if each.name != _CONFIG.name and not each.name.startswith(_ALIAS)]


def _alias(name: str, option: inspect.Parameter) -> inspect.Parameter:
    """A flag of its own, which --help leaves out, so that `translated` can compare its value with the option's."""
    annotation = Annotated[option.annotation, Parameter(name=flag(name), show=False)]  # type: ignore[name-defined]
    return option.replace(name=_ALIAS + name, annotation=annotation)


def _flags(options: type) -> Iterator[inspect.Parameter]:
    hints = get_type_hints(options)
    for field in dataclasses.fields(options):
        if _takes_only_functions(hints[field.name]) or not field.metadata.get("is_flag", True):
            continue
        owner = next(base for base in options.__mro__ if field.name in inspect.get_annotations(base))
        required = field.default is field.default_factory is dataclasses.MISSING
        default = None if field.default is dataclasses.MISSING else field.default
        kind = _text_type(hints[field.name], many=default == ())
        settings = Parameter(
            converter=_without_rounding if int in _union_members(kind) else None,
            help=_field_docstrings(owner.__module__).get((owner.__name__, field.name), ""),
            group=_group(owner.__name__),
            show_default=default is not False and default not in (None, ()),
            negative=flag(f"no_{field.name}") if default is True else (),
        )
        yield inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if required else default,
            annotation=Annotated[kind, settings],
        )


def _takes_only_functions(hint: Any) -> bool:
    members = _union_members(get_args(hint)[0] if get_origin(hint) is Sequence else hint)
    return all(member is NoneType or get_origin(member) is Callable for member in members)


def _text_type(hint: Any, *, many: bool = False) -> Any:
    """The part of a type that can be typed in a shell. Paths, functions and arbitrary objects become text."""
    members = [member for member in _union_members(hint) if member is not NoneType]
    for member in members:
        origin = get_origin(member)
        if isinstance(origin, type) and issubclass(origin, Iterable):
            items = get_args(member)[0] if issubclass(origin, Collection) and not hasattr(origin, "keys") else str
            return _list_of(_text_type(items))
    simple = [member if member in (bool, int, float) or get_origin(member) is Literal else str for member in members]
    if float in simple:
        simple = [member for member in simple if member is not int]
    single = str if simple[0] is str else functools.reduce(operator.or_, simple)
    return _list_of(single) if many else single


def _without_rounding(kind: Any, tokens: Sequence[Token]) -> Any:
    """cyclopts would take 1.5 as the whole number 2."""
    value = convert(kind, tokens)
    if isinstance(value, int) and not float(tokens[0].value).is_integer():
        raise ValueError("It must be a whole number.")
    return value


def _list_of(item: Any) -> Any:
    return item if get_origin(item) is list else list[item]


def _union_members(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _group(class_name: str) -> Group:
    words = re.sub(r"(?<=.)(?=[A-Z])", " ", class_name).capitalize()
    return _headed(*_HEADINGS.get(class_name, (words, 1)))


@functools.cache
def _headed(heading: str, place: int) -> Group:
    return Group(heading, sort_key=place)


@functools.cache
def _field_docstrings(module: str) -> dict[tuple[str, str], str]:
    """The string under each field of a module's classes, which Python keeps only in the source."""
    found = {}
    for definition in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(definition, ast.ClassDef):
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                        found[definition.name, name] = " ".join(text.split())
    return found
