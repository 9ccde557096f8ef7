"""Which reader a file needs. Its content decides, since data sets often come without a telling extension."""

import re
from importlib import import_module

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources.extras import Extended, side_files
from extboost.sources.lines import decoded_head
from extboost.sources.locations import File, Pipe
from extboost.sources.part import Part

_MAGIC = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\xff\xff\xff\xff": "arrow", b"\x93NUMPY": "npy"}
_BY_EXTENSION = {"parquet": "parquet|pq", "arrow": "arrows?|feather|ipc", "npy": "npy", "libsvm": "(lib)?svm|svmlight"}
# A reader is imported when it is needed, since each brings a part of pyarrow, or the compiler.
_READERS = {
    "parquet": "ParquetPart",
    "csv": "CsvPart",
    "arrow": "ArrowPart",
    "jsonl": "JsonLinesPart",
    "libsvm": "LibsvmPart",
    "npy": "NpyPart",
}
_LIBSVM_ROW = re.compile(r"([-+.\d][^\s:;]*|nan)?((^|\s+)(qid|\d+):[^\s,;]*)+")
_HEAD = 2**16


def open_part(location: File | Pipe, reading: Reading, position: int = 0) -> Part:
    """`position` is the file's place in its source."""
    name = reading.format or _format_of(location, reading)
    if isinstance(location, Pipe) and name in ("parquet", "npy"):
        raise DataError(f"{location.name} holds {name}, which cannot be read from a pipe. Give the file's path.")
    part = getattr(import_module(f"extboost.sources.{name}"), _READERS[name])(location, reading)
    if isinstance(location, Pipe) or not (part.names or part.is_sparse):
        return part
    sides = side_files(location) if reading.side_files else {}
    if reading.side_files and not sides:
        raise DataError(f"{location.name} has no .weight or .query file beside it. Add one, or leave out --side-files.")
    return Extended(part, location, sides, position) if sides or location.partition else part


def _format_of(location: File | Pipe, reading: Reading) -> str:
    magic = location.head(8)
    for start, name in _MAGIC.items():
        if magic.startswith(start):
            return name
    for name, extensions in _BY_EXTENSION.items():  # so that a damaged file is reported as what it was meant to be
        if re.search(rf"\.({extensions})$", location.name):
            return name
    if re.search(r"\.[ct]sv(\.\w{2,3})?$", location.name, re.IGNORECASE):
        return "csv"
    lines = decoded_head(location, reading, _HEAD).splitlines()[reading.skip_rows :]
    rows = [row for line in lines if (row := line.partition("#")[0].strip())]
    if rows and re.match(r'\{\s*("|\}|$)|\[\s*(\{|$)', rows[0]):
        return "jsonl"
    first_with_features = next((row for row in rows if not re.fullmatch(r"[-+.\deE]+", row)), "")
    return "libsvm" if _LIBSVM_ROW.match(first_with_features[:200]) and "," not in first_with_features else "csv"
