"""Which row of the table does each row of a result describe? Functions drop, add, sort and renumber rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np
import pandas as pd

from leakguard.core.arrays import Array
from leakguard.core.errors import LeakguardError
from leakguard.timeline.cells import cells, differ, varies
from leakguard.timeline.frames import PlainTable
from leakguard.timeline.series import moves
from leakguard.timeline.timeline import Timeline
from leakguard.timeline.times import looks_like_times, parse_times

Keys = Callable[[PlainTable, Array], list[Array] | None]  # from a result and the rows that the function was given


class Lookup:
    """Finds rows by their keys. Rows with equal keys are told apart by their order."""

    def __init__(self, keys: Sequence[Array]) -> None:
        self._levels = [pd.Index(key, dtype=key.dtype).unique() for key in keys]
        codes = self._codes(keys)
        self.is_unique = pd.Index(codes).is_unique
        self._index = pd.Index(self._numbered(codes))

    def find(self, keys: Sequence[Array]) -> Array:
        return np.asarray(self._index.get_indexer(self._numbered(self._codes(keys))))

    def _codes(self, keys: Sequence[Array]) -> Array:
        codes = np.zeros(len(keys[0]), np.int64)
        for level, key in zip(self._levels, keys, strict=True):
            codes = codes * (len(level) + 1) + level.get_indexer(pd.Index(key, dtype=key.dtype)) + 1
        return codes

    def _numbered(self, codes: Array) -> Array:
        if self.is_unique:
            return codes
        return np.asarray(codes * 2**32 + pd.Series(codes).groupby(codes).cumcount())


@dataclass
class Alignment:
    rows: Array  # for each row of the result on the whole table, the table's row, or -1 if the function added it
    keys: Keys  # the same for the same row in every run
    steps: Array = field(default_factory=lambda: np.zeros(0, np.intp))
    copies: list[str] = field(default_factory=list)  # columns that pass through unchanged
    sure: bool = True  # if not, each row is given the latest step that it could have
    fixed_length: bool = False  # rows can be told apart only while the table keeps its length


def align(timeline: Timeline, result: PlainTable, rerun: Callable[[Array, int], PlainTable | None]) -> Alignment | None:
    """The best of the ways to tell, judged by the columns that pass through. `rerun(rows, first index label)`."""
    best, best_score = None, (False, -1, 0.0)
    for candidate in _candidates(timeline, result, rerun):
        found = candidate.rows >= 0
        candidate.copies = [
            name
            for name, values in result.columns.items()
            if name in timeline.columns
            and not differ(values[found], timeline.columns[name][candidate.rows[found]]).any()
        ]
        anchors = sum(
            name not in timeline.time_columns and varies(result.columns[name][found]) for name in candidate.copies
        )
        if (score := (candidate.sure, anchors, float(found.mean()))) > best_score:
            best, best_score = candidate, score
        shared = result.columns.keys() & timeline.columns.keys()
        if candidate.sure and (found.all() or anchors) and len(candidate.copies) >= len(shared) - 1:
            break
    if best and not best.steps.size:
        best.steps = np.where(best.rows >= 0, timeline.steps[best.rows], timeline.count)
    return best


def _candidates(
    timeline: Timeline, result: PlainTable, rerun: Callable[[Array, int], PlainTable | None]
) -> Iterator[Alignment]:
    groups = [name for name in timeline.groups if _drawn_from(result.fields.get(name), timeline.fields[name])]
    by_time, is_exact = _by_time(timeline, result, groups) or _by_time_parts(timeline, result, groups) or (None, False)
    if by_time and is_exact:
        yield by_time
    yield from _by_index(timeline, result, rerun)
    if by_time and not is_exact:
        yield by_time
    if by_time and is_exact and (by_time.rows >= 0).all():
        return  # by their values alone, rows that were all shifted would pass for the rows that they read
    if result.length == len(timeline.rows) and not groups:
        yield _by_position(timeline, result, rerun)
    elif not (by_time and result.length > len(timeline.rows)):
        yield from filter(None, (_by_order(timeline, result, groups, layout) for layout in _layouts(timeline)))


def _layouts(timeline: Timeline) -> list[Array]:
    """The orders in which a result's rows may come: as in the file, or sorted by time."""
    return [timeline.rows] if _is_chronological(timeline, timeline.rows) else [timeline.rows, timeline.order]


def _is_chronological(timeline: Timeline, layout: Array) -> bool:
    return bool((moves(timeline.steps[layout], timeline.series[layout]) >= 0).all())


def _drawn_from(values: Array | None, source: Array) -> bool:
    return values is not None and bool(pd.Series(pd.unique(values)).isin(pd.unique(source)).all())


