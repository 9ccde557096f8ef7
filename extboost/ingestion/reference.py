"""The store whose coding an ingest takes over: the one that it appends to, or its --reference."""

from extboost.errors import UsageError
from extboost.options.base import flag
from extboost.options.ingest import ROLES, IngestOptions
from extboost.runtime.progress import log
from extboost.sources.batch import Kind
from extboost.store.store import Store, given_store


def reference_of(options: IngestOptions) -> Store | None:
    if not (options.append or options.reference):
        return None
    store = given_store(options.reference or options.shards, options)
    _check_options(store, options, "--append" if options.append else "--reference")
    return store


def _check_options(store: Store, options: IngestOptions, mode: str) -> None:
    """The options of the store's own ingest may be repeated, but not changed."""
    bins = store.bins
    kinds = {field.name: field.kind for field in (*bins.fields, *(column.field for column in store.coding.kept))}
    kinds[store.label.name] = Kind.CATEGORY if store.label.is_text else Kind.NUMBER
    named = {field.name for field in bins.fields}
    agrees = {role: getattr(options, role) in (None, store.roles.get(role)) for role in ROLES} | {
        "zero_as_missing": bins.zero_as_missing or not options.zero_as_missing,
        "float32": not (options.float32 and bins.keeps_64_bits.any()),
        "categorical": all(kinds.get(name, Kind.CATEGORY) is Kind.CATEGORY for name in options.categorical),
        "features": not options.features or store.is_sparse or set(options.features) == named,
        "keep": {*options.keep} <= {store.label.name, *store.coding.kept_pages},
        "drop": named.isdisjoint(options.drop),
    }
    for name, agreed in agrees.items():
        if not agreed:
            raise UsageError(
                f"{flag(name)} differs from how the store was made, and {mode} cannot change that. "
                "Leave it out, or ingest all the data with --overwrite."
            )
    if options.max_bin != IngestOptions.max_bin or options.layout != IngestOptions.layout:
        log.warning("%s keeps the store's bins and layout, whatever --max-bin and --layout say.", mode)
