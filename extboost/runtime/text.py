"""Values as the text that a person or a program reads."""

import json
import math
from collections.abc import Mapping
from typing import Any


def printable(text: object) -> str:
    """`text` with its control characters spelled out, so that a column name cannot drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def size(count: float) -> str:
    power = min(max(int(count).bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:,.1f} {' KMGT'[power]}iB" if power else f"{count:,.0f} B"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


def amount(count: float, unit: str) -> str:
    return size(count) if unit == "bytes" else f"{count:,.0f} {unit.removesuffix('s') if count == 1 else unit}"


def rate(per_second: float, unit: str) -> str:
    if unit == "bytes":
        return f"{size(per_second)}/s"
    if per_second >= 1e6:
        return f"{per_second / 1e6:,.1f}M {unit}/s"
    return f"{per_second:,.0f} {unit}/s" if per_second >= 10 else f"{per_second:.2g} {unit}/s"


def cell(key: str, value: Any) -> str:
    """One value of a report. Its key tells the unit."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return ", ".join(f"{printable(name)} {cell(key, each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(cell(key, each) for each in value)
    if not isinstance(value, int | float) or not math.isfinite(value):
        return printable(value)
    words = key.split("_")
    if "bytes" in words:
        return rate(value, "bytes") if key.endswith("_per_second") else size(value)
    if "seconds" in words:
        return duration(value)
    if "share" in words:
        return f"{value:.1%}"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.6g}"


def strict_json(document: Any) -> str:
    """JSON that any parser takes: NaN and the infinities, for which it has no spelling, become null."""
    return json.dumps(_plain(document), allow_nan=False, indent=2, default=str)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # a NumPy array or scalar
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