def _by_time(timeline: Timeline, result: PlainTable, groups: list[str]) -> tuple[Alignment, bool] | None:
    """By the time and the series, and whether these tell every row apart."""
    times, name = timeline.times, _time_column(timeline, result)
    if times is None or name is None:
        return None

    def keys(plain: PlainTable, _: Array) -> list[Array] | None:
        own = _as_times(timeline, times, plain, name) if {name, *groups} <= plain.fields.keys() else None
        if own is None or (own.dtype.kind == "M") != (times.dtype.kind == "M"):
            return None
        return [own.astype(times.dtype) if own.dtype.kind == "M" else own, *(plain.fields[g] for g in groups)]

    own = keys(result, timeline.rows)
    table = Lookup([times, *(timeline.fields[group] for group in groups)])
    if own is None or (table.is_unique and not Lookup(own).is_unique and result.length <= len(timeline.rows)):
        return None  # the function coarsened its times
    rows = table.find(own)
    if times.dtype.kind != "M" and (rows < 0).mean() > 0.9:
        return None  # the function rescaled its step numbers
    if not Lookup(own).is_unique and not _is_chronological(timeline, timeline.rows):
        return None  # equal times are told apart by their order, which a cut would change
    by_time = np.argsort(times, kind="stable")
    before = np.searchsorted(times[by_time], own[0], side="right") - 1
    return Alignment(rows, keys, np.where(before >= 0, timeline.steps[by_time][before], -1)), table.is_unique


def _time_column(timeline: Timeline, result: PlainTable) -> str | None:
    """The result's column of times: the table's own, or one under another name."""
    times, [name, *parts] = timeline.times, timeline.time_columns or [""]
    if times is None:
        return None
    is_bare_number = name == "index" and times.dtype.kind != "M"  # which a reset index would imitate
    if name in result.fields and not parts and not is_bare_number:
        return name
    spare = [name for name, values in result.fields.items() if values.dtype.kind == times.dtype.kind == "M"]
    spare = [name for name in spare if name not in timeline.table.fields]
    return next((name for name in spare if name in result.levels or _drawn_from(result.fields[name], times)), None)


def _as_times(timeline: Timeline, times: Array, plain: PlainTable, name: str) -> Array | None:
    values, source = plain.fields[name], timeline.fields.get(name)
    if values.dtype.kind == "M" and timeline.zone is not None and name not in plain.zones:
        local = timeline.local_times  # the function dropped the zone, before or after converting to UTC
        if local is not None and not _drawn_from(values, times) and _drawn_from(values, local):
            return times.take(Lookup([local]).find([values.astype(local.dtype)]))
    if values.dtype.kind != "O":
        return values
    if source is not None and source.dtype.kind == "O" and _drawn_from(values, source):
        texts, first = np.unique(source, return_index=True)
        return np.asarray(times[first[pd.Index(texts).get_indexer(values)]])
    try:
        return cells(parse_times(values, name, timeline.options.date_order)) if looks_like_times(values) else None
    except LeakguardError:
        return None


def _by_time_parts(timeline: Timeline, result: PlainTable, groups: list[str]) -> tuple[Alignment, bool] | None:
    """By a date and an hour, or the like, that pass through. A row that keeps only the date has its last step."""
    parts = list(takewhile(lambda n: _drawn_from(result.fields.get(n), timeline.fields[n]), timeline.time_columns))
    names = [*parts, *groups]
    if len(timeline.time_columns) < 2 or not parts:
        return None

    def keys(plain: PlainTable, _: Array) -> list[Array] | None:
        return [plain.fields[name] for name in names] if set(names) <= plain.fields.keys() else None

    own, latest_first = [result.fields[name] for name in names], np.argsort(-timeline.steps, kind="stable")
    if Lookup(own).is_unique:
        table = Lookup([timeline.fields[name][latest_first] for name in names])
        found = table.find(own)
        return Alignment(np.where(found >= 0, latest_first[found], -1), keys), table.is_unique
    if parts != timeline.time_columns or not _is_chronological(timeline, timeline.rows):
        return None
    return Alignment(Lookup([timeline.fields[name] for name in names]).find(own), keys), False


def renamed_groups(timeline: Timeline, result: PlainTable) -> dict[str, str]:
    """For each column of series that the result lacks, a new column of the result that holds the same labels."""
    new = [name for name in result.fields if name not in timeline.fields]
    return {
        group: name
        for group in timeline.groups
        if group not in result.fields
        for name in new[::-1]
        if set(pd.unique(result.fields[name])) == set(pd.unique(timeline.fields[group]))
        and (timeline.fields[group].dtype.kind == "O" or timeline.series_count > 3)
    }


