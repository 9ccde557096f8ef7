"""Drawing with matplotlib, as inline SVG. Text stays text, so the browser's fonts supply any script."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from extboost.report.markup import Html, html, joined, name

COLOURS = ("#2563b8", "#e07b1a", "#1a9670", "#c8405a", "#8458c0", "#8a6240", "#35aed0", "#9aa020")
GREY = "#66707e"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "extboost",  # the same page for the same model
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": "#c5cbd4",
    "axes.labelcolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#eceef2",
    "xtick.color": "#c5cbd4",
    "xtick.labelcolor": GREY,
    "ytick.labelcolor": GREY,
    "ytick.left": False,
    "lines.linewidth": 1.6,
}


@contextmanager
def drawing() -> Iterator[None]:
    """Our style in place of the user's, which might hand names to LaTeX."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        yield


def new_figure() -> Figure:
    return Figure(figsize=(5.2, 2.9), layout="constrained")


def card(title: Html, axes: Axes, note: Html | str = "") -> Html:
    """The figure of `axes` under a title."""
    figure, drawn = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    figure.savefig(drawn, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    figure.clear()
    svg = drawn.getvalue()
    svg = re.sub(r'<g id="\w+"', "<g", svg[svg.index("<svg") :])  # every figure would have the same ids
    return html(t"<figure><h3>{title}</h3>{Html(svg)}<figcaption>{note}</figcaption></figure>")


def legend(labels: Sequence[object]) -> Html:
    """Names for the colours in order. As HTML, it wraps however many and long they are."""
    keys = (
        html(t'<span class="key"><i style="background:{COLOURS[place % len(COLOURS)]}"></i>{name(label)}</span>')
        for place, label in enumerate(labels)
    )
    return joined(keys)
