"""Checking that a manifest agrees with itself, as far as any kernel relies on it. Each fault is a ValueError."""

from typing import Any

import numpy as np

from extboost.binning.bins import Bins
from extboost.binning.labels import MOST_CLASSES, LabelSummary
from extboost.errors import UsageError
from extboost.options.ingest import ROLES
from extboost.options.reading import MEANINGS, Reading
from extboost.runtime.sealed import require
from extboost.sources.batch import Kind
from extboost.store.contents import Census, Coding, Contents, PageTable
from extboost.store.layout import MOST_BLOCK_ROWS, SPARSE, Layout
from extboost.store.sides import TYPES

_MOST_PAGE_BYTES = 2**31


def check_contents(contents: Contents, files: int) -> None:
    _check_bins(contents.coding.bins)
    _check_layout(contents.coding.layout, contents.coding.bins.code_counts)
    _check_coding(contents.coding)
    _check_census(contents.census, contents.coding)
    _check_label(contents.census.label)
    _check_table(contents.table, contents.coding, files)


def _require_arrays(owner: Any, dtype: str, shape: tuple[int, ...], *names: str) -> None:
    for name in names:
        array = getattr(owner, name)
        require(array.dtype == dtype and array.shape == shape, f"the array {name!r} has the wrong type or shape")


def _are_distinct_texts(values: Any) -> bool:
    return all(isinstance(value, str) for value in values) and len(set(values)) == len(values)


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**62


def _check_bins(bins: Bins) -> None:
    features, starts = bins.features, bins.cut_starts
    require(features > 0 and _are_distinct_texts([field.name for field in bins.fields]), "its columns are misnamed")
    _require_arrays(bins, "i8", (features + 1,), "cut_starts")
    _require_arrays(bins, "f8", (starts[-1],), "cuts")
    _require_arrays(bins, "?", (features,), "keeps_64_bits")
    _require_arrays(bins, "i4", (features - len(bins.fields),), "sparse_columns")
    require(starts[0] == 0 and (starts[1:] >= starts[:-1]).all(), "its cuts overlap")
    falls = np.flatnonzero(bins.cuts[1:] < bins.cuts[:-1]) + 1
    require(
        (starts[starts.searchsorted(falls)] == falls).all() and not np.isnan(bins.cuts).any(), "its cuts are unsorted"
    )
    require((np.diff(bins.sparse_columns, prepend=-1) > 0).all(), "its sparse columns are unsorted")
    require(
        type(bins.zero_as_missing) is bool and Kind.VERBATIM not in {f.kind for f in bins.fields}, "a type is unknown"
    )
    categories = [at for at, field in enumerate(bins.fields) if field.kind is Kind.CATEGORY]
    require(sorted(bins.vocabularies) == categories, "its vocabularies are not those of its categories")
    for at, known in bins.vocabularies.items():
        is_sound = type(at) is int and _are_distinct_texts(known.values) and type(known.has_rare) is bool
        require(is_sound, "a vocabulary is not a list of texts")


def _check_layout(layout: Layout, codes: np.ndarray) -> None:
    _require_arrays(layout, "i4", codes.shape, "word", "shift", "divisor", "usual_code")
    _require_arrays(layout, "i4", (layout.words,), "lane_bits")
    _require_arrays(layout, "i4", (max(len(layout.run_starts), 1),), "run_starts")
    require(layout.run_starts[0] == 0 and (np.diff(layout.run_starts.astype(int)) > 0).all(), "its runs are unsorted")
    require(np.isin(layout.lane_bits, (8, 16, 32)).all(), "a lane has an unknown width")
    require(layout.word.min() >= SPARSE and layout.word.max() < layout.words, "a feature is in no word")
    require(((layout.usual_code >= 0) & (layout.usual_code < codes)).all(), "a usual code is out of range")
    require((codes <= 2**16).all(where=layout.word == SPARSE), "a sparse feature has too many codes")
    require(layout.shift.min() >= 0 and layout.shift.max() < 32 and layout.divisor.min() > 0, "a lane is misplaced")
    dense = np.flatnonzero(layout.word != SPARSE)
    bits, divisor = layout.lane_bits[layout.word[dense]], layout.divisor[dense].astype(np.int64)
    require((layout.shift[dense] % bits == 0).all() and ((bits == 8) | (divisor == 1)).all(), "a lane is misplaced")
    values = layout.lane_values(codes)
    own, spans = values[layout.lane_of(dense)], divisor * codes[dense]
    fit = (own <= np.int64(1) << bits) & (own % spans == 0) & ((bits == 8) | (own == spans))
    require(fit.all(), "a feature does not fit its lane")
    require(values[:, 0].all() and (np.diff(np.sign(values)) <= 0).all(), "a word has an empty lane below a used one")


