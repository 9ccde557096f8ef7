import numpy as np
import pytest

from extboost.options.reading import Reading
from extboost.sources.batch import Field, Kind
from extboost.sources.open import open_source


def _plain(column):
    """Python values, with None for missing, so that == compares them."""
    values = column.tolist()
    return [None if value != value else value for value in values] if isinstance(column, np.ndarray) else values


def _read(data, kinds=None, *, memory=64 * 2**20, threads=2, categorical=(), **options):
    """Every column as a list; the rows of a sparse source are dictionaries under "sparse"."""
    source = open_source(data, Reading(**options))
    if kinds is None:
        fields = source.infer(source.names, categorical)
    else:
        fields = [Field(name, Kind(kind)) for name, kind in kinds.items()]
    result = {field.name: [] for field in fields}
    for batch in source.batches(fields, memory=memory, threads=threads):
        for name, column in batch.columns.items():
            assert len(column) == batch.rows
            result[name] += _plain(column)
        if batch.sparse is not None:
            starts, columns, values = batch.sparse.starts, batch.sparse.columns, batch.sparse.values
            assert (starts.dtype, columns.dtype, starts[0], len(starts)) == (np.int64, np.int32, 0, batch.rows + 1)
            rows = map(slice, starts[:-1], starts[1:], strict=True)
            pairs = (zip(columns[row].tolist(), _plain(values[row]), strict=True) for row in rows)
            result.setdefault("sparse", []).extend(map(dict, pairs))
    return result


@pytest.fixture
def read():
    return _read


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
