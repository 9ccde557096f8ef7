"""What is being learned."""

from dataclasses import dataclass

from extboost.options.base import Options


@dataclass(frozen=True, kw_only=True)
class LossOptions(Options):
    objective: str | None = None
    """The loss to minimise. Default: chosen from the label."""
    positive_label: str | None = None
    """Which of two labels is the positive class."""
