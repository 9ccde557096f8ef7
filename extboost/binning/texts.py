"""Text as 64-bit hashes, taken straight from Arrow's buffers, and a table to look them up in."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from extboost.runtime.jit import helper, kernel

NULL = np.uint64(0)  # no text has this hash
_U = np.uint64


@helper
def _mix(state: np.uint64) -> np.uint64:
    """SplitMix64's finaliser, a bijection in which each bit affects all the others."""
    state = (state ^ (state >> _U(30))) * _U(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> _U(27))) * _U(0x94D049BB133111EB)
    return state ^ (state >> _U(31))


@helper
def _word(data: np.ndarray, at: np.uint64) -> np.uint64:
    word = _U(0)
    for byte in range(8):  # compiles to one load
        word |= _U(data[at + _U(byte)]) << _U(8 * byte)
    return word


@kernel
def _hash(offsets: np.ndarray, data: np.ndarray, hashes: np.ndarray) -> None:
    for text in range(_U(len(hashes))):
        at, stop = _U(offsets[text]), _U(offsets[text + _U(1)])
        state = _mix(stop - at + _U(0x9E3779B97F4A7C15))
        while at + _U(8) <= stop:
            state = _mix(state ^ _word(data, at))
            at += _U(8)
        tail = _U(0)
        if at + _U(8) <= _U(len(data)):
            tail = _word(data, at) & ((_U(1) << _U(8) * (stop - at)) - _U(1))
        else:
            for byte in range(stop - at):
                tail |= _U(data[at + _U(byte)]) << _U(8 * byte)
        hashes[text] = max(_mix(state ^ tail), _U(1))


@kernel
def _probe(
    hashes: np.ndarray, slots: np.ndarray, keys: np.ndarray, origins: np.ndarray, count: int, found: np.ndarray
) -> int:
    """Write the position of each hash among the first `count` keys to `found`, and return the new count.

    An absent hash is appended if there are `origins` to note it in, and otherwise gets `count`.
    `slots`, a power of two long and never full, holds positions plus one.
    """
    mask = _U(len(slots) - 1)
    for at in range(_U(len(hashes))):
        wanted = hashes[at]
        slot = wanted & mask
        while slots[slot] and keys[_U(slots[slot]) - _U(1)] != wanted:
            slot = (slot + _U(1)) & mask
        if slots[slot]:
            found[at] = slots[slot] - 1
        else:
            found[at] = count
            if len(origins):
                keys[count], origins[count] = wanted, at
                count += 1
                slots[slot] = count
    return count


@kernel
def _count_rows(numbers: np.ndarray, indices: np.ndarray, by_row: np.ndarray, counts: np.ndarray) -> None:
    """Give each row its number, through `indices` if there are any, and add it to `counts`."""
    for row in range(_U(len(by_row))):
        number = numbers[min(_U(indices[row]), _U(len(numbers) - 1)) if len(indices) else row]
        by_row[row] = number
        counts[number] += 1


@kernel
def _gather(codes: np.ndarray, indices: np.ndarray, by_row: np.ndarray) -> None:
    for row in range(_U(len(by_row))):
        by_row[row] = codes[min(_U(indices[row]), _U(len(codes) - 1))]


