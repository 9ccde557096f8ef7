"""A chart of one feature's effect: steps along a number, or a row for each category."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from extboost.report.charts import COLOURS, GREY, card, new_figure
from extboost.report.effects import Effect
from extboost.report.markup import Html, name, shortened, value_text
from extboost.sources.batch import Kind

MOST_CATEGORIES = 12
_FEW_CUTS = 3
_LABEL_WIDTH = 26
_TICK_CHARACTERS = 44  # as many as fit side by side


def effect_card(effect: Effect) -> Html:
    if effect.feature.vocabulary:
        axes, note = _categories(effect)
    elif len(effect.cuts) <= _FEW_CUTS:
        axes, note = _ranges(effect), ""
    else:
        axes, note = _steps(effect)
    return card(name(effect.feature.name, 56), axes, note)


def _categories(effect: Effect) -> tuple[Axes, str]:
    assert effect.feature.vocabulary
    values, margins = effect.feature.vocabulary.values, effect.margins
    named = margins[:, : len(values)]
    highest, lowest = np.argsort(-named.max(axis=0), kind="stable"), np.argsort(named.min(axis=0), kind="stable")
    extremes = list(dict.fromkeys(np.column_stack([highest, lowest]).ravel().tolist()))[:MOST_CATEGORIES]
    shown = sorted(extremes, key=lambda code: -margins[0, code])
    others = ["any other", "missing"] if effect.feature.vocabulary.has_rare else ["missing or new"]
    labels = [shortened(values[code], _LABEL_WIDTH) for code in shown]
    axes = _rows(labels, others, margins[:, [*shown, *range(len(values), margins.shape[1])]])
    return axes, f"The highest and lowest of {len(values):,} categories." if len(shown) < len(values) else ""


def _ranges(effect: Effect) -> Axes:
    cuts = [value_text(effect.feature, cut) for cut in effect.cuts]
    between = (f"≥ {low}, < {high}" if len(low) < 8 else f"≥ {low}\n< {high}" for low, high in pairwise(cuts))
    labels = [f"< {cuts[0]}", *between, f"≥ {cuts[-1]}"] if cuts else ["any value"]
    others = ["missing"] if _may_be_missing(effect) else []
    return _rows(labels, others, effect.margins[:, : len(labels + others)])


def _may_be_missing(effect: Effect) -> bool:
    """If training had no missing values, where they go was never learnt."""
    return effect.feature.seen is None or effect.feature.seen.missing_share > 0


def _rows(labels: list[str], others: list[str], margins: np.ndarray) -> Axes:
    """Bars for one output, or dots for several. `others` come last, in italics, unlike a category of that name."""
    axes, places = new_figure().subplots(), np.arange(margins.shape[1])
    if len(margins) == 1:
        axes.use_sticky_edges = False
        axes.barh(places, margins[0], 0.62, color=[COLOURS[0]] * len(labels) + ["#a9b1bd"] * len(others))
    else:
        for shift, output in zip(np.linspace(-0.18, 0.18, len(margins)), margins, strict=True):
            axes.plot(output, places + shift, "o", markersize=4.5)
    axes.set_yticks(places, labels + others)
    for label in axes.get_yticklabels()[len(labels) :]:
        label.set_fontstyle("italic")
    axes.set_ylim(len(places) - 0.4, -0.6)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.grid(axis="y", visible=len(margins) > 1)
    axes.locator_params(axis="x", nbins=5)
    return axes


def _steps(effect: Effect) -> tuple[Axes, str]:
    if _may_be_missing(effect):
        axes, missing = new_figure().subplots(1, 2, sharey=True, width_ratios=(11, 1))
        missing.plot([0], effect.margins[:, -1:].T, "o", markersize=5)
        missing.axhline(0, color=GREY, linewidth=0.8, zorder=1)
        missing.set_xticks([0], ["missing"], fontstyle="italic")
    else:
        axes = new_figure().subplots()
    by_rank = effect.feature.kind is Kind.TIME or _needs_ranks(effect.cuts)
    places = np.arange(len(effect.cuts)) if by_rank else effect.cuts
    overhang = (places[-1] - places[0]) / 20
    edges = [places[0] - overhang, *places, places[-1] + overhang]
    for output in effect.margins:
        axes.step(edges, [*output[:-1], output[-2]], where="post")
    axes.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    axes.set_xlim(edges[0], edges[-1])
    if not by_rank:
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        return axes, ""
    labels = [value_text(effect.feature, cut).replace(" ", "\n") for cut in effect.cuts]
    count = min(max(_TICK_CHARACTERS // max(len(label.partition("\n")[0]) for label in labels), 2), 7, len(labels))
    ticks = np.linspace(0, len(labels) - 1, count).round().astype(int)
    axes.set_xticks(ticks, [labels[tick] for tick in ticks])
    return axes, "The model's thresholds are spaced evenly, so the axis is not linear."


def _needs_ranks(cuts: np.ndarray) -> bool:
    """Whether a linear axis would squeeze most of the thresholds into a corner, or lose their digits."""
    low, high = np.quantile(cuts / 2, [0.2, 0.8], method="nearest")  # halved, or their distance might overflow
    span, largest = cuts[-1] / 2 - cuts[0] / 2, abs(cuts).max()
    return bool(high - low < 0.2 * span or span < 1e-4 * largest or largest > 1e100)
