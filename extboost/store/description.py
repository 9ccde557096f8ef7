"""A store's contents in plain values, for `extboost info`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from extboost.binning.labels import LabelSummary
from extboost.store.contents import Coding, Contents
from extboost.store.layout import SPARSE
from extboost.store.manifest import VERSION

_MOST_LISTED_LABELS = 100


def describe(contents: Contents, shards: Sequence[Path]) -> dict[str, Any]:
    bins, census, table = contents.coding.bins, contents.census, contents.table
    block_bytes = table.stored_sizes.sum(axis=1)
    in_shard = [table.file % len(shards) == shard for shard in range(len(shards))]
    listed = contents.coding.listed_features
    feature_bytes = _feature_bytes(contents)
    rows = int(table.rows.sum())
    unlisted = {"count": bins.features - listed, "bytes": round(feature_bytes[listed])}
    return {
        "format_version": VERSION,
        "rows": rows,
        "rows_left_out": census.rows_left_out,
        "where": list(contents.coding.where),
        "rows_filtered": census.rows_filtered,
        "features": bins.features,
        "blocks": len(table.rows),
        "bytes": int(block_bytes.sum()),
        "decoded_bytes": int(table.sizes.sum()),
        "sparse_width": census.sparse_width,
        "zero_as_missing": bins.zero_as_missing,
        "roles": dict(contents.coding.roles),
        **({"reading": dict(contents.coding.reading)} if contents.coding.reading else {}),
        "kept": [column.name for column in contents.coding.kept],
        "label": describe_label(census.label),
        "columns": [
            {
                **describe_feature(contents.coding, feature),
                "missing_share": int(census.missing_counts[feature]) / rows,
                "encoding": _encoding(contents, feature),
                "bytes": round(feature_bytes[feature]),
            }
            for feature in range(listed)
        ],
        "other_columns": unlisted if unlisted["count"] else None,
        "shards": [
            {"path": str(path), "blocks": int(blocks.sum()), "bytes": int(block_bytes[blocks].sum())}
            for path, blocks in zip(shards, in_shard, strict=True)
        ],
        "last_append": census.last_append,
    }


def describe_label(label: LabelSummary) -> dict[str, Any]:
    listed = len(label.values) <= _MOST_LISTED_LABELS
    return {
        "name": label.name,
        "type": "text" if label.is_text else "number",
        "distinct": len(label.values) or None,
        "values": list(label.values) if listed else [],
        "counts": list(label.counts) if listed else [],
        "lowest": None if label.is_text else label.lowest,
        "highest": None if label.is_text else label.highest,
    }


def describe_feature(coding: Coding, feature: int) -> dict[str, Any]:
    bins = coding.bins
    return {
        "name": bins.name(feature),
        "type": bins.fields[feature].kind.value if feature < len(bins.fields) else "number",
        "bins": int(bins.code_counts[feature]),
        "keeps_64_bits": bool(bins.keeps_64_bits[feature]),
    }


def _encoding(contents: Contents, feature: int) -> str:
    layout = contents.coding.layout
    word = layout.word[feature]
    if word == SPARSE:
        return "sparse" if contents.census.entry_counts[feature] else "constant"
    # Features that share a lane are never far apart.
    near = slice(max(feature - 1024, 0), feature + 1024)
    sharers = np.count_nonzero((layout.word[near] == word) & (layout.shift[near] == layout.shift[feature]))
    return "packed" if sharers > 1 else f"{layout.lane_bits[word]}-bit"


def _feature_bytes(contents: Contents) -> np.ndarray:
    """Each page's stored bytes, divided among its features by bits or by entries; unlisted features count as one."""
    layout, entries = contents.coding.layout, contents.census.entry_counts
    page_bytes = contents.table.stored_sizes.sum(axis=0)
    shares = entries * (page_bytes[layout.sparse_pages].sum() / max(entries.sum(), 1))
    dense = np.flatnonzero(layout.word != SPARSE)
    words, bits = layout.word[dense], np.log2(contents.coding.bins.code_counts[dense] + 1)
    np.add.at(shares, np.minimum(dense, len(shares) - 1), page_bytes[words] * bits / np.bincount(words, bits)[words])
    return shares
