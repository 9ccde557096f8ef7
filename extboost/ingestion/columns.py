"""Which columns of a source are read, and what for."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from extboost.errors import DataError, UsageError, suggestion
from extboost.filters.condition import Condition
from extboost.options.base import flag
from extboost.options.ingest import ROLES, Roles
from extboost.sources.batch import Field, Kind, Typed
from extboost.sources.source import Source
from extboost.store.contents import Reference


@dataclass(frozen=True)
class Columns:
    roles: Mapping[str, Field]
    features: Mapping[int, Field]  # by feature: those that are read by name
    # Of a sparse source's numbered columns, `--features` keeps only the listed and `--drop` all the others.
    listed: tuple[int, ...] = ()
    keeps_only_listed: bool = False
    kept: tuple[Typed, ...] = ()
    condition: Condition | None = None
    label_type: str = ""  # in the source

    @property
    def fields(self) -> list[Field]:
        """All that are stored."""
        return list(dict.fromkeys([*self.roles.values(), *self.features.values(), *(c.field for c in self.kept)]))

    @property
    def deciding(self) -> list[Field]:
        """Those that say whether a row is stored."""
        return [self.roles["label"], *(self.condition.fields if self.condition else ())]

    @property
    def role_names(self) -> dict[str, str]:
        return {role: field.name for role, field in self.roles.items()}

    def chosen(self, numbers: np.ndarray) -> np.ndarray:
        """The column numbers, with -1 for those that are left out."""
        if not self.listed and not self.keeps_only_listed:
            return numbers
        return np.where(np.isin(numbers, self.listed) == self.keeps_only_listed, numbers, -1)


def column_number(name: str) -> int | None:
    match = re.fullmatch(r"f(0|[1-9][0-9]{0,9})", name)
    return int(match[1]) if match else None


def choose_columns(source: Source, options: Roles) -> Columns:
    roles = _named_roles(source, options)
    if "label" not in roles:
        raise UsageError(f"Name the column to predict with --label. {source.name} has {_some(source.names)}.")
    known = set(source.names)
    for role, name in roles.items():
        _require_columns(source, known, role, [name])
    if taken := [role for role, name in roles.items() if name == roles["label"] and role != "label"]:
        raise UsageError(f"--label and {flag(taken[0])} both name {roles['label']!r}. Give each its own column.")
    if roles["label"] in options.features:
        raise UsageError(f"--features lists the label, {roles['label']!r}. Leave it out.")

    named = {*options.features, *options.drop}
    numbered = {name: column_number(name) for name in named - known if source.is_sparse}
    listed = {name: number for name, number in numbered.items() if number is not None}
    for option in ("features", "drop"):
        _require_columns(source, known | listed.keys(), option, getattr(options, option))
    _require_columns(source, known, "categorical", options.categorical)
    wanted = named if options.features else known - named - set(roles.values())
    names = [name for name in source.names if name in wanted]
    if not names and not source.is_sparse:
        raise DataError(f"{source.name} has no column left to learn from. Check --features, --drop and the roles.")

    inferred = [roles["label"], *names]
    categorical = {*options.categorical, *([roles["group"]] if "group" in roles else [])}
    label, *features = source.infer(inferred, [name for name in inferred if name in categorical])
    fields = _role_fields(roles, label.kind)
    for field in set(features).difference(fields.values()):
        if field.name in roles.values():
            raise UsageError(f"{field.name!r} has a role that needs numbers, but as a feature it is a {field.kind}.")
    return Columns(fields, dict(enumerate(features)), tuple(listed.values()), bool(options.features))


def with_kept(source: Source, columns: Columns, names: Sequence[str], categorical: Sequence[str]) -> Columns:
    """The roles that a training may change are always kept, apart from the label, which has its own page."""
    numbered = {name for name in names if source.is_sparse and column_number(name) is not None}
    _require_columns(source, {*source.names, *numbered}, "keep", names)
    roles = [field.name for role, field in columns.roles.items() if role not in ("label", "group")]
    wanted = [name for name in dict.fromkeys([*names, *roles]) if name != columns.roles["label"].name]
    return replace(columns, kept=tuple(source.typed(wanted, categorical, columns.fields)))


def match_columns(source: Source, reference: Reference) -> Columns:
    """The reference's roles and features, as this source has them."""
    known = set(source.names)
    is_sparse = source.is_sparse and reference.sparse_width is not None
    known |= (
        numbered := {name for name in reference.coding.roles.values() if is_sparse and column_number(name) is not None}
    )
    own = _named_roles(source, Roles())
    roles = {role: name if name in numbered else own.get(role, name) for role, name in reference.coding.roles.items()}
    bins = reference.coding.bins
    named = len(bins.fields) if source.is_sparse else bins.features
    features = {
        at: bins.fields[at] if at < len(bins.fields) else Field(bins.name(at), Kind.NUMBER) for at in range(named)
    }
    renamed = {name: roles[role] for role, name in reference.coding.roles.items()}
    kept = tuple(replace(column, name=renamed.get(column.name, column.name)) for column in reference.coding.kept)
    others = [*(("feature", field.name) for field in features.values()), *(("kept", column.name) for column in kept)]
    for role, name in [*roles.items(), *others]:
        is_numbered = source.is_sparse and role not in ROLES and column_number(name) is not None
        if name not in known and not is_numbered:
            raise DataError(
                f"{source.name} has no column {name!r}, which the training data has as a {role} column. "
                f"Add it, or rename the one that holds it.{suggestion(name, known)}{_header_hint(source)}"
            )
    kept = tuple(replace(column, type_name=source.type_name(column.name)) for column in kept)
    return Columns(_role_fields(roles, Kind.CATEGORY if reference.label.is_text else Kind.NUMBER), features, kept=kept)


def _named_roles(source: Source, options: Roles) -> dict[str, str]:
    defaults = {"label": source.default_label, "weight": source.default_weight, "group": source.default_group}
    names = {role: defaults.get(role) if getattr(options, role) is None else getattr(options, role) for role in ROLES}
    return {role: name for role, name in names.items() if name}


def _role_fields(roles: Mapping[str, str], label_kind: Kind) -> dict[str, Field]:
    if label_kind == Kind.TIME:
        raise DataError(
            f"The label {roles['label']!r} holds dates or times. Turn it into a number, such as a duration."
        )
    kinds = {"label": label_kind, "group": Kind.CATEGORY}
    return {role: Field(name, kinds.get(role, Kind.NUMBER)) for role, name in roles.items()}


def _require_columns(source: Source, known: set[str], option: str, names: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            hint = suggestion(str(name), known) or f" It has {_some(source.names)}."
            raise UsageError(f"{flag(option)}: {source.name} has no column {name!r}.{hint}{_header_hint(source)}")


def _header_hint(source: Source) -> str:
    looks_like_data = any(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", name) for name in source.names)
    return " If the first line is data, use --no-header or --column-names." * looks_like_data


def _some(names: Iterable[str]) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:20]) + (f" and {len(quoted) - 20:,} more" if len(quoted) > 20 else "")
