"""Between NumPy, Python and Arrow by way of buffers: pyarrow's own conversions import pandas if it is installed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_LETTERS = ((pa.types.is_floating, "f"), (pa.types.is_unsigned_integer, "u"))
_TEXT_TYPES = frozenset(
    [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view()]
)


def plain_type(arrow_type: pa.DataType) -> pa.DataType:
    """The type of the values, without any encoding around them."""
    if isinstance(arrow_type, pa.BaseExtensionType):
        return plain_type(arrow_type.storage_type)
    if pa.types.is_dictionary(arrow_type) or pa.types.is_run_end_encoded(arrow_type):
        return plain_type(arrow_type.value_type)
    return arrow_type


def unwrapped(array: pa.Array) -> pa.Array:
    """The values in their `plain_type`."""
    if isinstance(array, pa.ExtensionArray):
        return unwrapped(array.storage)
    if pa.types.is_run_end_encoded(array.type):
        return unwrapped(pc.run_end_decode(array))
    return unwrapped(array.dictionary_decode()) if pa.types.is_dictionary(array.type) else array


def data_columns(schema: pa.Schema) -> list[str]:
    """All but the row labels that pandas stores with a filtered frame."""
    return [name for name in schema.names if not name.startswith("__index_level_")]


def is_text(arrow_type: pa.DataType) -> bool:
    return arrow_type in _TEXT_TYPES or pa.types.is_fixed_size_binary(arrow_type)


def _unpack(bits: pa.Buffer, array: pa.Array) -> np.ndarray:
    first, skipped = divmod(array.offset, 8)
    unpacked = np.unpackbits(np.frombuffer(bits, np.uint8)[first:], count=skipped + len(array), bitorder="little")
    return unpacked[skipped:].view(bool)


def present(array: pa.Array) -> np.ndarray:
    """Which entries are not null."""
    if array.null_count in (0, len(array)):
        return np.full(len(array), array.null_count == 0)
    return _unpack(array.buffers()[0], array)


def stored(array: pa.Array) -> np.ndarray:
    """The values of a fixed-width array, without a copy. What lies under a null is arbitrary."""
    if len(array) == 0:
        return np.empty(0, bool if array.type == pa.bool_() else np.int64)
    if array.type == pa.bool_():
        return _unpack(array.buffers()[1], array)
    letter = next((letter for has_letter, letter in _LETTERS if has_letter(array.type)), "i")
    width = array.type.byte_width
    return np.frombuffer(array.buffers()[1], f"{letter}{width}", len(array), array.offset * width)


def true_at(flags: pa.Array) -> np.ndarray:
    """A boolean array in which null counts as false."""
    return stored(flags) & present(flags)


def _pack(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def from_numbers(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    data = _pack(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if valid is None else _pack(valid)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def from_strings(strings: Sequence[str | None]) -> pa.Array:
    encoded = [(string or "").encode(errors="backslashreplace") for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    validity = _pack(np.array([string is not None for string in strings], bool))
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def text_bytes(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and the bytes of a string array that is not empty."""
    _, offsets, data = text.buffers()
    return np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset), np.frombuffer(data or b"", np.uint8)


def repeated(value: str | None, rows: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(from_numbers(np.zeros(rows, np.int32)), from_strings([value]))


def one_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else joined(column.chunks)


def joined(arrays: Sequence[pa.Array]) -> pa.Array:
    """Arrays of one type, end to end."""
    try:
        return pa.concat_arrays(arrays)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:  # dictionaries that hold nulls, or outgrow their indices
        if not pa.types.is_dictionary(arrays[0].type):
            raise
        return pa.concat_arrays([array.dictionary_decode() for array in arrays])
