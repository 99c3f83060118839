"""The time zone behind offsets or abbreviations, so that local hours and daylight saving are kept."""

import re
import zoneinfo
from datetime import UTC, timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd

from leakguard.core.arrays import Array

_OFFSET = re.compile(r"(?:Z|UTC|GMT)|(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?")


def localised(local: Any, labels: Array) -> Any | None:
    """Local times, each with its offset or abbreviation, as times in one zone. None if no zone has those names."""
    codes, names = pd.factorize(labels)
    offsets = {name: _offset(name) for name in names}
    is_fixed = len(set(offsets.values())) == 1 and None not in offsets.values()
    zone: Any = timezone(offsets[names[0]] or timedelta()) if is_fixed else _zone(local, labels, offsets)
    if None in offsets.values():
        if zone is None:
            return None
        offsets = {name: _in_zone(local[(codes == n).argmax()], name, None, zone) for n, name in enumerate(names)}
    shifts = pd.to_timedelta([offsets[name] for name in names])[codes]
    return (local - shifts).tz_localize(UTC).tz_convert(zone or UTC)


def _offset(label: str) -> timedelta | None:
    if not (match := _OFFSET.fullmatch(label)) or int(match[2] or 0) > 23:
        return None
    return timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0)) * (-1 if match[1] == "-" else 1)


def _zone(local: Any, labels: Array, offsets: dict[str, timedelta | None]) -> zoneinfo.ZoneInfo | None:
    """The first zone that agrees with the rows on both sides of each change of label."""
    order = np.argsort(local)
    changes = np.flatnonzero(labels[order][1:] != labels[order][:-1])[:200]
    rows = np.r_[np.unique(labels.astype(str), return_index=True)[1], order[changes], order[changes + 1], order[-1]]
    witnesses = [(local[row], labels[row], offsets[labels[row]]) for row in rows]
    for name in sorted(zoneinfo.available_timezones()):
        zone = zoneinfo.ZoneInfo(name)
        if all(_in_zone(*witness, zone) is not None for witness in witnesses):
            return zone
    return None


def _in_zone(local: Any, label: str, offset: timedelta | None, zone: zoneinfo.ZoneInfo) -> timedelta | None:
    """The zone's offset at this local time, if it fits the label. In autumn one hour has two."""
    for fold in (0, 1):
        time = local.to_pydatetime(warn=False).replace(tzinfo=zone, fold=fold)
        if time.tzname() == label or time.utcoffset() == offset:
            return timedelta(seconds=time.utcoffset().total_seconds())
    return None
