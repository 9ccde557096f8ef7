"""The `extboost` program: parses the command line, and turns each failure into a message and an exit status."""

import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError

import extboost
from extboost.cli import commands, cv, demo, export, report
from extboost.cli.config import configured
from extboost.cli.flags import FLAG_STYLE
from extboost.cli.progress import say
from extboost.cli.signals import Terminated, unwind_on_signals
from extboost.errors import ExtboostError, UsageError
from extboost.options.base import flag
from extboost.options.synonyms import OUR_NAMES
from extboost.runtime.budget import Budget
from extboost.runtime.text import printable

# As a shell reports death by SIGINT, SIGPIPE and SIGTERM.
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143

_USAGES: dict[Callable[..., None], str] = {
    commands.ingest: "SOURCE... --label COLUMN --shards FOLDER... [OPTIONS]",
    commands.train: "(SOURCE... --label COLUMN | --shards FOLDER...) --model FILE [OPTIONS]",
    cv.cv: "(SOURCE... --label COLUMN | --shards FOLDER...) [OPTIONS]",
    commands.predict: "SOURCE... --model FILE [--output FILE] [OPTIONS]",
    commands.evaluate: "SOURCE... --model FILE [OPTIONS]",
    report.report: "--model FILE [--output FILE] [OPTIONS]",
    export.export: "--model FILE [--format xgboost|treelite|text] [--output FILE] [OPTIONS]",
    commands.info: "(--shards FOLDER... | --model FILE) [OPTIONS]",
    commands.verify: "--shards FOLDER... [OPTIONS]",
    commands.bench_io: "--shards FOLDER... [OPTIONS]",
    demo.demo: "[OPTIONS]",
}


def _app() -> App:
    app = App(name="extboost", help=extboost.__doc__, help_format="plaintext", default_parameter=FLAG_STYLE)
    for place, (command, usage) in enumerate(_USAGES.items()):
        name = command.__name__.replace("_", "-")
        app.command(command, name=name, sort_key=place, usage=f"extboost {name} {usage}")
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        with configured(arguments, _USAGES) as line:
            _refuse_bare_condition(line)
            command, bound, _ = _app().parse_args(line, print_error=False, exit_on_error=False)
            command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        return _fail(_likely_slip(arguments) or error, UsageError.exit_status)
    except ExtboostError as error:
        return _fail(error, error.exit_status)
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else error.strerror or error, 1)
    except MemoryError:
        return _fail("The machine ran out of memory. Give --memory a figure that it can spare.", 1)
    except KeyboardInterrupt as stop:
        say("Stopped.")
        return TERMINATED if isinstance(stop, Terminated) else INTERRUPTED
    return 0


def _refuse_bare_condition(arguments: Sequence[str]) -> None:
    """Its other words would be taken for sources."""
    for option, sign in zip(arguments, arguments[2:], strict=False):
        if option in ("--where", "--valid-where") and sign in (
            "=",
            "==",
            "!=",
            "<",
            "<=",
            ">",
            ">=",
            "in",
            "is",
            "not",
        ):
            raise UsageError(f'The condition after {option} goes in quotes, as in {option} "fare > 0".')


def _likely_slip(arguments: Sequence[str]) -> str | None:
    """A better message than the parser's, for a command line that it refused."""
    if len(arguments) > 1 and arguments[0] == "info" and not arguments[1].startswith("-"):
        return f"Say what {arguments[1]} is: a store (info --shards FOLDER...) or a model (info --model FILE)."
    for typed in (argument.partition("=")[0] for argument in arguments if argument.startswith("--")):
        if ours := OUR_NAMES.get(typed[2:].replace("-", "_")):
            return f"There is no option {typed}. Did you mean {flag(ours)}?"
    return None


def _fail(cause: object, status: int) -> int:
    say(f"Error: {printable(cause)}")
    return status


class _HideUnneeded:
    """pyarrow and numba import pandas and SciPy if they are installed, which would eat into time and --memory."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(f"The command line does without {name}.", name=name)


def _keep_lean() -> None:
    """Settings for a process that runs nothing but extboost."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses BLAS, which would start a thread a core
    sys.meta_path.insert(0, _HideUnneeded())
    Budget.covers_the_process = True
    gc.set_threshold(50_000)  # importing and compiling make many objects and little garbage


def main() -> NoReturn:
    _keep_lean()
    unwind_on_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal's encoding lacks
    status = run(sys.argv[1:])
    if status:  # Python would flush on exit, and complain a second time of a closed pipe or a full disk
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # spares the exit a sweep over all that numba has built
    sys.exit(status)
