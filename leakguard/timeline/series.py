"""The columns that tell a panel's series apart, found where its times repeat or start again."""

import shlex
import unicodedata
from itertools import combinations, islice

import numpy as np
import pandas as pd

from leakguard.core.arrays import Array
from leakguard.core.errors import LeakguardError
from leakguard.timeline.cells import is_number, missing
from leakguard.timeline.clock import Clock, ranks
from leakguard.timeline.frames import Table
from leakguard.timeline.times import looks_like_times

_MOST_KEYS = 12  # columns whose combinations are tried
_PARTS_OF_A_DAY = (24, 48, 96, 144, 288)


def series_of(table: Table, groups: list[str]) -> Array:
    return ranks(table.fields[name] for name in groups) if groups else np.zeros(len(table), np.intp)


def repeats(steps: Array, series: Array) -> int:
    """How many rows have the time of an earlier row of their series."""
    return len(steps) - len(pd.unique(series * (steps.max(initial=0) + 1) + steps))


def few(count: int, rows: int) -> bool:
    """As few as a change of clocks or a careless join gives."""
    return count <= max(4, rows // 50) and 4 * count <= rows


def moves(steps: Array, series: Array) -> Array:
    """The steps from each row to the next one of its series, in file order."""
    order = np.argsort(series, kind="stable")
    return np.asarray(np.diff(steps[order])[np.diff(series[order]) == 0])


def turns(steps: Array, series: Array) -> int:
    """How often a series runs against the file's direction."""
    moved = moves(steps, series)
    return int(min((moved < 0).sum(), (moved > 0).sum()))


def find_groups(table: Table, clock: Clock, given: list[str], target: str | None) -> list[str]:
    """The given columns, and the fewest others with which each series has each time once."""
    steps, series = clock.steps, series_of(table, given)
    repeated = not few(repeats(steps, series), len(table))
    if not repeated and not turns(steps, series):
        return given
    keys = _keys(table, {*clock.columns, *given, target or ""})
    for size in (1, 2, 3) if repeated else (1,):
        for names in combinations(keys, size):
            own = ranks([series, *(keys[name] for name in names)])
            if _separates(steps, own) if repeated else _is_stacked(steps, own):
                _refuse_hours(table, clock, names[-1], own)
                return [*given, *names]
    return given


def refuse_respelled(table: Table, groups: list[str], steps: Array) -> None:
    """A label that is spelled in two ways would take rows out of their series."""
    for name in (name for name in groups if table.fields[name].dtype.kind == "O"):
        values, spellings = table.fields[name], dict[str, str]()
        for label in pd.unique(values):
            other = spellings.setdefault(unicodedata.normalize("NFKC", str(label)).casefold().strip(" ."), label)
            if other != label and not np.isin(steps[values == label], steps[values == other]).any():
                raise LeakguardError(
                    f"{table.name}: row {(values == label).argmax() + 1} of '{name}' holds {label!a:.60}, and other "
                    f"rows hold {other!a:.60}; spell each series in one way"
                )


def _keys(table: Table, taken: set[str]) -> dict[str, Array]:
    """Columns that could name series: words before numbers, and those with few values first."""
    found = []
    for name, values in table.fields.items():
        if (
            name not in taken
            and values.dtype.kind not in "mM"
            and missing(values).mean() <= 0.5
            and not looks_like_times(values)
        ):
            codes, kinds = pd.factorize(values, use_na_sentinel=False)
            if 2 <= len(kinds) <= len(table) // 3:
                found.append(("Oiubf".find(values.dtype.kind) % 6, len(kinds), name, codes))
    found.sort(key=lambda key: key[:2])
    return {name: codes for _, _, name, codes in islice(found, _MOST_KEYS)}


def _separates(steps: Array, series: Array) -> bool:
    """A measurement may also be unique at each time, but its values do not last from one step to the next."""
    if not few(repeats(steps, series), len(steps)):
        return False
    order = np.lexsort((steps, series))
    follows = (np.diff(series[order]) == 0) & (np.diff(steps[order]) == 1)
    return bool(follows.mean() > 0.5 or _is_stacked(steps, series) or series.max() < 1.5 * np.bincount(steps).max())


def _is_stacked(steps: Array, series: Array) -> bool:
    """One series after another, each in time order, over periods that overlap."""
    if np.count_nonzero(np.diff(series)) != series.max() or not few(turns(steps, series), len(steps)):
        return False
    switches = np.count_nonzero(np.diff(series[np.argsort(steps, kind="stable")]))
    return bool(switches > 2 * series.max() + len(steps) / (2 * series.max() + 2))


def _refuse_hours(table: Table, clock: Clock, name: str, series: Array) -> None:
    """Evenly spaced numbers that count up within each date may be the periods of a day, or the stores of a chain."""
    values = table.fields[name]
    if not is_number(values) or (np.diff(clock.steps) == 0).mean() < 0.5:
        return
    kinds = np.unique(values)
    if kinds[0] not in (0, 1, kinds[1] - kinds[0]) or (len(np.unique(np.diff(kinds))) > 2 and len(kinds) < 24):
        return
    if len(kinds) in _PARTS_OF_A_DAY or _neighbours_are_alike(table, clock, name, series):
        times = " ".join(f"--time {shlex.quote(column)}" for column in (*clock.columns, name))
        raise LeakguardError(
            f"{table.name}: '{clock.columns[0]}' repeats, and '{name}' may be a finer time or may tell series apart; "
            f"pass {times}, or --group {shlex.quote(name)}"
        )


def _neighbours_are_alike(table: Table, clock: Clock, name: str, series: Array) -> bool:
    """Are the rows of one date more like the next number's than like any other's? Numbered stores are not."""
    order = np.lexsort((series, clock.steps))
    mixed = np.lexsort((np.random.default_rng(0).random(len(order)), clock.steps))
    within = np.diff(clock.steps[order]) == 0
    ratios = []
    for other, values in table.plain.columns.items():
        if other != name and is_number(values) and (np.diff(values[order].astype(float)) < 0)[within].any():
            near, far = (np.nansum(np.abs(np.diff(values[rows].astype(float)))[within]) for rows in (order, mixed))
            ratios.append(near / far)
    return bool(ratios) and bool(np.median(ratios) < 0.7)
