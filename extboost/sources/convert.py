"""A column as its source has it, turned into the kind that was asked for."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from extboost.errors import DataError
from extboost.sources.arrays import from_numbers, is_text, one_array, plain_type, present, stored, unwrapped
from extboost.sources.batch import Batch, Field, Kind
from extboost.sources.categories import as_categories, as_strings, unpadded
from extboost.sources.spelling import Parser, Spelling, as_floats, parse_numbers
from extboost.sources.times import LOOKS_LIKE_TIME, parse_times, typed_seconds

type Column = np.ndarray | pa.Array
Place = Callable[[int], str]


def shown(value: object) -> str:
    """A value for a message: quoted, escaped and short."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:60] + "...")


def refuse_nested(where: str, name: str, arrow_type: pa.DataType) -> None:
    if pa.types.is_nested(plain_type(arrow_type)) or pa.types.is_interval(arrow_type):
        raise DataError(
            f"{where}: column {name!r} is nested ({shown(arrow_type)}), and only flat columns can be used. "
            f"Leave it out with --drop {shown(name)}."
        )


def is_time(arrow_type: pa.DataType) -> bool:
    return pa.types.is_temporal(arrow_type) and not pa.types.is_duration(arrow_type)


def convert(column: Column | pa.ChunkedArray, field: Field, spelling: Spelling, place: Place) -> Column:
    """`column` is an Arrow array, or a NumPy array of numbers or booleans."""
    if isinstance(column, np.ndarray):
        if field.kind is Kind.NUMBER:
            return _without_sentinels(np.ascontiguousarray(column, _float_type(column.dtype)), spelling)
        column = from_numbers(column, column == column if column.dtype.kind == "f" else None)
    array = one_array(column)
    if field.kind is Kind.VERBATIM:
        return array
    values_type = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    if values_type.num_fields or isinstance(values_type, pa.BaseExtensionType):
        refuse_nested(place(0), field.name, array.type)
        array = unwrapped(array)
    if field.kind is Kind.CATEGORY:
        return as_categories(array, spelling)
    return _without_sentinels(_floats(array, field, spelling, place), spelling)


def converted(batch: Batch, column: Column, field: Field) -> Column:
    """A verbatim `column` of a source's `batch`, as it would have been read for `field`."""
    assert batch.spelling is not None
    return convert(column, field, batch.spelling, batch.place)


def _float_type(dtype: np.dtype) -> type:
    """The narrower float that holds every value of `dtype`."""
    return np.float32 if dtype.itemsize <= (4 if dtype.kind == "f" else 2) else np.float64


def _without_sentinels(values: np.ndarray, spelling: Spelling) -> np.ndarray:
    for number in spelling.na_numbers:
        values = np.where(values == number, np.nan, values)
    return values


def _floats(array: pa.Array, field: Field, spelling: Spelling, place: Place) -> np.ndarray:
    if array.null_count == len(array):
        return np.full(len(array), np.nan, np.float64 if field.kind is Kind.TIME else np.float32)
    if is_text(plain_type(array.type)):
        return _parsed(array, field, spelling, place)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if is_time(array.type) != (field.kind is Kind.TIME):
        if pa.types.is_floating(array.type) and np.isnan(as_floats(array)).all():
            return as_floats(array)
        wanted = "dates or times" if field.kind is Kind.TIME else "numbers"
        raise DataError(
            f"{place(0)}: column {field.name!r} has type {array.type} here, but holds {wanted} elsewhere. "
            "Give it the same type everywhere."
        )
    if pa.types.is_temporal(array.type):
        return typed_seconds(array)
    if pa.types.is_decimal(array.type):  # by way of text, which rounds as the same number in a CSV file does
        return as_floats(array.cast(pa.string()).cast(pa.float64()))
    values = stored(array)
    is_small = values.dtype.kind in "iu" and int(values.min()) > -(2**24) and int(values.max()) < 2**24
    return as_floats(array, np.float32 if is_small else _float_type(values.dtype))


def _parsed(array: pa.Array, field: Field, spelling: Spelling, place: Place) -> np.ndarray:
    parse: Parser = parse_times if field.kind is Kind.TIME else parse_numbers
    encoded = pa.types.is_dictionary(array.type)
    text = as_strings(array.dictionary if encoded else array)
    values, bad = parse(unpadded(text) if spelling.padded else text, spelling)
    if encoded:
        indices = np.where(present(array.indices), stored(array.indices).astype(np.intp), len(text))
        values, bad = np.append(values, np.nan)[indices], np.append(bad, False)[indices]
    if bad.any():
        row = int(bad.argmax())
        value = text[int(indices[row]) if encoded else row].as_py().strip()
        raise DataError(f"{place(row)}: column {field.name!r} holds {shown(value)}, {_diagnosis(value, field.kind)}")
    return values


def _diagnosis(value: str, kind: Kind) -> str:
    otherwise = "If it means missing, add it to --na-values; if the column holds categories, name it in --categorical."
    if kind is Kind.TIME:
        if re.match(LOOKS_LIKE_TIME, value):
            return (
                "which is ambiguous or impossible as a date. Say how dates are written, "
                f"as in --date-format %d/%m/%Y or --date-format %m/%d/%Y. {otherwise}"
            )
        return f"which is not a date or time. If it is one, give its --date-format. {otherwise}"
    if re.search(r"\d[,.'\s]\d", value) and not re.search("[A-Za-z]{2}", value):
        return f"which is not a plain number. Say how numbers are written with --decimal and --thousands. {otherwise}"
    return f"which is not a number. {otherwise}"