def _check_coding(coding: Coding) -> None:
    roles = coding.roles
    require("label" in roles and {*roles} <= {*ROLES} and _are_distinct_texts({*roles.values()}), "a role is unknown")
    require(_is_count(coding.block_rows) and 0 < coding.block_rows <= MOST_BLOCK_ROWS, "its blocks are too long")
    require(coding.max_bin == "all" or _is_count(coding.max_bin), "its max_bin is not a number")
    require(coding.width is None or _is_count(coding.width), "its width is not a number")
    _require_arrays(coding, "f8", (len(coding.bins.fields), 2), "ranges")
    is_named = _are_distinct_texts([c.name for c in coding.kept]) and all(type(c.type_name) is str for c in coding.kept)
    require(is_named and Kind.VERBATIM not in {column.kind for column in coding.kept}, "a kept column is misnamed")
    texts = [*coding.dropped, *coding.where, *(field.name for field in coding.filtered_by)]
    require(all(isinstance(text, str) for text in texts), "a name or a filter is not text")
    require(Kind.VERBATIM not in {field.kind for field in coding.filtered_by}, "a type is unknown")
    require(coding.reading.keys() <= {*MEANINGS}, "it has an unknown reading option")
    try:
        Reading(**coding.reading)
    except UsageError as error:
        raise ValueError(error) from error


def _check_census(census: Census, coding: Coding) -> None:
    _require_arrays(census, "i8", (coding.bins.features,), "missing_counts")
    _require_arrays(census, "i8", (coding.listed_features + 1,), "entry_counts")
    counts = (census.rows_left_out, census.rows_filtered, census.sparse_width or 0)
    require(all(map(_is_count, counts)), "a count is not a number")
    is_missing = coding.layout.usual_code == coding.bins.code_counts - 1
    require(census.missing_counts[is_missing & (coding.layout.word == SPARSE)].all(), "a count is wrong")


def _check_label(label: LabelSummary) -> None:
    texts = (label.name, label.lowest_place, label.highest_place, label.arrow_type)
    require(all(isinstance(text, str) for text in texts) and type(label.is_text) is bool, "the label is misnamed")
    require(len(label.values) == len(label.counts) <= MOST_CLASSES, "the labels are miscounted")
    require(all(map(_is_count, label.counts)), "the labels are miscounted")
    kinds = {str} if label.is_text else {int, float}
    require({*map(type, label.values)} <= kinds and len({*label.values}) == len(label.values), "the labels are mixed")
    require({type(label.lowest), type(label.highest)} <= {int, float}, "the label has no range")
    require(np.isfinite([label.lowest, label.highest]).all(), "the label has no range")


def _check_table(table: PageTable, coding: Coding, files: int) -> None:
    rows, sizes, words = table.rows, table.sizes, coding.layout.words
    _require_arrays(table, "i8", (max(len(rows), 1),), "rows", "file", "offset", "digests")
    _require_arrays(table, "i8", (len(rows), coding.pages), "sizes", "stored_sizes", "checksums")
    require(rows.min() > 0 and rows.max() <= MOST_BLOCK_ROWS, "a block has too many rows, or none")
    require(table.file.min() >= 0 and table.file.max() < files, "a block is in a file outside the store")
    stored = table.stored_sizes
    require((np.sign(sizes) <= stored).all() and (stored <= sizes).all(), "a page has an impossible size")
    require(sizes.min() >= 0 and sizes.max() < _MOST_PAGE_BYTES, "a page has an impossible size")
    sparse = sizes[:, coding.layout.sparse_pages]
    require((sizes[:, :words] == 4 * rows[:, None]).all() and not (sparse % 4).any(), "a page is not whole")
    require((sparse[:, 1:].any(axis=1) == (sparse[:, 0] > 0)).all(), "a sparse list is not whole")
    for column in coding.kept:
        own = sizes[:, coding.kept_pages[column.name]]
        are_whole = own >= 8 + 2 * rows if column.kind is Kind.CATEGORY else np.isin(own / rows, list(TYPES))
        require(are_whole.all(), f"a page of {column.name!r} is not whole")
    for name, page in coding.side_pages.items():
        if name == "query_starts":
            is_whole = sizes[0, page] > 4 and sizes[:, page].all() and not (sizes[:, page] % 4).any()
            is_whole = is_whole and not (sizes[:, coding.training_pages] % 8).any()
        else:
            is_whole = np.isin(sizes[:, page] / rows, list(TYPES)).all()
        require(is_whole, f"a page of {name} is not whole")
    order = np.lexsort([table.offset, table.file])
    lengths, firsts = stored.sum(axis=1)[order], table.file[order].searchsorted(table.file[order])
    starts = lengths.cumsum() - lengths
    require((table.offset[order] == starts - starts[firsts]).all(), "its blocks do not lie end to end")
