from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pytest
from cyclopts import App, CycloptsError

from extboost.cli.flags import FLAG_STYLE, Sources, flags_of


@dataclass(frozen=True, kw_only=True)
class Inherited:
    shift: float = 0.5
    """Moves [things] along."""


@dataclass(frozen=True, kw_only=True)
class SampleOptions(Inherited):
    count: int = 1
    name: str | None = None
    memory: str | int | None = None
    bins: int | Literal["all"] = 256
    mode: Literal["auto", "none"] = "auto"
    folders: Sequence[str | Path] = ()
    quantiles: float | Sequence[float] = 0.5
    constraints: Mapping[str, int] | Sequence[int] | None = None
    anything: Any = None
    objective: Callable[[float], float] | str | None = None
    metrics: Sequence[str | Callable[[float], float]] = ()
    hooks: Sequence[Callable[[], None]] = ()
    no_header: bool = False
    shuffle: bool = True


@flags_of(SampleOptions)
def sample(*sources: Sources, **given):
    return sources, given


app = App(default_parameter=FLAG_STYLE, default_command=sample, help_format="plaintext")


def parsed(line):
    command, bound, _ = app.parse_args(line, print_error=False, exit_on_error=False)
    return command(*bound.args, **bound.kwargs)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", {}),
        ("--shift -1e-3 --count -2", {"shift": -0.001, "count": -2}),
        ("--count 1e6", {"count": 1_000_000}),
        ("--name null", {"name": "null"}),
        ("--name None", {"name": "None"}),
        ("--name -", {"name": "-"}),
        ("--memory 512M", {"memory": "512M"}),
        ("--bins 64", {"bins": 64}),
        ("--bins all --mode none", {"bins": "all", "mode": "none"}),
        ("--folders d1/ d2/ --count 3", {"folders": ["d1/", "d2/"], "count": 3}),
        ("--folders -999 - '' NA --folders more", {"folders": ["-999", "-", "", "NA", "more"]}),
        ("--folders [a]", {"folders": ["[a]"]}),
        ("--quantiles 0.1 0.9", {"quantiles": [0.1, 0.9]}),
        ("--constraints price=-1 age=1", {"constraints": ["price=-1", "age=1"]}),
        ("--anything 7 --objective 8 --metrics auc 9", {"anything": "7", "objective": "8", "metrics": ["auc", "9"]}),
        ("--no-header --no-shuffle", {"no_header": True, "shuffle": False}),
    ],
)
def test_a_command_receives_what_was_typed_and_nothing_else(line, expected):
    assert parsed(line) == ((), expected)


def test_a_dash_is_a_source():
    assert parsed("a.csv - --no-header b.csv") == (("a.csv", "-", "b.csv"), {"no_header": True})


@pytest.mark.parametrize(
    "line",
    [
        "--count 1.5",
        "--count inf",
        "--count nan",
        "--bins 2.5",
        "--count",
        "--folders",
        "--mode zip",
        "--no-no-header",
        "--cout 1",
        "--hooks f",
    ],
)
def test_what_does_not_fit_is_refused(line):
    with pytest.raises(CycloptsError):
        parsed(line)


def test_help_has_the_docstrings_under_the_name_of_their_class(capsys):
    app.help_print([])
    page = capsys.readouterr().out
    assert page.index("Inherited") < page.index("Moves [things] along.") < page.index("Sample options")
    assert "--empty-" not in page
