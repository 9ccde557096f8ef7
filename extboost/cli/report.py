"""`extboost report`, and the `--report` of `train`."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from extboost.cli.display import Display, costs
from extboost.cli.flags import FILES, flags_of
from extboost.cli.inputs import ModelFile, loaded_model
from extboost.errors import ExtboostError, UsageError
from extboost.options.resources import Resources
lazy from extboost.model.model import Model
lazy from extboost.report.timeline import Timeline
lazy from extboost.report.write import reserved

TrainingReport = Annotated[
    str | None, Parameter(group=FILES, help="Also write a web page about the model, and the memory and disks it used.")
]


@flags_of(Resources, Display)
def report(
    *,
    model: ModelFile,
    output: Annotated[str, Parameter(group=FILES, help="Where to write the page.")] = "report.html",
    **given: Any,
) -> None:
    """Write a web page about a model: its learning curves, importance, effects and first tree.

    Example: extboost report --model model.json --output report.html
    """
    started, display = time.monotonic(), Display.taken_from(given)
    with reserved(_apart_from(model, output), Resources(**given).memory) as write:
        write(loaded_model(model, given), None)
    display.summary({"output": output, **costs(started)})


@contextmanager
def reporting(output: str | None, model: str, memory: str | None) -> Iterator[Callable[[Model], None]]:
    """Record the training within. The result takes its model, once that is saved, and writes the page if one is due."""
    if output is None:
        yield lambda trained: None
        return
    with reserved(_apart_from(model, output), memory) as write, ExitStack() as recording:
        timeline = recording.enter_context(Timeline())

        def finish(trained: Model) -> None:
            recording.close()
            try:
                write(trained, timeline)
            except ExtboostError as error:
                raise ExtboostError(f"{error} The model is safe in {model}, for `extboost report`.") from error

        yield finish


def _apart_from(model: str, output: str) -> Path:
    if Path(output).resolve() == Path(model).resolve():
        raise UsageError(f"The report would overwrite the model {model}. Name another file, such as report.html.")
    return Path(output)
