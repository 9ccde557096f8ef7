import pyarrow as pa
import pytest

from extboost.binning.bins import Vocabulary
from extboost.model.model import Feature
from extboost.sources.batch import Kind


@pytest.mark.parametrize("encoded", [False, True])
@pytest.mark.parametrize(
    ("values", "has_rare", "expected"),
    [
        ([None, "a", "B", "B", "B"] * 40_000, False, "75% of the values of 'c', such as 'B'"),
        (["a", None, None] * 50, False, None),
        (["a"] * 90 + ["B"] * 10, False, None),
        (["B"] * 19, False, None),
        (["a", "B"] * 200, True, None),
        ([None, "B"] * 200, True, "100% of the values of 'c', such as 'B'"),
    ],
)
def test_one_warning_for_a_column_of_new_categories(make_model, caplog, values, has_rare, expected, encoded):
    model = make_model(features=(Feature("c", Kind.CATEGORY, vocabulary=Vocabulary(("a", "b"), has_rare)),))
    model.predict({"c": pa.array(values).dictionary_encode() if encoded else values})
    assert [expected in message for message in caplog.messages] == [True] * bool(expected)
