"""The `export` command."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from extboost.cli.display import Display
from extboost.cli.flags import FILES, flags_of
from extboost.cli.inputs import ModelFile, loaded_model
from extboost.cli.progress import showing_progress
from extboost.errors import UsageError
from extboost.options.resources import Resources
from extboost.options.scoring import STANDARD_OUTPUT
lazy from extboost.interop.export import write_export

Format = Annotated[
    Literal["xgboost", "treelite", "text"],
    Parameter(group=FILES, help="XGBoost's JSON, the same without the names of categories, or readable trees."),
]
Output = Annotated[
    str,
    Parameter(
        group=FILES,
        help="Where to write. NAME.json gets NAME.mapping.json beside it. Default: text is printed.",
        show_default=False,
    ),
]


@flags_of(Resources, Display)
def export(*, model: ModelFile, format: Format = "xgboost", output: Output = STANDARD_OUTPUT, **given: Any) -> None:
    """Write a model for XGBoost and Treelite, or as readable text.

    Example: extboost export --model model.json --format xgboost --output xgb.json
    """
    display = Display.taken_from(given)
    Resources(**given)  # checked, so that a script can pass the same flags to every command
    is_piped = format == "text" and output == STANDARD_OUTPUT
    if is_piped and display.json:
        raise UsageError("--json and the trees cannot share standard output. Name a file with --output.")
    with showing_progress(quiet=display.quiet, bars=False):
        report = write_export(loaded_model(model, given), output, format, source=Path(model))
    if not is_piped:
        display.summary(report)
