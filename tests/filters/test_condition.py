import random

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from extboost import UsageError
from extboost.filters.condition import Condition
from extboost.options.reading import Reading
from extboost.sources.open import open_source

ROWS = 400


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)

    def gapped(values):
        return pa.array(values, mask=rng.random(ROWS) < 0.15)

    return pa.table(
        {
            "id": np.arange(ROWS),
            "a": gapped(rng.integers(-3, 4, ROWS)),
            "b": gapped(rng.integers(-6, 7, ROWS) / 2),
            "city": gapped(rng.choice(["Oslo", "Rome", "St John's", "Århus"], ROWS)),
            "at": gapped(np.datetime64("2023-02-13", "s") + rng.integers(0, 96, ROWS) * 3600),
            "paid": gapped(rng.random(ROWS) < 0.5),
            "small": np.float32([0.1, 0.2] * (ROWS // 2)),
            "drop off": np.arange(ROWS) % 5,
        }
    )


def passing(table, text, categorical=()):
    source = open_source(table, Reading())
    condition = Condition.on_source([text], source, categorical, [])
    batches = source.batches(condition.fields, memory=2**26, threads=1)
    return np.flatnonzero(np.concatenate([condition.holds(batch.columns) for batch in batches])).tolist()


def random_condition(rng, depth):
    if depth and rng.random() < 0.7:
        left, right = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        return rng.choice([f"{left} and {right}", f"{left} OR {right}", f"not ({left})", f"({left} or {right})"])
    sign = rng.choice(["=", "==", "!=", "<>", "<", "<=", ">", ">="])
    return rng.choice(
        [
            f"a {sign} {rng.randint(-3, 3)}",
            f"{rng.randint(-4, 4) / 2} {sign} b",
            f"a {sign} b",
            f"city {sign} '{rng.choice(['Oslo', 'Paris', "St John''s", 'Århus'])}'",
            f"`at` {sign} '2023-02-15{rng.choice(['', ' 08:00:00'])}'",
            f"paid = {rng.choice(['true', 'False'])}",
            f"{rng.choice(['a', 'city', '`at`'])} is {rng.choice(['', 'not '])}null",
            f"a {rng.choice(['', 'not '])}in (0, -1, 3)",
            f"city {rng.choice(['', 'not '])}in ('Rome', 'Århus')",
            f"`drop off` {sign} 2",
        ]
    )


def test_conditions_pass_the_rows_that_sql_does(table):
    rng, database = random.Random(0), duckdb.connect()
    database.register("rows", table)
    for _ in range(300):
        text = random_condition(rng, 3)
        expected = database.sql(f"select id from rows where {text.replace('`', '"')} order by id").fetchall()
        assert passing(table, text) == [row for (row,) in expected], text


@pytest.mark.parametrize(
    ("text", "plainly"),
    [
        ("-1 < a <= 2", "a > -1 and a <= 2"),
        ("(a > 0) & ~(b > 1) | (a == -3)", "a > 0 and not b > 1 or a = -3"),
        ('city in ["Oslo", "Rome",]', "city = 'Oslo' or city = 'Rome'"),
        ("a is not None", "a >= -3"),
        ("small == 0.1", "small < 0.15"),
        ("small in (0.1, 7) and small >= 0.1 and not small > 0.1", "small < 0.15"),
        ("id < 1_0", "id <= 9"),
        (" or ".join(f"id = {n}" for n in range(0, 6000, 2)), "small < 0.15"),
    ],
    ids=range(8),
)
def test_other_spellings_mean_the_same(table, text, plainly):
    assert passing(table, text) == passing(table, plainly) != []


def test_a_number_finds_its_category(table):
    assert passing(table, "a in (1, 2.0)", ["a"]) == passing(table, "a = 1 or a = 2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a >", "expected a column or a value, at the end"),
        ("a > 1 b < 2", "expected and, or, or the end, at 'b < 2'"),
        ("a == null", "is null"),
        ("ctiy = 'Oslo'", "Did you mean 'city'"),
        ("city = Paris", "Text goes in quotes"),
        ('"drop off" > 1', "in backticks"),
        ("city > 3", "has no order"),
        ("a > '1'", "Drop the quotes"),
        ("at > 20230215", "Write a date in quotes"),
        ("at > '01/02/2023'", "Write a date in quotes"),
        ("at > 2023-02-15", "a date goes in quotes"),
        ("a < city", "cannot be compared"),
        ("id = 9007199254740993", "--categorical"),
        ("city = ''", "is null"),
        ("__import__('os').getcwd()", "expected one of"),
        ("(" * 500 + "a > 1" + ")" * 500, "nested"),
    ],
    ids=range(16),
)
def test_a_faulty_condition_is_explained(table, text, message):
    with pytest.raises(UsageError, match=message):
        passing(table, text)
