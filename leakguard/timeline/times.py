"""Times written as text: a date, perhaps a time of day, perhaps a zone."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from leakguard.core.arrays import Array, spread
from leakguard.core.errors import LeakguardError
from leakguard.timeline import dates, zones
from leakguard.timeline.cells import missing
from leakguard.timeline.options import DATE_ORDERS

_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[APap])\.?[Mm]\.?)?"
)
_STAMP = re.compile(
    rf"^(?P<date>[^:]{{1,60}}?)(?:[\sT_,:-]+{_CLOCK}\s*(?P<zone>(?:UTC|GMT)?[+-]\d\d?:?(?:\d\d)?|[A-Za-z]{{1,5}})?)?$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
_WAY_OUT = "write times as in 2024-01-31 23:00"


def _sample(values: Array) -> list[str]:
    present = values[~missing(values)] if values.dtype.kind == "O" else values[:0]
    return [_start(cell) for cell in present[spread(len(present), 20)]]


def _start(cell: object) -> str:
    """The text of a time. An interval counts from its start, and 18.00.00 or 18h00 is 18:00."""
    text = str(cell).strip()
    if len(text) > 19 or len(text) < 9:
        text = re.sub(r"(?<=\d:\d\d) ?(?:-|–|to) .*:.*", "", text)
        return re.sub(r"^(\d\d?)(?:h(\d\d)|\.(\d\d)\.00)$", r"\1:\2\3", text)
    return text


def looks_like_times(values: Array) -> bool:
    """Is most of this column dates as text?"""
    sample = _sample(values)
    days = [match["date"] for match in map(_STAMP.match, sample) if match]
    return any(2 * (~np.isnat(reading.dates)).sum() > len(sample) for reading in dates.readings(days))


def as_clock(values: Array) -> Array | None:
    """Times of day such as 09:30 or 9:30 pm, as the time since midnight; None for any other column."""
    if values.dtype.kind == "m":
        return values
    if not (sample := _sample(values)) or not all(re.fullmatch(_CLOCK, text) for text in sample):
        return None
    codes, texts = pd.factorize(values)
    parts = pd.Series([*map(_start, texts), ""], dtype=object).str.extract(f"^{_CLOCK}$")
    clocks: Array = np.where(parts["hour"].isna(), np.timedelta64("NaT", "us"), _since_midnight(parts))
    return np.asarray(clocks[codes])


def parse_times(values: Array, where: str, order: str | None = None) -> Any:
    """A `DatetimeIndex`, in the text's zone if it has one. `where` names the column in errors."""
    codes, distinct = pd.factorize(values)
    texts = pd.Series(list(map(_start, distinct)), dtype=object)
    if all(map(_ISO.fullmatch, texts)):
        with suppress(ValueError):
            return pd.DatetimeIndex(pd.to_datetime(texts, format="ISO8601")).take(codes, fill_value=pd.NaT)

    def refuse(wrong: Array, fault: str) -> None:
        if wrong.any():
            first = int(wrong.argmax())
            raise LeakguardError(f"row {(codes == first).argmax() + 1} of {where} holds '{texts[first]:.60}', {fault}")

    parts = texts.str.extract(_STAMP)
    places, days = pd.factorize(parts["date"].fillna(""))
    readings = dates.readings(list(days), (order,) if order else DATE_ORDERS)
    unread = min((np.isnat(reading.dates)[places] for reading in readings), key=np.sum)
    refuse(unread, f"which is no time like the others; {_WAY_OUT}")
    best = dates.likeliest([reading for reading in readings if not np.isnat(reading.dates).any()])
    choices = " or ".join(reading.order for reading in best)
    refuse((best[0].dates != best[-1].dates)[places], f"which reads in more than one way; pass --date-order {choices}")
    if dates.lacks_years(list(days), best[0]):
        refuse(np.array([True]), f"which may be a day with no year; {_WAY_OUT}")
    times = pd.DatetimeIndex(best[0].dates[places] + _since_midnight(parts))
    if parts["zone"].notna().any():
        refuse(parts["zone"].isna().to_numpy(), "which has no zone, unlike other rows; give each time its offset")
        times = zones.localised(times, np.array([label.upper() for label in parts["zone"]], object))
        refuse(np.array([times is None]), "and no one zone has the names in that column; write offsets, as in +01:00")
    return times.take(codes, fill_value=pd.NaT)


def _since_midnight(parts: Any) -> Array:
    hours, minutes, seconds = (
        parts[name].fillna("0").astype(str).str.replace(",", ".").to_numpy(float)
        for name in ("hour", "minute", "second")
    )
    hours = np.where(parts["half"].isna(), hours, hours % 12 + 12 * parts["half"].isin(["p", "P"]))
    return np.asarray(np.rint(1e6 * (3600 * hours + 60 * minutes + seconds)).astype("timedelta64[us]"))
