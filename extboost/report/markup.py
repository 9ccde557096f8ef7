"""HTML in which every value is text unless it is already `Html`, and the spelling of names and numbers."""

import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from html import escape
from itertools import accumulate
from string.templatelib import Template

import numpy as np

from extboost.model.feature import Feature
from extboost.runtime.text import printable
from extboost.sources.batch import Kind


class Html(str):
    """Markup that is safe to put in a page as it is."""


def html(template: Template) -> Html:
    parts = (part if isinstance(part, str) else _safe(part.value, part.format_spec) for part in template)
    return Html("".join(parts))


def _safe(value: object, spec: str) -> str:
    return value if isinstance(value, Html) else escape(printable(format(value, spec)))


def joined(parts: Iterable[Html]) -> Html:
    return Html("\n".join(parts))


def name(text: object, width: int = 48) -> Html:
    """A column name or value, shortened to `width`, and whole in its tooltip."""
    return html(t'<bdi title="{text}">{shortened(text, width)}</bdi>')


def shortened(text: object, width: int) -> str:
    """At most `width` columns of printable text. The middle goes, since long names often differ only at the end."""
    whole = printable(text) if str(text).strip() else repr(text)
    widths = [1 + (unicodedata.east_asian_width(each) in "WF") for each in whole]
    if sum(widths) <= width:
        return whole
    tail = sum(total <= width // 3 for total in accumulate(reversed(widths)))
    head = sum(total < width - width // 3 for total in accumulate(widths))
    return f"{whole[:head]}…{whole[len(whole) - tail :]}"


def value_text(feature: Feature, value: float) -> str:
    """A threshold, with just the digits that tell it from its neighbours."""
    if feature.kind is Kind.TIME:
        with suppress(OverflowError):
            return str(datetime(1970, 1, 1) + timedelta(seconds=float(value))).removesuffix(" 00:00:00")
    with np.errstate(over="ignore"):
        exact = float(value if feature.keeps_64_bits else str(np.float32(value)))
    return str(exact).removesuffix(".0")


def signed(value: float) -> str:
    return f"{value:+,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:+.3g}"
