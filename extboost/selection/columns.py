"""Which of a store's columns a training uses, and what for."""

from collections.abc import Mapping

import numpy as np

from extboost.errors import UsageError, suggestion
from extboost.ingestion.columns import column_number
from extboost.options.base import flag
from extboost.options.ingest import ROLES, Roles
from extboost.runtime.progress import log
from extboost.selection.exact import ExactColumns
from extboost.sources.batch import Kind
from extboost.store.store import Store

_OF_THE_LABEL = ("weight", "offset", "exposure")


def chosen_roles(exact: ExactColumns, options: Roles) -> dict[str, str]:
    """The store's roles, as the options change them. An empty name clears one."""
    stored = exact.store.roles
    if options.group not in (None, stored.get("group")):
        raise UsageError("--group is settled when a store is made. Leave it out here, and give it to ingest.")
    given = {role: name for role in ROLES if (name := getattr(options, role)) is not None}
    roles = {**stored, **given, "label": options.label or stored["label"]}
    for role in _OF_THE_LABEL if roles["label"] != stored["label"] else ():
        if role in stored and role not in given:
            log.warning("With another --label, %r is not the %s unless %s names it.", roles.pop(role), role, flag(role))
    roles = {role: roles[role] for role in ROLES if roles.get(role)}
    for role in (role for role in roles if role != "group"):
        (column,) = exact.typed(flag(role), [roles[role]])
        if column.kind is Kind.TIME or (column.kind is Kind.CATEGORY and role != "label"):
            raise UsageError(f"{flag(role)} needs numbers, but {column.name!r} was kept as a {column.kind}.")
        if role != "label" and column.name == roles["label"]:
            raise UsageError(f"--label and {flag(role)} both name {column.name!r}. Give each its own column.")
    return roles


def chosen_features(store: Store, roles: Mapping[str, str], options: Roles) -> np.ndarray | None:
    """Ascending feature numbers, or None for all. As at ingest, a column with a role is one only if it is listed."""
    if roles["label"] in options.features:
        raise UsageError(f"--features lists the label, {roles['label']!r}. Leave it out.")
    new_roles = [name for name in roles.values() if name == roles["label"] or name not in store.roles.values()]
    listed = options.features or [*options.drop, *new_roles]
    if not listed:
        return None
    named = {field.name: feature for feature, field in enumerate(store.bins.fields)}
    others = {*store.roles.values(), *store.coding.kept_pages, *store.coding.dropped}  # no harm in dropping these
    is_listed, numbers = np.zeros(store.bins.features, bool), []
    for name in listed:
        if name in named:
            is_listed[named[name]] = True
        elif store.is_sparse and (number := column_number(name)) is not None:
            numbers.append(number)
        elif options.features or name not in others:
            hint = " It was not made one at ingest." if name in others else suggestion(name, named)
            raise UsageError(
                f"{'--features' if options.features else '--drop'}: the store has no feature {name!r}.{hint}"
            )
    is_listed[len(named) :] = np.isin(store.bins.sparse_columns, numbers)
    is_chosen = is_listed if options.features else ~is_listed
    if not is_chosen.any():
        raise UsageError("No column is left to learn from. Check --features, --drop and the roles.")
    return None if is_chosen.all() else np.flatnonzero(is_chosen)
