"""One text for each category, whichever format or type it arrives in.

Every rule looks at a single value, never at its column, so a value is spelled alike in training and in prediction.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from extboost.runtime.jit import kernel
from extboost.sources.arrays import from_numbers, from_strings, is_text, present, stored, text_bytes, true_at
from extboost.sources.spelling import Spelling, trim

_RESPELLINGS = ((r"^(0|-?[1-9]\d*)\.0$", r"\1"), (r"^(True|TRUE)$", "true"), (r"^(False|FALSE)$", "false"))


def as_categories(array: pa.Array, spelling: Spelling) -> pa.Array:
    """Text or dictionary-encoded text, in which only the indices hold nulls."""
    if array.null_count == len(array):
        return pa.nulls(len(array), pa.string())
    if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
        array = pc.dictionary_encode(array.cast(pa.float32()) if array.type == pa.float16() else array)
    if not pa.types.is_dictionary(array.type):
        return _canonical(array, spelling)
    indices = array.indices.cast(pa.int32())
    words = _canonical(array.dictionary, spelling)
    if words is not array.dictionary or words.null_count:  # respelling may have merged values, or made them missing
        distinct = pc.dictionary_encode(words)
        indices, words = distinct.indices.take(indices), distinct.dictionary
    return pa.DictionaryArray.from_arrays(indices, words, safe=False)


def as_strings(text: pa.Array) -> pa.Array:
    """Any of Arrow's text and binary types as plain strings. Bytes that are not UTF-8 become escapes."""
    try:
        return text if text.type == pa.string() else text.cast(pa.string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return _each(text, lambda value: value.decode(errors="backslashreplace"))


def _each(array: pa.Array, spell: Callable[..., str]) -> pa.Array:
    return from_strings([None if value is None else spell(value) for value in array.to_pylist()])


def _canonical(values: pa.Array, spelling: Spelling) -> pa.Array:
    if is_text(values.type):
        return _respelled(as_strings(values), spelling)
    if pa.types.is_floating(values.type):
        numbers = zip(stored(values), present(values), strict=True)
        text = from_strings([float_text(number) if given else None for number, given in numbers])
    elif pa.types.is_decimal(values.type):
        text = pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$|(\.\d*[1-9])0+$", r"\1")
    else:
        text = values.cast(pa.string())
    return _without_missing(text, spelling) if spelling.na_values else text


def _without_missing(text: pa.Array, spelling: Spelling) -> pa.Array:
    missing = true_at(pc.is_in(text, value_set=from_strings(["", *map(str.strip, spelling.na_values)])))
    return pc.if_else(from_numbers(missing), pa.nulls(len(text), pa.string()), text)


def float_text(number: float | np.floating) -> str | None:
    if number != number:
        return None
    return str(int(number)) if abs(float(number)) < 2.0**64 and number == int(number) else str(number)


def _respelled(text: pa.Array, spelling: Spelling) -> pa.Array:
    if len(text) == 0:
        return text
    has_empty, has_suspect, has_padded = _hints(text)
    if has_padded:
        text = unpadded(text)
        has_empty, has_suspect, _ = _hints(text)
    if spelling.decimal == ",":
        text = pc.replace_substring_regex(text, r"^(-?\d+),(\d+)$", r"\1.\2")
        has_suspect = True
    if has_suspect:
        for pattern, replacement in _RESPELLINGS:
            text = pc.replace_substring_regex(text, pattern, replacement)
    return _without_missing(text, spelling) if has_empty or spelling.na_values else text


def unpadded(text: pa.Array) -> pa.Array:
    """Cells without the spaces around them. After a space, a CSV parser leaves a cell's quotes on."""
    if not _may_be_padded(text):
        return text
    if true_at(pc.starts_with(text, ' "')).any():
        text = pc.replace_substring_regex(text, r'^ "([^"]*)" *$', r"\1")
    return trim(text)


def _may_be_padded(text: pa.Array) -> bool:
    if len(text) == 0:
        return False
    offsets, data = text_bytes(text)
    return bool((data[offsets[0] : offsets[-1]].view(np.int8) <= ord(" ")).any())  # a blank, or not ASCII


def _hints(text: pa.Array) -> tuple[bool, bool, bool]:
    """Whether any text is empty, whether any may need respelling, and whether any may be padded."""
    if len(text) == 0:
        return False, False, False
    offsets, data = (part.view() for part in text_bytes(text))
    offsets.flags.writeable = data.flags.writeable = False  # so that the kernel is compiled once
    return _scan_endings(offsets, data)


@kernel
def _scan_endings(offsets: np.ndarray, data: np.ndarray) -> tuple[bool, bool, bool]:
    """A look at the first byte and the last two, which costs a hundredth of a regular expression."""
    has_empty = has_suspect = has_padded = False
    for text in range(1, len(offsets)):
        start, stop = offsets[text - 1], offsets[text]
        has_empty |= start == stop
        if stop > start:  # a blank, or the first or last byte of a no-break space
            first, last = data[np.uint64(start)], data[np.uint64(stop - 1)]
            has_padded |= (min(first, last) <= 0x20) | (first | 0x20 == 0xE2) | (last == 0xA0) | (last == 0xAF)
        if stop - start > 2:
            ending = data[np.uint64(stop - 2)] << 8 | data[np.uint64(stop - 1)] | 0x2020  # in lower case
            has_suspect |= (ending == 0x2E30) | (ending == 0x7565) | (ending == 0x7365)  # .0, ue, se
    return has_empty, has_suspect, has_padded
