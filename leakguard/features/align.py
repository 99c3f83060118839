"""Which row of the table does each row of a result describe? Functions drop, add, sort and renumber rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from leakguard.features.cells import Array, as_times, differ, varies
from leakguard.features.frames import Sheet
from leakguard.features.history import History

Keys = Callable[[Sheet, Array], list[Array] | None]  # from a result and the rows that the function was given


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


def align(history: History, result: Sheet, rerun: Callable[[Array, int], Sheet | None]) -> Alignment | None:
    """The best of the ways to tell, judged by the columns that pass through. `rerun(rows, first index label)`."""
    best, best_score = None, (False, -1, 0.0)
    for candidate in _candidates(history, result, rerun):
        found = candidate.rows >= 0
        candidate.copies = [
            name
            for name, values in result.columns.items()
            if name in history.columns and not differ(values[found], history.columns[name][candidate.rows[found]]).any()
        ]
        anchors = sum(name != history.clock and varies(result.columns[name][found]) for name in candidate.copies)
        if (score := (candidate.sure, anchors, float(found.mean()))) > best_score:
            best, best_score = candidate, score
        shared = result.columns.keys() & history.columns.keys()
        if candidate.sure and (found.all() or anchors) and len(candidate.copies) >= len(shared) - 1:
            break
    if best and not best.steps.size:
        best.steps = np.where(best.rows >= 0, history.steps[best.rows], history.count)
    return best


def _candidates(history: History, result: Sheet, rerun: Callable[[Array, int], Sheet | None]) -> Iterator[Alignment]:
    groups = [name for name in history.groups if _drawn_from(result.fields.get(name), history.fields[name])]
    by_time, is_exact = _by_time(history, result, groups)
    if by_time and is_exact:
        yield by_time
    yield from _by_index(history, result, rerun)
    if by_time and not is_exact:
        yield by_time
    if result.length == len(history.rows) and not groups:
        yield _by_position(history, result, rerun)
    elif not (by_time and result.length > len(history.rows)) and (by_order := _by_order(history, result, groups)):
        yield by_order


def _drawn_from(values: Array | None, source: Array) -> bool:
    return values is not None and bool(pd.Series(pd.unique(values)).isin(pd.unique(source)).all())


def _by_time(history: History, result: Sheet, groups: list[str]) -> tuple[Alignment | None, bool]:
    """By the time and the series, and whether these tell every row apart."""
    if history.times is None:
        return None, False
    times = history.times
    spare = [name for name, values in (result.levels | result.columns).items() if values.dtype.kind == "M"]
    spare = [name for name in spare if name not in history.fields and times.dtype.kind == "M"]
    renamed = [name for name in spare if name in result.levels or _drawn_from(result.fields[name], times)]
    is_bare_number = history.clock == "index" and times.dtype.kind != "M"  # which a reset index would imitate
    name = history.clock if history.clock in result.fields and not is_bare_number else next(iter(renamed), None)
    if name is None:
        return None, False

    def keys(sheet: Sheet, _: Array) -> list[Array] | None:
        if not {name, *groups} <= sheet.fields.keys() or (own := as_times(sheet.fields[name])) is None:
            return None
        if (own.dtype.kind == "M") != (times.dtype.kind == "M"):
            return None
        return [own.astype(times.dtype) if own.dtype.kind == "M" else own, *(sheet.fields[g] for g in groups)]

    own = keys(result, history.rows)
    if own is None:
        return None, False
    table = Lookup([times, *(history.fields[group] for group in groups)])
    if table.is_unique and not Lookup(own).is_unique and result.length <= len(history.rows):
        return None, False  # the function coarsened its times
    rows = table.find(own)
    if not history.time and (times[1:] <= times[:-1]).any():
        return Alignment(rows, keys), table.is_unique
    steps = np.searchsorted(np.unique(times), own[0], side="right") - 1
    if times.dtype.kind != "M" and (rows < 0).mean() > 0.9:
        return None, False  # the function rescaled its step numbers
    return Alignment(rows, keys, steps), table.is_unique


def _by_index(history: History, result: Sheet, rerun: Callable[[Array, int], Sheet | None]) -> Iterator[Alignment]:
    labels = history.table.sheet.index
    if labels is None or result.index is None or not labels.is_unique:
        return
    numbered = history.table.numbered

    def keys(sheet: Sheet, given: Array, first: int = 0) -> list[Array] | None:
        index = sheet.index
        if index is None or index.nlevels < labels.nlevels:
            return None
        index = index.droplevel(list(range(index.nlevels - labels.nlevels)))  # groupby puts its keys in front
        found = (pd.RangeIndex(first, first + len(given)) if numbered else labels[given]).get_indexer(index)
        return [given[found]] if (found >= 0).all() and index.is_unique else None

    if (own := keys(result, history.rows)) is None:
        return
    if labels.dtype.kind in "iu":  # the function may have made an index of its own that looks like the table's
        offset = 10**6
        moved = rerun(history.rows, offset) if numbered else None
        if numbered and (moved is None or keys(moved, history.rows, offset) is None):
            return
        if not numbered and result.index.equals(pd.RangeIndex(result.length)):
            return
    yield Alignment(own[0], keys)


def _by_position(history: History, result: Sheet, rerun: Callable[[Array, int], Sheet | None]) -> Alignment:
    """One row out for each row in: in the same order, or sorted by series or by time if a prefix says so."""
    orders = [history.rows]
    if history.groups:
        firsts = np.unique(history.series, return_index=True)[1][history.series]
        orders += [history.order, np.lexsort((history.steps, firsts)), np.lexsort((history.series, history.steps))]
    early = history.steps < history.count // 2
    prefix = rerun(history.rows[early], 0) if history.groups else None

    def disagreement(order: Array) -> int:
        if prefix is None or prefix.length != early.sum():
            return 0
        shared = result.columns.keys() & prefix.columns.keys()
        return sum(int(differ(result.columns[name][early[order]], prefix.columns[name]).sum()) for name in shared)

    order = min(orders, key=disagreement)
    rank = np.argsort(order)
    return Alignment(order, lambda sheet, given: [order[np.sort(rank[given])]] if sheet.length == len(given) else None)


def _by_order(history: History, result: Sheet, groups: list[str]) -> Alignment | None:
    """Rows were dropped and renumbered: follow the columns that pass through, series by series."""
    own = [result.fields[name] for name in groups] or [np.zeros(result.length)]
    theirs = [history.fields[name] for name in groups] or [np.zeros(len(history.rows))]

    def keys(sheet: Sheet, _: Array) -> list[Array] | None:
        if not set(groups) <= sheet.fields.keys():
            return None
        return [sheet.fields[name] for name in groups] or [np.zeros(sheet.length)]

    def follow(names: list[str], direction: int) -> Array | None:
        pairs = [*zip(own, theirs, strict=True), *((result.columns[n], history.columns[n]) for n in names)]
        return subsequence(pairs, len(own), direction)

    shared = [name for name in result.columns if name in history.columns and name not in groups]
    anchors = [name for name in shared if follow([name], -1) is not None]
    if follow(anchors, -1) is None:
        anchors = sorted(anchors, key=lambda name: len(pd.unique(result.columns[name])))[-1:]
    latest, earliest = follow(anchors, -1), follow(anchors, 1)
    if latest is None:
        return None
    sure = bool(np.mean(latest == earliest) > 0.5)
    mixed = bool(history.groups) and not groups
    return None if mixed and not sure else Alignment(latest, keys, sure=sure, fixed_length=mixed)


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
