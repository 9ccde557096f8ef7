import pytest


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        (["yes", "Yes", "no"], {}, "separate classes"),
        (["<=50K", "<=50K.", ">50K"], {}, "--strip-label '.'"),
        (["a", "b", "y"], {}, "header line"),
        (["a", "b", "NA"], {}, "often means missing"),
        ([0, 1, 2], {}, "multi:softprob"),
        ([1, 2, 3, 4], {}, "1 to 4"),
        (["A", "A+", "A-", "<5", ">5", "1.5", "15"], {}, None),
        ([0, 1, 2], {"objective": "reg:squarederror"}, None),
        ([0, 1, 3], {}, None),
        ([2, 3, 4], {}, None),
        (list(range(101)), {}, None),
    ],
)
def test_doubtful_labels(task_for, caplog, labels, options, expected):
    task_for(labels, **options)
    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert [expected in warning for warning in warnings] == [True] * bool(expected)
