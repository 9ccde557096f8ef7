import random

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from extboost.errors import DataError
from extboost.options.reading import Reading
from extboost.sources import lines
from extboost.sources.open import open_source


def random_number(chance):
    value = chance.choice([chance.random(), chance.gauss(0, 1e6), 10 ** chance.uniform(-300, 300), 0.0, 1.0])
    text = format(value, chance.choice([".17g", "+.3f", ".0f", ".6e", ".15g", ".14f", "E"]))
    return chance.choice([text, text, text, ".5", "-7.", "inf", "9007199254740993", "0.1000000000000000055511"])


def random_file(chance):
    """The text, and each row's label, query and entries according to Python's own float()."""
    text, rows = "1 qid:0 0:1\n", [(1.0, 0, {0: 1.0})]
    for _ in range(chance.randrange(200)):
        label, query = random_number(chance), chance.choice([3, 2**53, 2**53 + 1, 2**63 - 1])
        indices = chance.sample(range(chance.choice([12, 2**31 - 1])), chance.randrange(8))
        entries = {index: random_number(chance) for index in (indices if chance.random() < 0.1 else sorted(indices))}
        tokens = [label, f"qid:{query}", *(f"{index}:{value}" for index, value in entries.items())]
        text += chance.choice([" ", "\t", "  "]).join(tokens)
        text += chance.choice(["\n", "\n", "\r\n", " \n\n", " # 1:2 é\n", "#\n# a comment\n"])
        rows.append((float(label), query, {index: float(value) for index, value in entries.items()}))
    return text, rows


@pytest.mark.parametrize("seed", range(30))
def test_random_files_are_read_exactly(seed, read, write, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(lines, "_LEAST_CHUNK", chance.choice([50, 1000, 2**18]))
    text, rows = random_file(chance)
    result = read(write(text.rstrip() if seed % 2 else text, "rows"), {"label": "number", "qid": "verbatim"}, memory=1)
    assert list(zip(result["label"], result["qid"], result["sparse"], strict=True)) == rows
    assert all(list(row) == sorted(row) for row in result["sparse"])


def strictly_parsed(line):
    tokens = line.split()
    if tokens and ":" not in tokens[0]:
        float(tokens.pop(0))
    pairs = [token.split(":") for token in tokens]
    entries = {int(index): float(value) for index, value in pairs if index.isdigit()}
    if len(entries) < len(pairs):
        raise ValueError(line)
    return entries


@pytest.mark.parametrize("seed", range(5))
def test_damaged_lines_are_refused_or_read_as_python_reads_them(seed, read, write):
    chance = random.Random(seed)
    for _ in range(100):
        line = list("1 3:0.25 17:-4e2 250:12")
        for _ in range(2):
            line[chance.randrange(len(line))] = chance.choice("0123456789:.e+ xq")
        path = write("0 1:1\n" + "".join(line), "rows.svm")
        try:
            expected = strictly_parsed("".join(line))
        except ValueError:
            with pytest.raises(DataError, match="line 2"):
                read(path)
        else:
            assert read(path)["sparse"][1] == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:1 2:3", "gives index 2 twice"),
        ("1,2 3:1", "'1,2' is not a number"),
        ("1 4294967297:1", "'4294967297:1' is not index:value"),
        ("1 -1:1", "'-1:1' is not index:value"),
        ("1 qid:99999999999999999999 1:1", "nor qid:number"),
    ],
)
def test_a_bad_line_is_named(line, message, read, write):
    with pytest.raises(DataError, match=f"rows, line 3.*{message}"):
        read(write(f"1 1:1\n\n{line}\n", "rows"))


def test_any_numbered_column_can_be_had_dense(read, write):
    path = write("+1\n-1 0:2 5:3\n5:4\n", "rows")
    source = open_source(path, Reading())
    assert (source.names, source.default_label, source.default_group, source.is_sparse) == (
        ("label",),
        "label",
        None,
        True,
    )
    result = read(path, {"label": "category", "f5": "number", "f0": "category", "f900": "number"})
    del result["sparse"]
    assert result == {"label": ["1", "-1", None], "f5": [0, 3, 4], "f0": ["0", "2", "0"], "f900": [0, 0, 0]}


@pytest.mark.parametrize("name", ["agaricus/agaricus.txt.train", "news20/news20.t.gz", "lambdarank/rank.test"])
def test_public_sets_agree_with_scikit_learn(name, public_data):
    matrix, labels = load_svmlight_file(str(public_data / name), zero_based=True)
    source = open_source(public_data / name, Reading())
    batches = list(source.batches(source.infer(["label"]), memory=2**26, threads=2))
    assert np.array_equal(np.concatenate([batch.columns["label"] for batch in batches]), labels)
    assert np.array_equal(np.concatenate([np.diff(batch.sparse.starts) for batch in batches]), np.diff(matrix.indptr))
    assert np.array_equal(np.concatenate([batch.sparse.columns for batch in batches]), matrix.indices)
    assert np.array_equal(np.concatenate([batch.sparse.values for batch in batches]), matrix.data)
