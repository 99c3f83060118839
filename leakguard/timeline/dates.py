"""Dates written as text. A whole column is read in one order of year, month and day."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from dateutil.parser import parserinfo

from leakguard.core.arrays import Array
from leakguard.timeline.options import DATE_ORDERS

_WORDS = parserinfo()
_TOKEN = re.compile(r"\d+|[a-zà-ÿ]+")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?=(?:\d\d){0,3}(?!\d))")
_PERIOD = re.compile(r"(?P<year>\d{4})\W?(?P<unit>[qwm])(?P<number>\d\d?)|q(?P<quarter>[1-4])\W?(?P<of>\d{4})")


class Reading(NamedTuple):
    order: str
    dates: Array  # NaT where a text is no date in this order


def readings(texts: list[str], orders: tuple[str, ...] = DATE_ORDERS) -> list[Reading]:
    """Each order's reading of these distinct texts."""
    return [Reading(order, np.array([_date(text, order) for text in texts], "datetime64[us]")) for order in orders]


def likeliest(whole: list[Reading]) -> list[Reading]:
    """Of readings that fit every text, those with the most even steps. A wrong order makes the calendar jump."""
    distinct = list({reading.dates.tobytes(): reading for reading in reversed(whole)}.values())[::-1]
    faults = [_unevenness(reading.dates) for reading in distinct]
    return [reading for reading, own in zip(distinct, faults, strict=True) if own < 2 * min(faults) + 0.5]


def lacks_years(texts: list[str], reading: Reading) -> bool:
    """Jan-20 is a month only if the months then follow one another."""
    short = all(re.fullmatch(r"[A-Za-z]+\W*\d\d|\d\d\W*[A-Za-z]+", text) for text in texts)
    return short and _unevenness(reading.dates) > 0


def _unevenness(dates: Array) -> int:
    """How often the dates, taken in the order in which they first appear, turn round or leap."""
    moves = np.diff(dates).astype(np.float64)
    if len(moves) < 2:
        return 0
    gaps = np.diff(np.unique(dates)).astype(np.float64)
    return int(min((moves < 0).sum(), (moves > 0).sum()) + (gaps > 6 * np.median(np.r_[gaps, 0])).sum())


def _date(text: str, order: str) -> datetime | None:
    text = text.lower()
    with suppress(ValueError, OverflowError):
        if period := _PERIOD.fullmatch(text):
            year, number = int(period["year"] or period["of"]), int(period["number"] or period["quarter"])
            if period["unit"] == "w":
                return datetime.fromisocalendar(year, number, 1)
            return datetime(year, number if period["unit"] == "m" else 3 * number - 2, 1)
        tokens = _TOKEN.findall(_COMPACT.sub(r"\1 \2 \3 ", text))
        tokens = [token for token in tokens if not _WORDS.jump(token) and _WORDS.weekday(token) is None]
        if len(tokens) == 2:
            return _month(tokens)
        if len(tokens) > 2 and ("_" not in text or len(tokens[0]) == 4):
            return _day(tokens[:3], order) + _clock(tokens[3:])
    return None


def _month(tokens: list[str]) -> datetime:
    month, year = sorted(tokens, key=lambda token: token.isdigit() and len(token))
    if not (re.fullmatch(r"(1[6-9]|2[01])\d\d", year) or (len(year) == 2 and month.isalpha())):
        raise ValueError
    return datetime(_year(year), _WORDS.month(month) or int(month), 1)


def _year(digits: str) -> int:
    return int(digits) + (0 if len(digits) == 4 else 1900 if int(digits) > 68 else 2000)


def _day(tokens: list[str], order: str) -> datetime:
    """A year of four digits, or a month's name, settles its own place."""
    if tokens[0].isdigit() and len(tokens[0]) == 4:
        order = "YMD"
    elif not tokens[0].isdigit():
        order = "MDY"
    elif not tokens[1].isdigit() and (order == "MDY" or len(tokens[2]) == 4):
        order = "DMY"
    year, month, day = (tokens[order.index(part)] for part in "YMD")
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError
    return datetime(_year(year), _WORDS.month(month) or int(month), int(day))


def _clock(tokens: list[str]) -> timedelta:
    """A time of day without colons: 09, 0930, 09.30.00 or 9 pm."""
    half = tokens.pop() if tokens and tokens[-1] in ("am", "pm") else None
    digits = "".join(token.zfill(len(token) + len(token) % 2) for token in tokens).ljust(6, "0")
    hours, minutes, seconds = int(digits[:2]), int(digits[2:4]), int(digits[4:])
    if hours > 24 or minutes > 59 or len(digits) > 6:
        raise ValueError
    return timedelta(hours=hours % 12 + 12 * (half == "pm") if half else hours, minutes=minutes, seconds=seconds)
