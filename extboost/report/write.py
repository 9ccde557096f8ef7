"""Writing the page: what can go wrong is found out first, since a training may come between that and the drawing."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from extboost.errors import ExtboostError, UsageError
from extboost.options.resources import MIB, Resources
from extboost.report.timeline import Timeline
from extboost.runtime.budget import Budget
from extboost.runtime.files import published
lazy from extboost.ingestion.workspace import release_freed_memory
lazy from extboost.model.model import Model, given_model
lazy from extboost.report.page import page_of

_DRAWING_BYTES = 80 * MIB  # matplotlib and its figures
_NODE_BYTES = 200  # the largest tree, as Python lists


def write_report(
    model: Model | str | Path | Any,
    output: str | Path,
    *,
    timeline: Timeline | None = None,
    memory: str | int | None = None,
) -> None:
    """Write one self-contained web page about `model`. The file appears whole or not at all.

    A `timeline` that was recorded around the training adds charts of its memory and reading.
    """
    with reserved(Path(output), Resources(memory=memory).memory) as write:
        write(given_model(model), timeline)


@contextmanager
def reserved(path: Path, memory: str | int | None) -> Iterator[Callable[[Model, Timeline | None], None]]:
    """Claim `path` now, without loading matplotlib into the budget. The result draws and writes the page."""
    if find_spec("matplotlib") is None:
        raise UsageError("A report needs matplotlib. Install it with: pip install matplotlib")
    with ExitStack() as claim:

        def finish(model: Model, timeline: Timeline | None) -> None:
            gc.collect()
            release_freed_memory()  # what training has freed
            budget = Budget.of(memory)
            nodes = max((len(tree.left) for tree in model.trees), default=0)
            budget.require(_DRAWING_BYTES + _NODE_BYTES * nodes, "Drawing the report")
            page = page_of(model, timeline, budget.limit if memory and budget.covers_the_process else None)
            with _writing(path), claim:
                _refuse_other_files(path)
                output.write(page.encode())

        with _writing(path):
            _refuse_other_files(path)
            output = claim.enter_context(published(path))
        yield finish


def _refuse_other_files(path: Path) -> None:
    """Only a web page is ever replaced, so no model or data is lost, whatever it is called."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"A report is a web page, so its name must end in .html, unlike {path}.")
    if path.exists() and not (path.is_file() and _is_empty_or_markup(path)):
        raise UsageError(f"{path} exists and is not a web page, so it was not replaced. Name another file.")


def _is_empty_or_markup(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4096).lstrip()[:1] in (b"", b"<")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ExtboostError(f"The report cannot be written to {path}: {error.strerror}.") from error
