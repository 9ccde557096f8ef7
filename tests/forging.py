"""Edits to a manifest or a checkpoint that come with a matching checksum, as a hand or a faulty tool makes them."""

import json
import math
import random
import struct
from functools import reduce
from operator import getitem

import numpy as np
import xxhash

VALUES = (None, -1, 0, 1, 0.5, 10**30, "x", "../x", [], [[1]], {}, True)


def opened(data):
    length = int.from_bytes(data[12:20], "little")
    header, arrays, at = json.loads(data[20 : 20 + length]), {}, 20 + length
    for name, dtype, shape in header["arrays"]:
        arrays[name] = np.frombuffer(data, dtype, math.prod(shape), at).reshape(shape).copy()
        at += arrays[name].nbytes
    return header, arrays


def sealed(like, header, arrays):
    text = json.dumps(header).encode()
    body = like[:12] + struct.pack("<Q", len(text)) + text + b"".join(array.tobytes() for array in arrays.values())
    return body + xxhash.xxh3_64_digest(body)


def places(value, path=(), most=None):
    """The path to each value within JSON, or to the `most` first of each list."""
    for key in value if isinstance(value, dict) else range(len(value))[:most] if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(value[key], (*path, key), most)


def forgeries(data, count):
    rng = random.Random(0)
    for _ in range(count):
        header, arrays = opened(data)
        if rng.random() < 0.4:
            where = rng.choice(list(places(header, most=3)))
            reduce(getitem, where[:-1], header)[where[-1]] = rng.choice(VALUES)
        else:
            array = rng.choice([array for array in arrays.values() if array.size]).reshape(-1)
            at = rng.randrange(len(array))
            near = [] if array.dtype.kind == "f" else [int(array[at]) // 2, int(array[at]) ^ 1, int(array[at]) ^ 8]
            array[at] = rng.choice([-1, 0, 1, 300, 2**31 - 1, *(near or [np.nan, np.inf])])
        yield sealed(data, header, arrays)
