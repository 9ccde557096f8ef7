"""When a checkpoint is written, and whether one may be resumed or replaced."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from extboost.binning.bins import Bins
from extboost.boosting import checkpoint_file
from extboost.boosting.checkpoint_file import Heading
from extboost.boosting.recipe import DATA, VALIDATION_DATA
from extboost.boosting.standing import Standing
from extboost.errors import DataError, ExtboostError, UsageError
from extboost.options.base import flag
from extboost.options.training import TrainOptions
from extboost.runtime.files import draft_of, published
from extboost.runtime.progress import log

_SECONDS_WORTH_KEEPING = 60
_DIGESTS = {DATA: "other data", VALIDATION_DATA: "other validation data", "init_model": "another --init-model"}


class Checkpoints:
    """Without a model path it keeps none. The claim on that path keeps other trainings away from this one too."""

    def __init__(self, options: TrainOptions) -> None:
        self._options = options
        self._path = None if options.model is None else Path(f"{options.model}.checkpoint")
        self._recipe: dict[str, Any] = {}
        self._outputs = 0
        self._unsaved: Standing | None = None
        self._began = self._saved_at = time.monotonic()
        if self._path and self._path.exists() and not options.resume:
            self._refuse_to_replace(self._path)

    @staticmethod
    def _refuse_to_replace(path: Path) -> None:
        with suppress(DataError):  # a damaged one is of no use to anyone
            heading = checkpoint_file.read_heading(path)
            if heading.seconds >= _SECONDS_WORTH_KEEPING:
                raise UsageError(
                    f"{path} holds {heading.rounds:,} rounds of a training that did not finish. "
                    "Add --resume to continue it, or delete that file to start again."
                )

    def begin(
        self, recipe: dict[str, Any], bins: Bins, outputs: int, curves: list[tuple[str, str]], last: int
    ) -> Standing | None:
        """Where the training stood, if it is being resumed. It is to end after `last` rounds."""
        if self._unsaved:  # this process is taking it up again
            if recipe != self._recipe:
                raise DataError("The data changed while it was being trained on. Train again when it is still.")
            return self._unsaved.alone(outputs)
        self._recipe, self._outputs = recipe, outputs
        self._began = self._saved_at = time.monotonic()
        if not (self._path and self._options.resume):
            return None
        if not self._path.exists():
            log.info("There is no %s, so training starts from its first round.", self._path)
            return None
        heading = checkpoint_file.read_heading(self._path)
        for name, value in recipe.items():
            if (earlier := heading.recipe.get(name)) != value:
                cause = _DIGESTS.get(name) or f"{flag(name)} {earlier}, not {value}"
                raise UsageError(
                    f"{self._path} is from a training with {cause}. Repeat that training's command with --resume, "
                    "or delete the file to start again."
                )
        if heading.rounds > last:
            raise UsageError(f"{self._path} holds {heading.rounds:,} rounds already. Raise --rounds, or delete it.")
        standing = checkpoint_file.read_standing(self._path, bins, outputs, curves)
        log.info("Resuming after %s rounds.", f"{standing.rounds:,}")
        self._began -= heading.seconds
        return standing

    @property
    def rounds(self) -> int:
        """How many the latest standing has."""
        return self._unsaved.rounds if self._unsaved else 0

    def note(self, standing: Standing) -> None:
        self._unsaved = standing
        if time.monotonic() - self._saved_at >= self._options.checkpoint_seconds:
            self._save()

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Keep the finished rounds if the block fails, and remove the checkpoint if it does not."""
        try:
            yield
        except BaseException:
            if self._path and (standing := self._unsaved):
                with suppress(ExtboostError):  # the first failure is the one to report
                    self._save()
                    log.warning("%s holds %s rounds. Continue with --resume.", self._path, f"{standing.rounds:,}")
            raise
        if self._path:
            for path in (self._path, draft_of(self._path)):
                with suppress(OSError):  # the model is safe, and a resumed run would only write it again
                    path.unlink()

    def _save(self) -> None:
        if not (self._path and (standing := self._unsaved)):
            return
        heading = Heading(self._recipe, standing.rounds, time.monotonic() - self._began)
        try:
            with published(self._path) as file:
                checkpoint_file.write(file, heading, standing, self._outputs)
        except OSError as error:
            raise ExtboostError(
                f"The checkpoint cannot be written to {self._path}: {error.strerror}. "
                "Free some space, and add --resume."
            ) from error
        self._saved_at = time.monotonic()
