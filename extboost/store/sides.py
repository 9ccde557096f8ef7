"""The pages beside the features: labels, weights, offsets and query starts."""

import numpy as np

TYPES = {1: "u1", 4: "f4", 8: "f8"}  # by bytes a row


def encode_side(values: np.ndarray) -> np.ndarray:
    """Numbers in the narrowest type that holds them exactly."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.uint8, np.float32):
            narrow = values.astype(dtype)
            if np.array_equal(narrow, values):
                return narrow
    return values.astype(np.float64)


def decode_side(name: str, page: np.ndarray, rows: int) -> np.ndarray:
    if name == "query_starts":
        return page.view(np.uint32).astype(np.int64)
    return page.view(TYPES[page.nbytes // rows]).astype(np.float64)
