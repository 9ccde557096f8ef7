"""The pages beside the features: labels, weights, offsets, query starts and kept columns."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from extboost.sources.arrays import from_numbers, present, stored, text_bytes

TYPES = {1: "u1", 4: "f4", 8: "f8"}  # by bytes a row


def side_names(roles: Collection[str]) -> list[str]:
    """The pages that these roles give a block, in order."""
    sides = {
        "label": True,
        "weight": "weight" in roles,
        "offset": "offset" in roles or "exposure" in roles,
        "query_starts": "group" in roles,
    }
    return [name for name, is_present in sides.items() if is_present]


def encode_side(values: np.ndarray) -> np.ndarray:
    """Numbers in the narrowest type that holds them exactly."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.uint8, np.float32):
            narrow = values.astype(dtype)
            if ((narrow == values) | (narrow != narrow)).all():
                return narrow
    return values.astype(np.float64)


def decode_side(name: str, page: np.ndarray, rows: int) -> np.ndarray:
    if name == "query_starts":
        return page.view(np.uint32).astype(np.int64)
    return page.copy() if name == "part" else decode_numbers(page, rows)


def decode_numbers(page: np.ndarray, rows: int) -> np.ndarray:
    return page.view(TYPES[page.nbytes // rows]).astype(np.float64)


def encode_texts(texts: pa.Array) -> np.ndarray:
    """int32 n | n + 1 int32 offsets | a uint16 for each row, n meaning missing | the n distinct texts in UTF-8"""
    encoded = pc.dictionary_encode(texts)
    count = len(encoded.dictionary)
    offsets, data = text_bytes(encoded.dictionary) if count else (np.zeros(1, np.int32), np.empty(0, np.uint8))
    numbers = np.where(present(encoded.indices), stored(encoded.indices), count).astype(np.uint16)
    parts = (np.array([count], np.int32), offsets, numbers, data[: offsets[-1]])
    return np.concatenate([part.view(np.uint8) for part in parts])


def decode_texts(page: np.ndarray, rows: int) -> pa.Array:
    """It raises ValueError if the page is unsound."""
    count = int(page[:4].view(np.uint32)[0])
    _, offsets, numbers, data = np.split(page, np.cumsum([4, 4 + 4 * count, 2 * rows]))
    words = pa.Array.from_buffers(pa.string(), count, [None, pa.py_buffer(offsets), pa.py_buffer(data)])
    words.validate(full=True)
    indices = numbers.view(np.uint16).astype(np.int32).reshape(rows)
    if indices.max() > count:
        raise ValueError("a text is not in its list")
    return with_words(indices, words)


def with_words(indices: np.ndarray, words: pa.Array) -> pa.Array:
    """Dictionary-encoded text from int32 positions. One past the last word is missing."""
    return pa.DictionaryArray.from_arrays(from_numbers(indices, indices < len(words)), words, safe=False)