class HashTable:
    """Numbers distinct hashes in the order in which they were added."""

    def __init__(self, capacity: int) -> None:
        self._slots = np.zeros(1 << max(3 * capacity // 2, 4096).bit_length(), np.uint32)
        self._keys = np.empty(capacity, np.uint64)
        self._origins = np.empty(capacity, np.uint32)
        self._count = 0

    @property
    def keys(self) -> np.ndarray:
        return self._keys[: self._count]

    @property
    def origins(self) -> np.ndarray:
        """Where each key first stood in the array that added it."""
        return self._origins[: self._count]

    def add(self, hashes: np.ndarray) -> np.ndarray:
        """Their numbers. All additions together must not exceed the capacity."""
        found = np.empty(len(hashes), np.uint32)
        self._count = _probe(hashes, self._slots, self._keys, self._origins, self._count, found)
        return found

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Their numbers, or the count of keys for an absent one."""
        found = np.empty(len(hashes), np.uint32)
        _probe(hashes, self._slots, self._keys, self._origins[:0], self._count, found)
        return found


@dataclass(frozen=True)
class HashedTexts:
    """A text column. Dictionary-encoded rows are not expanded, so that work is done once for each text."""

    texts: pa.Array | None  # None once only the hashes matter
    hashes: np.ndarray  # one for each text; NULL may follow
    indices: np.ndarray | None  # into `hashes`, by row

    @classmethod
    def of(cls, column: pa.Array | HashedTexts) -> HashedTexts:
        if isinstance(column, HashedTexts):
            return column
        if not pa.types.is_dictionary(column.type):
            return cls(column, _hashes_of(column), None)
        if len(column.dictionary) > 2 * len(column):
            return cls.of(column.dictionary_decode())
        index_type = column.type.index_type
        dtype = f"{'i' if pa.types.is_signed_integer(index_type) else 'u'}{index_type.byte_width}"
        indices = _buffer(column, 1, dtype)[column.offset :][: len(column)].astype(np.int32, copy=False)
        if column.indices.null_count:
            indices = np.where(_validity(column), indices, len(column.dictionary))
        return cls(column.dictionary, np.append(_hashes_of(column.dictionary), NULL), indices)

    def __getitem__(self, rows: slice) -> HashedTexts:
        assert self.indices is not None
        return HashedTexts(self.texts, self.hashes, self.indices[rows])

    def count_rows(self, numbers: np.ndarray, by_row: np.ndarray, counts: np.ndarray) -> None:
        """Given a number for each hash, write each row's to `by_row` and count it."""
        _count_rows(numbers, self._kernel_indices(), by_row, counts)

    def codes_by_row(self, codes: np.ndarray) -> np.ndarray:
        """`by_row` for uint32, several times as fast."""
        if self.indices is None:
            return codes
        by_row = np.empty(len(self.indices), np.uint32)
        _gather(codes, self._kernel_indices(), by_row)
        return by_row

    def _kernel_indices(self) -> np.ndarray:
        """Always read-only int32, so that a kernel is compiled once."""
        indices = np.empty(0, np.int32) if self.indices is None else self.indices.astype(np.int32, copy=False).view()
        indices.flags.writeable = False
        return indices

    def by_row(self, by_text: np.ndarray) -> np.ndarray:
        return by_text if self.indices is None else by_text.take(self.indices, mode="clip")


def row_hashes(column: pa.Array) -> np.ndarray:
    hashed = HashedTexts.of(column)
    return hashed.by_row(hashed.hashes)


def hash_strings(strings: tuple[str, ...]) -> np.ndarray:
    encoded = [string.encode() for string in strings]
    hashes = np.empty(len(encoded), np.uint64)
    _hash(np.cumsum([0, *map(len, encoded)], dtype=np.int64), np.frombuffer(b"".join(encoded), np.uint8), hashes)
    return hashes


def take(column: pa.Array, positions: np.ndarray) -> pa.Array:
    # Built from buffers, since pa.array would import pandas.
    buffer = pa.py_buffer(np.ascontiguousarray(positions, np.int64))
    return column.take(pa.Array.from_buffers(pa.int64(), len(positions), [None, buffer]))


def _hashes_of(texts: pa.Array) -> np.ndarray:
    hashes = np.empty(len(texts), np.uint64)
    if not len(texts):
        return hashes
    if not pa.types.is_string(texts.type):
        texts = texts.cast(pa.large_string())
    offsets = _buffer(texts, 1, "i4" if pa.types.is_string(texts.type) else "i8")[texts.offset :][: len(texts) + 1]
    _hash(offsets.astype(np.int64), _buffer(texts, 2, "u1"), hashes)
    if texts.null_count:
        hashes *= _validity(texts)
    return hashes


def _buffer(array: pa.Array, number: int, dtype: str) -> np.ndarray:
    buffer = memoryview(array.buffers()[number] or b"").toreadonly()
    return np.frombuffer(buffer, dtype, buffer.nbytes // np.dtype(dtype).itemsize)


def _validity(array: pa.Array) -> np.ndarray:
    bits = np.unpackbits(_buffer(array, 0, "u1")[array.offset // 8 :][: len(array) // 8 + 2], bitorder="little")
    return bits[array.offset % 8 :][: len(array)].view(bool)
