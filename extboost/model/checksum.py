"""The checksum of a model file. It covers the values and not their spelling, so a reformatted file keeps it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xxhash

from extboost.model.tree import NODE_ARRAYS, Tree


def checksum_of(head: Mapping[str, Any], trees: list[Tree]) -> str:
    """`head` is all the other keys of the file, in JSON's types."""
    checksum = xxhash.xxh3_64(json.dumps(_with_floats(head), sort_keys=True).encode())
    for tree in trees:
        checksum.update(np.array([getattr(tree, name) for name in NODE_ARRAYS], "<f8") + 0.0)
        for node, codes in sorted(tree.right_categories.items()):
            checksum.update(np.array([-1, node, *sorted(codes)], "<i8"))
    return checksum.hexdigest()


def _with_floats(value: Any) -> Any:
    """One spelling for 1 and 1.0, and for 0 and -0."""
    if isinstance(value, Mapping):
        return {key: _with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_floats(item) for item in value]
    return value + 0.0 if type(value) in (int, float) else value
