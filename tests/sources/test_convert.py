from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.open import open_source

MOMENT = datetime(2024, 2, 13, 23, 5, 10, 250_000, tzinfo=UTC)
MIDNIGHT = datetime(2024, 2, 13, tzinfo=UTC).timestamp()


def test_one_instant_is_one_number(read, write):
    typed = [pa.array([MOMENT], pa.timestamp(unit, zone)) for unit in ("ms", "us", "ns") for zone in (None, "+09:00")]
    written = [
        "2024-02-13T23:05:10.25Z",
        "2024-02-13 23:05:10.250",
        "2024-02-14T00:35:10.25+01:30",
        "2024/2/13 23:05:10.25 UTC",
        "13.02.2024 23:05:10.25",
        '"Feb 13, 2024 11:05:10.25 PM"',
        "13-FEB-2024 18:05:10.25 -0500",
    ]
    files = [write(f"t,y\n{cell},1\n", f"{index}.csv") for index, cell in enumerate(written)]
    together = write("t,y\n" + "".join(f"{cell},1\n" for cell in written))
    values = read([*(pa.table({"t": column}) for column in typed), *files, together], {"t": "time"})["t"]
    assert values == [MOMENT.timestamp()] * 20


def test_dates(read, write):
    tables = [pa.table({"t": pa.array([date(2024, 2, 13), None], kind)}) for kind in (pa.date32(), pa.date64())]
    assert read([*tables, write("t\n13 February 2024\nNA\n")])["t"] == [MIDNIGHT, None] * 3


@pytest.mark.parametrize(("cell", "pattern"), [("02/13/2024", "%m/%d/%Y"), ("13/2/24", "%d/%m/%y")])
def test_an_ambiguous_date_needs_a_format(cell, pattern, read, write):
    path = write(f"t\n{cell}\n{cell} 01:00\n")
    with pytest.raises(DataError, match=r"line 2.*--date-format"):
        read(path)
    assert read(path, date_format=pattern)["t"] == [MIDNIGHT, MIDNIGHT + 3600]


def test_an_impossible_date_is_refused(read, write):
    with pytest.raises(DataError, match=r"line 3.*'2024-02-30'"):
        read(write("t\n2024-02-13\n2024-02-30\n"))


def test_numbers_and_times_do_not_stand_in_for_each_other(read):
    with pytest.raises(DataError, match="type int64 here, but holds dates"):
        read({"t": np.array([1_700_000_000])}, {"t": "time"})


def test_a_category_has_one_text_in_every_format(read, write):
    columns = [
        pa.array([7, None], pa.int8()),
        pa.array([7.0, float("nan")]),
        np.array([7, np.nan], np.float32),
        pa.array([Decimal("7.00"), None]),
        pa.array(["7.0", ""]).dictionary_encode(),
        pa.array([b"7", None]),
        pa.array(["7", None], pa.string_view()),
    ]
    data = [*({"c": column} for column in columns), write("c,y\n 7.0,1\n,1\n")]
    assert read(data, {"c": "category"})["c"] == ["7", None] * 8
    data = [
        {"c": np.array([2**53 + 1])},
        {"c": np.array([0.1], np.float32)},
        {"c": np.array([True])},
        write("c\nFALSE\n"),
    ]
    assert read(data, {"c": "category"})["c"] == ["9007199254740993", "0.1", "true", "false"]


def test_dictionaries_are_matched_by_value(read):
    tables = [pa.table({"c": pa.array(values).dictionary_encode()}) for values in (["a", "b"], ["é", None, "a"])]
    assert read(iter(tables))["c"] == ["a", "b", "é", None, "a"]


def test_numbers_keep_their_values(read, write):
    values = [20180130.0, 20180131.0, 1e-49, 1e300, float("inf"), float("-inf")]
    assert read(write("\n".join(["x", *map(repr, values)])))["x"] == values
    assert read({"x": np.array([20180131], np.int32)})["x"] == [20180131]


def test_float32_is_not_copied():
    values = np.arange(10, dtype=np.float32)
    for data in ({"x": values}, pa.table({"x": values})):
        source = open_source(data, Reading())
        (batch,) = source.batches(source.infer(["x"]), memory=2**26, threads=1)
        assert batch.columns["x"].dtype == np.float32
        assert np.shares_memory(batch.columns["x"], values)


def test_slices_with_nulls(read):
    table = pa.table({"b": [True, None, False] * 7, "n": [1, None, 3] * 7, "s": ["7.0", None, "x"] * 7}).slice(10, 3)
    assert read(table) == {"b": [None, 0, 1], "n": [None, 3, 1], "s": [None, "x", "7"]}
