"""Which columns of a table hold its time and its series, where the user has not said."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leakguard.core.arrays import Array
from leakguard.core.errors import LeakguardError
from leakguard.core.text import listed
from leakguard.timeline.cells import is_number, missing, varies
from leakguard.timeline.clock import WITHIN_DAY, Clock, calendar_unit, changes, read_clock
from leakguard.timeline.frames import Table
from leakguard.timeline.options import TimelineOptions
from leakguard.timeline.series import few, find_groups, moves, repeats, series_of, turns
from leakguard.timeline.times import as_clock, looks_like_times

_TIME_NAME = re.compile(r"time|date|stamp|epoch|(^|[\W_])(ts|ds|dt|t|step|period|cycle)s?($|[\W_])", re.IGNORECASE)
_OTHER_WAY = "pass --time COLUMN, or --file-order if each row is the next step"


class Arrangement(NamedTuple):
    clock: Clock | None
    groups: list[str]
    in_order: bool = True  # each series runs one way through the file
    distinct: bool = True  # and has each time once, with few exceptions


def arrange(table: Table, options: TimelineOptions, target: str | None) -> Arrangement:
    """Raises where the rows may not be in file order, and nothing tells their true one."""
    groups = [table.find(name) for name in options.group]
    if options.file_order:
        if options.time:
            raise LeakguardError("--file-order and --time exclude each other")
        return Arrangement(None, groups)
    if options.time:
        return _completed(table, list(dict.fromkeys(map(table.find, options.time))), groups, options, target)
    found, errors = [], []
    for names, is_sure in _candidates(table, {*groups, target or ""}):
        try:
            one = _completed(table, names, groups, options, target)
        except LeakguardError as error:
            errors += [error] * is_sure
            continue
        if one.clock and one.clock.steps.any() and (is_sure or (one.in_order and one.distinct)):
            found.append(one)
            if one.in_order and one.distinct and one.clock.steps.max() + 1 == len(table):
                break
    return _best(table, found, errors) or _in_file_order(table, groups, target)


def _candidates(table: Table, taken: set[str]) -> Iterator[tuple[list[str], bool]]:
    """Columns that may hold the time, and whether they are times for certain."""
    fields = {name: values for name, values in table.fields.items() if name not in taken}
    for name, values in fields.items():
        if values.dtype.kind == "M" or looks_like_times(values):
            yield [name], True
    units = {unit: name for name in reversed(fields) if (unit := calendar_unit(name))}
    if "month" in units:
        units = {unit: name for unit, name in units.items() if unit not in ("quarter", "week")}
    if units:
        yield list(units.values()), "year" in units and len(units) > 1
    for name, values in fields.items():
        if values.dtype.kind == "m" or (is_number(values) and (_TIME_NAME.search(name) or _is_epoch(values))):
            yield [name], False


def _is_epoch(values: Array) -> bool:
    """Seconds since 1970, or dates such as 20240131 or 202401, at an even pace."""
    months = ((values >= 190001) & (values <= 210012) & (values % 100 >= 1) & (values % 100 <= 12)).all()
    if not (months or (values > 19e6).all()) or len(values) < 3:
        return False
    return bool(
        np.unique(np.diff(np.unique(values)), return_counts=True)[1].max(initial=0) > len(np.unique(values)) / 2
    )


def _completed(
    table: Table, names: list[str], groups: list[str], options: TimelineOptions, target: str | None
) -> Arrangement:
    """Where times repeat, add further parts of the time, and then the columns that tell series apart."""
    clock, series = read_clock(table, names, options.date_order), series_of(table, groups)
    for name in (name for name in table.fields if name not in (*groups, target)):
        if name not in clock.columns and (before := repeats(clock.steps, series)) and _is_part(table, name, clock):
            finer = read_clock(table, [*clock.columns, name], options.date_order)
            keeps_order = turns(finer.steps, series) <= turns(clock.steps, series) or not _TIME_NAME.search(name)
            is_sure = as_clock(table.fields[name]) is not None or few(repeats(finer.steps, series), len(table))
            clock = finer if repeats(finer.steps, series) < before and (keeps_order or is_sure) else clock
    groups = find_groups(table, clock, groups, target)
    series = series_of(table, groups)
    return Arrangement(
        clock, groups, few(turns(clock.steps, series), len(table)), few(repeats(clock.steps, series), len(table))
    )


def _is_part(table: Table, name: str, clock: Clock) -> bool:
    """A time of day; or numbers that are named as a time, or that change between the paces of two other parts."""
    values = table.fields[name]
    if missing(values).any() or as_clock(values) is not None:
        return not missing(values).any()
    if not is_number(values) or (values != np.rint(values)).any():
        return False
    if calendar_unit(name) in WITHIN_DAY or (_TIME_NAME.search(name) and len(np.unique(values)) <= len(values) // 3):
        return True
    paces = [changes(table.fields[column]) for column in clock.columns]
    return min(paces) < changes(values) < max(paces) / 4 and all(is_number(table.fields[c]) for c in clock.columns)


def _best(table: Table, found: list[Arrangement], errors: list[LeakguardError]) -> Arrangement | None:
    def merit(one: Arrangement) -> tuple[bool, bool, int]:
        return one.distinct, one.in_order, int(one.clock.steps.max()) if one.clock else 0

    best = max(found, key=merit, default=None)
    if errors and not (best and best.in_order and best.distinct):
        raise errors[0]
    if best and best.clock and not best.in_order:
        rivals = [one.clock for one in found if one.clock and one.distinct == best.distinct]
        if any(not np.array_equal(rival.steps, best.clock.steps) for rival in rivals):
            names = listed([rival.columns[0] for rival in rivals])
            raise LeakguardError(f"{table.name}: {names} all hold times, and the rows follow none; {_OTHER_WAY}")
    return best


def _in_file_order(table: Table, groups: list[str], target: str | None) -> Arrangement:
    series = series_of(table, groups)
    for name, values in table.fields.items():
        if name not in (*groups, target) and varies(values) and (doubt := _doubt(table, name, series)):
            raise LeakguardError(f"{table.name}: '{name}' {doubt}, so the order of the rows is unknown; {_OTHER_WAY}")
    return Arrangement(None, groups)


def _doubt(table: Table, name: str, series: Array) -> str:
    values = table.fields[name]
    if (clock := as_clock(values)) is not None:
        return "runs backwards, and has no date" * bool((moves(clock.astype(np.int64), series) <= 0).mean() > 0.5)
    if is_number(values):
        return "counts down" * bool(len(values) > 3 and (moves(values.astype(float), series) == -1).mean() > 0.9)
    first = str(values[~missing(values)][0])
    if re.search(r"\d", first) and (
        _TIME_NAME.search(name) or calendar_unit(name) or re.search(r"\W(19|20)\d\d\b|\d:\d\d", first)
    ):
        return f"holds '{first:.40}', which is no time that leakguard can read (2024-01-31 23:00 is)"
    return ""
