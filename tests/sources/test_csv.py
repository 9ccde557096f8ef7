import bz2
import csv
import gzip
import io
import random
from compression import zstd

import pytest

from extboost.errors import DataError, UsageError
from extboost.options.reading import Reading
from extboost.sources import lines
from extboost.sources.batch import Field, Kind
from extboost.sources.convert import converted
from extboost.sources.open import open_source

CLEAN = "city,amount,y\nZürich,1234.5,1\nNew York,-0.25,0\nOslo,,1\n"
EXPECTED = {"city": ["Zürich", "New York", "Oslo"], "amount": [1234.5, -0.25, None], "y": [1, 0, 1]}
SEMICOLONS = CLEAN.replace(",", ";")
VARIATIONS = {
    "clean": (CLEAN, {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "bars": (CLEAN.replace(",", "|"), {}),
    "decimal commas": (SEMICOLONS.replace(".", ","), {}),
    "declared separator": ("sep=;\n" + SEMICOLONS, {}),
    "byte order mark": ("\ufeff" + CLEAN, {}),
    "crlf": (CLEAN.replace("\n", "\r\n"), {}),
    "cr": (CLEAN.replace("\n", "\r"), {}),
    "no last line end": (CLEAN.rstrip(), {}),
    "spaces": (CLEAN.replace(",", " , "), {}),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n\n  \n"), {}),
    "title": ("Sales by city\n\n" + CLEAN, {}),
    "padded title": ("Sales by city,,\n,,\n" + CLEAN, {}),
    "comment": ("# made on Monday, by hand\n" + CLEAN, {}),
    "skipped rows": ("a,b,c\n1,2\n" + CLEAN, {"skip_rows": 2}),
    "trailing delimiter": (CLEAN.replace("\n", ",\n"), {}),
    "no header": (CLEAN.partition("\n")[2], {"column_names": list(EXPECTED)}),
    "thousands": (CLEAN.replace("1234.5", '"1,234.5"'), {"thousands": ","}),
    "thousands points": (SEMICOLONS.replace(".", ",").replace("1234", "1.234"), {"thousands": "."}),
    "as a spreadsheet shows it": (CLEAN.replace("1234.5", "$1234.50").replace("-0.25", "(25%)"), {}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "gzip": (gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()), {}),
    "zstd": (zstd.compress(CLEAN.encode()), {}),
    "bzip2": (bz2.compress(CLEAN.encode()), {}),
}
FAULTS = {
    "title with a comma": ("Sales, by city\n" + CLEAN, "line 1 has 2 cell.*--skip-rows"),
    "short row": (CLEAN + "\nRome,1\n", "line 6 has 2 cells where 3"),
    "thousands": (CLEAN.replace("1234.5", '"1,234"'), "line 2.*'1,234'.*--decimal and --thousands"),
    "open quote": (CLEAN + '"Rome,1,1\nBern,2,1\n', "line 5: a quote is opened"),
    "other encoding": (CLEAN.encode("cp1252"), "not utf-8 text.*--encoding"),
    "late other encoding": (b"a,b\n" + b"x,1\n" * 50_000 + b"\xfc,1\n", "line 50002 is not utf-8"),
    "utf-16": (CLEAN.encode("utf-16-le"), "--encoding"),
    "repeated name": ("1,1,0\n2,3,4\n", "two columns named '1'.*--no-header"),
    "empty": ("", "holds no rows"),
    "cut gzip": (gzip.compress(CLEAN.encode() * 50)[:-12], "data.csv cannot be read"),
    "spreadsheet": (b"PK\x03\x04....", "save it as CSV"),
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation_gives_the_clean_result(name, read, write):
    content, options = VARIATIONS[name]
    assert read(write(content), **options) == EXPECTED


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_named(name, read, write):
    content, message = FAULTS[name]
    with pytest.raises(DataError, match=message):
        read(write(content))


def test_a_forgotten_header_option_is_suggested(read, write):
    path = write("5,x\n6,y\n")
    with pytest.raises(DataError, match=r"no column 'f0'.*--no-header"):
        read(path, {"f0": "number"})
    assert read(path, no_header=True) == {"f0": [5, 6], "f1": ["x", "y"]}


def test_only_whole_groups_of_thousands_are_joined(read, write):
    with pytest.raises(DataError, match="'1,5'"):
        read(write("a;b\n1,234;1\n1,5;1\n"), thousands=",")


def test_missing_words_are_values_in_text_columns(read, write):
    path = write("x,t\n1,None\nNA,NA\nNaN,a\nnull,\n?,?\n,b\n-999.0,gone\n")
    assert read(path, na_values=["-999", "gone"]) == {
        "x": [1] + [None] * 6,
        "t": ["None", "NA", "a", None, "?", "b", None],
    }


@pytest.mark.parametrize("line", [3, 300_000])
def test_a_stray_word_is_an_error_wherever_it_lies(line, read, write):
    rows = [f"{row % 977},1" for row in range(300_010)]
    rows[line - 2] = "oops,1"
    path = write("x,y\n" + "\n".join(rows))
    with pytest.raises(DataError, match=rf"data.csv, line {line}: column 'x' holds 'oops'.*--na-values.*--categorical"):
        read(path, memory=2**23)


def test_integers_may_turn_to_floats_late(read, write):
    assert read(write("x\n" + "1\n" * 200_000 + "2.5\n"), memory=2**23)["x"][-2:] == [1, 2.5]


@pytest.mark.parametrize("seed", range(6))
def test_quoted_cells_survive_any_cut_into_chunks(seed, write, monkeypatch):
    monkeypatch.setattr(lines, "_LEAST_CHUNK", 61)
    chance = random.Random(seed)
    text, cells, starts = io.StringIO(), [], []
    writer = csv.writer(text, lineterminator=chance.choice(["\n", "\r\n"]))
    writer.writerow(["row", "note"])
    for row in range(300):
        starts.append(text.getvalue().count("\n") + 1)
        if chance.random() < 0.2:
            cells.append("5'11\"")
            text.write(f"{row},{cells[-1]}\n\n")
        else:
            cells.append("".join(chance.choices('ab,"\n é', k=chance.randrange(12))))
            writer.writerow([row, cells[-1]])
    source = open_source(write(text.getvalue()), Reading())
    field = Field("note", Kind.VERBATIM)
    batches = list(source.batches([field], memory=1, threads=2))
    assert [cell for batch in batches for cell in batch.columns["note"].to_pylist()] == cells
    places = [batch.place(row) for batch in batches for row in range(batch.rows)]
    assert [int(place.rpartition(" ")[2]) for place in places] == starts


def test_rows_are_counted_without_columns(write):
    source = open_source(write(CLEAN + ",,\n"), Reading())
    assert sum(batch.rows for batch in source.batches([], memory=2**26, threads=1)) == 4


def test_limits_are_stated(read, write):
    with pytest.raises(DataError, match="line 3 is longer than the limit of 16 MiB"):
        read(write("a,b\n1,2\n" + "x" * (18 * 2**20)))
    with pytest.raises(DataError, match="100,001 columns, and the limit"):
        read(write(",".join(f"c{index}" for index in range(100_001)) + "\n"))
    assert len(read(write("a,b\n1," + "x" * 2**20 + "\n"))["b"][0]) == 2**20


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": ";;"},
        {"encoding": "hex"},
        {"format": "xls"},
        {"decimal": ",", "thousands": ","},
        {"skip_rows": -1},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError, match="--" + list(options)[-1].replace("_", "-")):
        Reading(**options)


def test_a_verbatim_column_is_converted_in_the_dialect_of_its_own_file(tmp_path):
    (tmp_path / "a.csv").write_text("x;y\n1,5;0\n2,25;1\n")
    (tmp_path / "b.csv").write_text("x,y\n3.5,0\n4.125,1\n")
    batches = open_source(tmp_path, Reading()).batches([Field("x", Kind.VERBATIM)], memory=2**26, threads=1)
    numbers = [converted(batch, batch.columns["x"], Field("x", Kind.NUMBER)).tolist() for batch in batches]
    assert numbers == [[1.5, 2.25], [3.5, 4.125]]
