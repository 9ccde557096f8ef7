"""Dates and times, typed or written, as seconds since 1970 in UTC. A time without a zone is taken to be UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from extboost.sources.arrays import from_numbers, present, stored
from extboost.sources.spelling import Spelling, trim

_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DAY = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, len(name))}
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})\\.?"
_DAY_OF_MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
# Spellings that can mean only one day. 01/02/2024 is not among them, whatever the rest of its column holds,
# since a file to be scored later might hold nothing that settles it.
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
    rf"{_WEEKDAY}{_DAY_OF_MONTH}[- /]?{_MONTH}[- /,]*(?P<year>\d{{4}})",
    rf"{_WEEKDAY}{_MONTH} {_DAY_OF_MONTH},? (?P<year>\d{{4}})",
)
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)? ?(?P<half>am|pm)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
_ANY_MONTH = "|".join(_MONTHS)
# Also the ambiguous spellings, so that a column of them is refused and does not turn into categories.
LOOKS_LIKE_TIME = (
    rf"(?i)^({'|'.join(re.sub(r'[?]P<[a-z]+>', '', date) for date in _DATES)}"
    rf"|\d\d?/\d\d?/(\d\d|\d{{4}})|\d\d?-\d\d?-\d{{4}}|\d\d[-.]\d\d[-.]\d\d|\d\d?[- ]({_ANY_MONTH})[- ]\d\d)"
    r"((t|,? +)\d\d?:\d\d.*)?$|^([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?$"
)
_CLOCK_AT_END = re.compile(rf"(?:^|t|,? +){_CLOCK}$")


def typed_seconds(array: pa.Array) -> np.ndarray:
    """Timestamps, dates, times of day or durations. One instant gives one float, whatever its unit."""
    ticks = stored(array).astype(np.int64, copy=False)
    if array.type == pa.date32():
        seconds = ticks * float(_DAY)
    else:
        per_second = _TICKS["ms" if array.type == pa.date64() else array.type.unit]
        whole, rest = np.divmod(ticks, per_second)
        seconds = whole + rest / per_second
    seconds[~present(array)] = np.nan
    return seconds


def parse_times(text: pa.Array, spelling: Spelling) -> tuple[np.ndarray, np.ndarray]:
    """The seconds that each string stands for, and which strings are neither a time nor missing."""
    text = trim(text)
    given = ~spelling.is_missing(text)
    seconds = np.full(len(text), np.nan)
    seconds[given] = _seconds(text.filter(from_numbers(given)), spelling.date_format)
    return seconds, given & np.isnan(seconds)


def _seconds(text: pa.Array, date_format: str | None) -> np.ndarray:
    if not (date_format and date_format.startswith("%Y-%d")):
        for iso in (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
            with suppress(pa.ArrowInvalid):
                text.slice(0, 1).cast(iso)  # a cast that fails does so slowly, value by value
                return typed_seconds(text.cast(iso))
    distinct = pc.dictionary_encode(text)
    seconds = [_one_time(string, date_format) for string in distinct.dictionary.to_pylist()]
    return np.array(seconds)[stored(distinct.indices)]


def _one_time(text: str, date_format: str | None) -> float:
    if date_format:
        with suppress(ValueError, re.error):
            return _since_epoch(datetime.strptime(text, date_format))
    clock = _CLOCK_AT_END.search(text.lower())
    if clock is None:
        return _midnight(text, date_format)
    date = text[: clock.start()]
    whole = (_midnight(date, date_format) if date else 0) + _clock_seconds(clock)
    return whole + float(f"0.{clock['fraction'] or 0}")


def _since_epoch(moment: datetime) -> float:
    whole, rest = divmod(moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH, timedelta(seconds=1))
    return whole + rest.microseconds / 10**6


@lru_cache(maxsize=2**14)
def _midnight(date: str, date_format: str | None) -> float:
    if date_format:
        with suppress(ValueError, re.error):
            return _since_epoch(datetime.strptime(date, date_format))
    for pattern in _DATES:
        if match := re.fullmatch(pattern, date.lower()):
            with suppress(ValueError):
                month = _MONTHS.get(match["month"]) or int(match["month"])
                return _since_epoch(datetime(int(match["year"]), month, int(match["day"])))
    return np.nan


def _clock_seconds(clock: re.Match[str]) -> float:
    hour = int(clock["hour"])
    if hour > (12 if clock["half"] else 23):
        return np.nan
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "pm")
    zone = 60 * int(clock["zone_hours"] or 0) + int(clock["zone_minutes"] or 0)
    minutes = 60 * hour + int(clock["minute"]) + (zone if clock["sign"] == "-" else -zone)
    return 60 * minutes + int(clock["second"] or 0)
