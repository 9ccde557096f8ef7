import numpy as np
import pytest

from extboost.errors import DataError, UsageError


@pytest.mark.parametrize(
    ("labels", "roles", "options", "objective", "classes"),
    [
        ([0.5, 1, 2], [], {}, "reg:squarederror", None),
        ([1, 1, -1], [], {}, "binary:logistic", (-1, 1)),
        ([2.0, 1.0], [], {"positive_label": "1"}, "binary:logistic", (2, 1)),
        ([True, True, False], [], {}, "binary:logistic", (False, True)),
        ([True, False], [], {"positive_label": "false"}, "binary:logistic", (True, False)),
        (["Yes", "Yes", "no"], [], {}, "binary:logistic", ("no", "Yes")),
        (["fraud", "ok", "ok"], [], {}, "binary:logistic", ("ok", "fraud")),
        (["fraud", "ok", "ok"], [], {"positive_label": "ok"}, "binary:logistic", ("fraud", "ok")),
        (["c", "a", "b"], [], {}, "multi:softprob", ("a", "b", "c")),
        ([10, 2, 7], [], {"objective": "multi:softmax", "num_class": 3}, "multi:softprob", (2, 7, 10)),
        ([0, 0.3, 1], [], {"objective": "binary:logistic"}, "binary:logistic", None),
        ([0, 1], ["exposure"], {}, "count:poisson", None),
        ([0, 1], ["group"], {}, "rank:ndcg", None),
    ],
)
def test_choice(task_for, labels, roles, options, objective, classes):
    task = task_for(labels, roles, **options)
    assert (task.objective.name, repr(task.classes)) == (objective, repr(classes))


def test_choices_are_logged(task_for, caplog):
    with caplog.at_level("INFO", "extboost"):
        task_for(["fraud", "ok", "ok"])
    assert "binary:logistic" in caplog.text
    assert "Positive class: 'fraud'" in caplog.text


@pytest.mark.parametrize(
    ("labels", "roles", "options", "error", "message"),
    [
        ([0, 2, 1], [], {"objective": "binary:logistic"}, DataError, "line 1.*is 2.*from 0 to 1"),
        ([3, 1, -1], ["exposure"], {}, DataError, "line 2.*is -1.*0 or more"),
        ([0, 1, 2], [], {"objective": "reg:gamma"}, DataError, "line 0.*above 0"),
        ([0, 40, 2], ["group"], {}, DataError, "line 1.*31"),
        (["a", "b"], [], {"objective": "reg:squarederror"}, DataError, "is text"),
        (["a", "b", "c"], [], {"objective": "binary:logistic"}, DataError, "multi:softprob"),
        (["a"], [], {}, DataError, "two classes or more"),
        (["a", "b", "c"], [], {"num_class": 4}, DataError, "3 classes, not 4"),
        (["a", "b", "c"], ["offset"], {}, UsageError, "all classes alike"),
        (["a", "b"], [], {"positive_label": "c"}, UsageError, "'a' or 'b'"),
        ([1, 2, 3], [], {"positive_label": "1"}, UsageError, "exactly two"),
        ([1, 2, 3], [], {"objective": "reg:squarederor"}, UsageError, "Did you mean 'reg:squarederror'"),
        ([1, 2, 3], [], {"objective": "rank:ndcg"}, UsageError, "--group"),
        ([1, 2, 3], [], {"quantile_alpha": 0.9}, UsageError, "reg:quantileerror"),
        ([1, 2, 3], [], {"quantile_alpha": [0.9, 0.1]}, UsageError, "ascending"),
    ],
)
def test_refusals(task_for, labels, roles, options, error, message):
    with pytest.raises(error, match=message):
        task_for(labels, roles, **options)


def test_text_is_encoded_from_its_stored_position(task_for):
    assert task_for(["a", "b", "c"]).encode(np.array([0.0, 2, 1])).tolist() == [2, 0, 1]  # stored as c, b, a
    assert task_for(["a", "b", "b"]).encode(np.array([0.0, 1])).tolist() == [0, 1]


@pytest.mark.parametrize("classes", [[-1, 1], [1, 2, 3], [0.5, 7, 1e12]])
@pytest.mark.parametrize("unknown", [-5, 1.5, 4, 1e300])
def test_numbers_are_encoded_or_refused(task_for, classes, unknown):
    task = task_for(classes, objective="multi:softprob")
    assert task.encode(np.array(classes[::-1], float)).tolist() == list(range(len(classes)))[::-1]
    with pytest.raises(DataError, match="never saw"):
        task.encode(np.array([*classes, unknown], float))