def _by_index(
    timeline: Timeline, result: PlainTable, rerun: Callable[[Array, int], PlainTable | None]
) -> Iterator[Alignment]:
    labels = timeline.table.plain.index
    if labels is None or result.index is None or not labels.is_unique:
        return
    numbered = timeline.table.numbered

    def keys(plain: PlainTable, given: Array, first: int = 0) -> list[Array] | None:
        index = plain.index
        if index is None or index.nlevels < labels.nlevels:
            return None
        index = index.droplevel(list(range(index.nlevels - labels.nlevels)))  # groupby puts its keys in front
        found = (pd.RangeIndex(first, first + len(given)) if numbered else labels[given]).get_indexer(index)
        return [given[found]] if (found >= 0).all() and index.is_unique else None

    if (own := keys(result, timeline.rows)) is None:
        return
    if labels.dtype.kind in "iu":  # the function may have made an index of its own that looks like the table's
        offset = 10**6
        moved = rerun(timeline.rows, offset) if numbered else None
        if numbered and (moved is None or keys(moved, timeline.rows, offset) is None):
            return
        if not numbered and result.index.equals(pd.RangeIndex(result.length)):
            return
    yield Alignment(own[0], keys)


def _by_position(timeline: Timeline, result: PlainTable, rerun: Callable[[Array, int], PlainTable | None]) -> Alignment:
    """One row out for each row in: in the same order, or sorted by series or by time if a prefix says so."""
    orders = _layouts(timeline)
    if timeline.groups:
        firsts = np.unique(timeline.series, return_index=True)[1][timeline.series]
        orders += [timeline.order, np.lexsort((timeline.steps, firsts)), np.lexsort((timeline.series, timeline.steps))]
    early = timeline.steps < timeline.count // 2
    prefix = rerun(timeline.rows[early], 0) if len(orders) > 1 else None

    def disagreement(order: Array) -> int:
        if prefix is None or prefix.length != early.sum():
            return 0
        shared = result.columns.keys() & prefix.columns.keys()
        return sum(int(differ(result.columns[name][early[order]], prefix.columns[name]).sum()) for name in shared)

    order = min(orders, key=disagreement)
    rank = np.argsort(order)
    return Alignment(order, lambda plain, given: [order[np.sort(rank[given])]] if plain.length == len(given) else None)


def _by_order(timeline: Timeline, result: PlainTable, groups: list[str], layout: Array) -> Alignment | None:
    """Rows were dropped and renumbered: follow the columns that pass through, series by series."""
    own = [result.fields[name] for name in groups] or [np.zeros(result.length)]
    theirs = [timeline.fields[name][layout] for name in groups] or [np.zeros(len(timeline.rows))]

    def keys(plain: PlainTable, _: Array) -> list[Array] | None:
        if not set(groups) <= plain.fields.keys():
            return None
        return [plain.fields[name] for name in groups] or [np.zeros(plain.length)]

    def follow(names: list[str], direction: int) -> Array | None:
        pairs = [*zip(own, theirs, strict=True), *((result.columns[n], timeline.columns[n][layout]) for n in names)]
        return subsequence(pairs, len(own), direction)

    shared = [name for name in result.columns if name in timeline.columns and name not in groups]
    anchors = [name for name in shared if follow([name], -1) is not None]
    if follow(anchors, -1) is None:
        anchors = sorted(anchors, key=lambda name: len(pd.unique(result.columns[name])))[-1:]
    latest, earliest = follow(anchors, -1), follow(anchors, 1)
    if latest is None:
        return None
    sure = bool(np.mean(latest == earliest) > 0.5)
    mixed = bool(timeline.groups) and not groups
    fixed_length = mixed or not _is_chronological(timeline, layout)
    return None if fixed_length and not sure else Alignment(layout[latest], keys, sure=sure, fixed_length=fixed_length)


def subsequence(pairs: list[tuple[Array, Array]], splits: int, direction: int) -> Array | None:
    """Match rows in order, as early or as late as they can go, within the series that the first pairs name."""
    size = len(pairs[0][0])
    codes = [pd.factorize(pd.concat([pd.Series(own), pd.Series(theirs)]))[0].tolist() for own, theirs in pairs]
    cells = list(zip(*codes, strict=True))
    waiting: dict[tuple[int, ...], list[int]] = {}
    for row in range(len(cells) - size)[::-direction]:
        waiting.setdefault(cells[size + row][:splits], []).append(row)
    rows = np.zeros(size, np.intp)
    for place in range(size)[::direction]:
        stack = waiting.get(cells[place][:splits], [])
        while stack and cells[size + stack[-1]] != cells[place]:
            stack.pop()
        if not stack:
            return None
        rows[place] = stack.pop()
    return rows
