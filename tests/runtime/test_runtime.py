import threading

import pytest

from extboost.errors import BudgetError
from extboost.runtime.budget import Budget
from extboost.runtime.files import published
from extboost.runtime.team import Team


def test_a_refusal_names_a_budget_that_would_do():
    with pytest.raises(BudgetError, match=r"Sorting does not fit in 512M") as refusal:
        Budget.of("512M").require(2**30, "Sorting")
    enough = str(refusal.value).split()[-1].rstrip(".")
    assert 2**30 <= Budget.of(enough).free() < 1.2 * 2**30


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), published(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("model.json", "earlier")]


def test_a_team_does_each_item_once_and_passes_errors_on():
    done = []
    with Team(5) as team:
        team.share(lambda member, item: done.append(item), list(range(1000)))
        with pytest.raises(ZeroDivisionError):
            team.run(lambda member: 1 / (member - 3), 5)
    assert sorted(done) == list(range(1000))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("extboost-compute")]
