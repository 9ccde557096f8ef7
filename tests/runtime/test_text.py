import json

import numpy as np
import pytest

from extboost.runtime.text import cell, printable, strict_json


def test_control_characters_are_spelled_out_and_letters_kept():
    assert printable("é 名\x1b[2J\x9b\u202e\n") == r"é 名\x1b[2J\x9b\u202e\n"


def test_json_has_no_nan_and_takes_numpy_values():
    document = {"scores": [float("nan"), np.float32("inf"), np.float32(0.5)], "rows": np.int64(3), 1: np.arange(2)}
    assert json.loads(strict_json(document)) == {"scores": [None, None, 0.5], "rows": 3, "1": [0, 1]}


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("bytes_read", 1023, "1,023 B"),
        ("peak_bytes", 3 * 2**29, "1.5 GiB"),
        ("seconds", 1.26, "1.3 s"),
        ("seconds", 125, "2 min 5 s"),
        ("seconds", 7260, "2 h 1 min"),
        ("missing_share", 0.125, "12.5%"),
        ("rows", 1234567, "1,234,567"),
        ("rmse", float("nan"), "nan"),
    ],
)
def test_a_key_tells_the_unit(key, value, expected):
    assert cell(key, value) == expected
