"""Charts of how training went: by round, and by the clock."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from extboost.model.model import Model
from extboost.options.resources import MIB
from extboost.report.charts import COLOURS, GREY, card, legend, new_figure
from extboost.report.markup import Html, html, name
from extboost.report.timeline import Timeline
from extboost.runtime.text import size

_FEW_ROUNDS = 30


def learning_cards(model: Model) -> Iterator[Html]:
    for metric in dict.fromkeys(metric for curves in model.history.values() for metric in curves):
        curves = {title: each[metric] for title, each in model.history.items() if metric in each}
        axes, note = _by_round(list(curves.values())), legend(list(curves))
        if model.best_round is not None:
            axes.axvline(model.best_round, color=GREY, linewidth=1, linestyle="--")
            note = html(t"{note} The dashed line is the best round, {model.best_round}.")
        yield card(name(metric), axes, note)
    gains = np.reshape([tree.gain.sum() for tree in model.trees], (-1, model.task.objective.outputs)).sum(axis=1)
    if (gains > 0).any():
        axes = _by_round([gains.tolist()])
        if gains.max() > 100 * gains[gains > 0].min():
            axes.set_yscale("log", nonpositive="mask")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.minorticks_off()
        yield card(Html("Gain of each round"), axes, "How much its splits improved the fit to the training rows.")


def _by_round(curves: list[list[float]]) -> Axes:
    axes = new_figure().subplots()
    for scores in curves:
        axes.plot(scores, marker="." if len(scores) <= _FEW_ROUNDS else "")
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.set_xlabel("round")
    return axes


def timeline_cards(timeline: Timeline, boosting_seconds: float | None, limit: int | None) -> Iterator[Html]:
    """The last `boosting_seconds` are shaded. `limit` is a budget for the whole process."""
    samples = timeline.samples
    seconds = np.array([each.seconds for each in samples])
    resident = np.array([each.resident_bytes for each in samples])
    axes, times = _by_time(seconds, boosting_seconds)
    unit, scale = ("GiB", 1024 * MIB) if resident.max() > 4096 * MIB else ("MiB", MIB)
    axes.plot(times, resident / scale)
    axes.fill_between(times, resident / scale, color=COLOURS[0], alpha=0.1, linewidth=0)
    note = f"At most {size(int(resident.max()))} when sampled."
    if limit and limit < 4 * resident.max():  # a far larger one would flatten the curve
        axes.axhline(limit / scale, color=COLOURS[3], linewidth=1, linestyle="--")
        note += f" The dashed line is the budget, {size(limit)}."
    axes.set(ylabel=unit, ylim=(0, 1.05 * axes.get_ylim()[1]))
    yield card(Html("Resident memory"), axes, note)

    kinds = [kind for kind in samples[0].bytes_read if all(kind in each.bytes_read for each in samples)]
    if kinds:
        axes, times = _by_time(seconds, boosting_seconds)
        read = [np.diff([each.bytes_read[kind] for each in samples]) for kind in kinds]
        for counts in read:
            axes.stairs(counts / MIB / np.maximum(np.diff(seconds), 1e-3), times, baseline=None, linewidth=1.3)
        axes.set(ylabel="MiB/s", ylim=(0, None))
        totals = [f"{kind}: {size(int(counts.sum()))}" for kind, counts in zip(kinds, read, strict=True)]
        yield card(Html("Reading"), axes, legend(totals))


def _by_time(seconds: np.ndarray, boosting_seconds: float | None) -> tuple[Axes, np.ndarray]:
    """Axes, and the times in their unit."""
    unit, scale = (
        ("hours", 3600) if seconds[-1] > 3 * 3600 else ("minutes", 60) if seconds[-1] > 300 else ("seconds", 1)
    )
    axes, times = new_figure().subplots(), seconds / scale
    axes.set_xlabel(unit)
    axes.margins(x=0)
    if boosting_seconds:
        start = max(times[-1] - boosting_seconds / scale, 0)
        axes.axvspan(start, times[-1], color=GREY, alpha=0.08, linewidth=0)
        axes.set_title("boosting is shaded", loc="right", color=GREY, fontsize=8)
    return axes, times
