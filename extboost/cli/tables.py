"""Lays out a report, the same one that --json prints, for reading."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from extboost.runtime.text import cell, printable

MOST_ROWS = 100
_NEVER_CUT = ("segments", "classes")  # they are the answer, and not details


def lines(report: Mapping[str, Any]) -> Iterator[str]:
    """Single values first, then a table for each list of records and a section for each mapping."""
    present = {key: value for key, value in report.items() if value not in (None, [], (), {})}
    nested = {key: value for key, value in present.items() if isinstance(value, Mapping) or _is_records(value)}
    single = [[_heading(key), _shortened(key, value)] for key, value in present.items() if key not in nested]
    yield from _aligned(single, right=[False, False])
    for key, value in nested.items():
        yield ""
        yield _heading(key)
        yield from (
            f"  {line}".rstrip() for line in (lines(value) if isinstance(value, Mapping) else _table(key, value))
        )


def _is_records(value: Any) -> bool:
    return isinstance(value, list | tuple) and isinstance(value[0], Mapping)


def _heading(key: str) -> str:
    """A key without the unit at its end, which the value shows."""
    plain = {"bytes": "size", "seconds": "time"}.get(key, key).removesuffix("_bytes_per_second")
    return printable(plain).removesuffix("_bytes").replace("_seconds", " time").replace("_", " ")


def _shortened(key: str, value: Any) -> str:
    if isinstance(value, list | tuple) and len(value) > MOST_ROWS:
        return f"{cell(key, value[:MOST_ROWS])} {_more(value)}"
    return cell(key, value)


def _more(items: Sequence[Any]) -> str:
    return f"and {len(items) - MOST_ROWS:,} more (--json lists all)"


def _table(name: str, records: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    shown = records if name in _NEVER_CUT else records[:MOST_ROWS]
    keys = list(dict.fromkeys(key for record in shown for key in record))
    body = [[cell(key, record.get(key)) for key in keys] for record in shown]
    numeric = [any(isinstance(record.get(key), int | float) for record in shown) for key in keys]
    yield from _aligned([[_heading(key) for key in keys], *body], right=numeric)
    if len(records) > len(shown):
        yield _more(records)


def _aligned(rows: list[list[str]], right: list[bool]) -> Iterator[str]:
    """Padded, never wrapped or cut, so that a name can be copied and a line found with grep."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        cells = [gap + text if flush else text + gap for text, gap, flush in zip(row, gaps, right, strict=True)]
        yield "  ".join(cells).rstrip()
