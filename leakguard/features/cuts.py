"""Where to cut. A leak shows only at a cut between the row that reads and the row that is read.

Most leaks span every cut. The rare ones sit where the data, or the result, does something rare.
"""

import heapq
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from leakguard.features.align import Alignment
from leakguard.features.cells import Array, differ, is_number, missing
from leakguard.features.frames import Sheet
from leakguard.features.futures import FEW_VALUES
from leakguard.features.history import History

FEWEST, USUAL = 12, 24
ALWAYS, LIKELY, POSSIBLE, EXTREME, SPARE = range(5)


class Clue(NamedTuple):
    """Cuts of which any one would show a certain kind of leak. Within a rank, fewer cuts make a better clue."""

    rank: int
    cuts: Array


class _Line(NamedTuple):
    """Rows laid out series after series, each in time."""

    order: Array
    steps: Array
    continues: Array

    def runs(self, marked: Array) -> tuple[Array, Array]:
        """The cut after each run of marked rows, and the run's length."""
        joined = marked[:-1] & marked[1:] & self.continues
        starts = np.flatnonzero(marked & ~np.r_[False, joined])
        ends = np.flatnonzero(marked & ~np.r_[joined, False])
        return self.steps[ends] + 1, ends - starts + 1


def middle(history: History, alignment: Alignment, seed: int) -> int:
    """A cut with a long past and a long future, and, if there is one, a full row on either side."""
    complete = np.ones(history.count, bool)
    for values in history.columns.values():
        if (absent := missing(values)).mean() < 0.2:
            complete[history.steps[absent]] = False
    placed = alignment.steps[alignment.steps < history.count]  # the result may cover only a part of the table
    steps = placed if placed.size else history.steps
    start = int(np.quantile(steps, np.random.default_rng(seed).uniform(0.5, 0.6)))
    fit = np.flatnonzero(complete[:-1] & complete[1:]) + 1
    fit = fit[(fit >= start) & (fit < start + np.ptp(steps) // 5)]
    return int(fit[0]) if fit.size else min(max(start, 1), history.count - 1)


def plan(history: History, result: Sheet, alignment: Alignment, first: int, wanted: int | None, seed: int) -> list[int]:
    """The cuts to try. With `wanted`, at least that many; every column with gaps gets its own in any case."""
    random = np.random.default_rng(seed)
    last = history.count - 1
    chosen = np.zeros(history.count + 1, bool)
    chosen[[first, 1, min(int(random.integers(3, 8)), last), last]] = True
    clues = [*_table_clues(history), *_result_clues(history, result, alignment)]
    spare = (wanted or USUAL) - int(chosen.sum())
    for rank, cuts in sorted(clues, key=lambda clue: (clue.rank, len(clue.cuts))):
        cuts = cuts[(cuts > 0) & (cuts <= last)]
        if cuts.size and not chosen[cuts].any() and (rank == ALWAYS or spare > 0):
            chosen[cuts.min()] = True
            spare -= rank != ALWAYS
    clued = [int(cut) for cut in np.flatnonzero(chosen)]
    others = islice(_between(clued, int(alignment.steps.min()), random), max((wanted or FEWEST) - len(clued), 0))
    return [first, *sorted({*clued, *others} - {first})]


def _between(cuts: list[int], earliest: int, random: np.random.Generator) -> Iterator[int]:
    """More cuts, each about halving the longest stretch that has none. No row of the result precedes `earliest`."""

    def stretch(low: int, high: int) -> tuple[int, int, int]:
        return -(high - max(low, earliest)), low, high

    stretches = sorted(stretch(low, high) for low, high in pairwise(cuts))
    while stretches:
        _, low, high = heapq.heappop(stretches)
        if high - low > 1:
            start = earliest if low < earliest < high - 1 else low
            cut = min(max(round(start + (high - start) * random.uniform(0.4, 0.6)), low + 1), high - 1)
            yield cut
            heapq.heappush(stretches, stretch(low, cut))
            heapq.heappush(stretches, stretch(cut, high))


def gap_ends(history: History, values: Array) -> tuple[Array, Array]:
    return _table_line(history).runs(missing(values)[history.order])


def late_starts(history: History) -> Array:
    starts = history.steps[history.order][np.r_[True, ~history.continues]]
    return np.asarray(starts[starts > 0])


def _table_line(history: History) -> _Line:
    return _Line(history.order, history.steps[history.order], history.continues)


def _table_clues(history: History) -> Iterator[Clue]:
    line = _table_line(history)
    yield Clue(LIKELY, late_starts(history) + 1)
    if history.ticks is not None:
        jumps = np.where(line.continues, np.diff(history.ticks[line.order]), 0)
        for found in (jumps > 1.5, jumps >= max(jumps.max(), 1.5)):
            yield Clue(LIKELY, line.steps[1:][found][-1:])
    if history.times is not None and history.times.dtype.kind == "M":
        for unit in ("Y", "M"):  # where a period's total is joined an instant too early
            periods = history.times[line.order].astype(f"datetime64[{unit}]")
            yield Clue(POSSIBLE, line.steps[1:][line.continues & (periods[1:] != periods[:-1])])
    for name, column in history.columns.items():
        if name == history.clock or name in history.groups:
            continue
        values = column[line.order]
        absent = missing(values)
        if absent.any():
            ends, lengths = line.runs(absent)
            inner = ends < history.count
            if inner.any():
                yield Clue(ALWAYS, ends[lengths == lengths[inner].max()])
                yield Clue(LIKELY, ends[lengths == lengths[inner].min()])
                yield Clue(LIKELY, ends[:1])
                yield Clue(POSSIBLE, line.steps[absent & ~np.r_[False, absent[:-1]]])
                yield from (Clue(SPARE, ends[i : i + 1]) for i in range(min(len(ends), 1000)))
        if not absent.all():
            yield from _odd_values(values, absent, line)


def _odd_values(values: Array, absent: Array, line: _Line) -> Iterator[Clue]:
    """Rare categories, and the zeros, sentinels and spikes that stand in for gaps.

    Whatever limit a function cleans a column by, the column's extremes lie beyond it.
    """
    codes, kinds = pd.factorize(values)
    counts = np.bincount(codes[~absent])
    if len(kinds) <= FEW_VALUES:
        for code in np.flatnonzero(counts < 0.1 * len(values)):
            yield Clue(POSSIBLE, line.runs(codes == code)[0])
            yield Clue(SPARE, line.steps[codes == code])
    elif is_number(values):
        ranked = np.sort(kinds).astype("float64")
        spread = ranked[len(ranked) * 3 // 4] - ranked[len(ranked) // 4]
        for odd, neighbour in ((ranked[0], ranked[2]), (ranked[-1], ranked[-3]), (0.0, np.inf)):
            ends, lengths = line.runs(values == odd)
            if not ends.size:
                continue
            stands_out, longest = abs(odd - neighbour) > spread / 2, ends[lengths == lengths.max()]
            yield Clue(LIKELY if stands_out else EXTREME, longest)
            if stands_out:
                yield Clue(EXTREME, longest + 1)  # a change or a ratio is odd one row later
        yield from _odd_changes(values.astype("float64"), line)


def _odd_changes(values: Array, line: _Line) -> Iterator[Clue]:
    """A reading that sticks, and a jump in level."""
    changes = np.nan_to_num(np.where(line.continues, np.abs(np.diff(values)), np.nan), nan=-1, posinf=-1)
    ends, lengths = line.runs(np.r_[False, changes == 0])
    if ends.size:
        yield Clue(
            POSSIBLE if lengths.max() > 2 * np.median(lengths) or len(ends) < 4 else EXTREME,
            ends[lengths == lengths.max()],
        )
    if (jump := changes.max()) > 3 * np.quantile(changes, 0.99) > 0:
        yield from (Clue(POSSIBLE, line.steps[1:][changes == jump] + later) for later in (0, 1))


def _result_clues(history: History, result: Sheet, alignment: Alignment) -> Iterator[Clue]:
    series = np.where(alignment.rows >= 0, history.series[alignment.rows], -1 if history.groups else 0)
    order = np.lexsort((alignment.steps, series))
    line = _Line(order, alignment.steps[order], np.diff(series[order]) == 0)
    rows = alignment.rows[order]
    gappy = np.any([missing(values)[rows] for values in history.columns.values()], axis=0)
    sources = _Sources(history, rows)
    for name, column in result.columns.items():
        if name in alignment.copies or len(column) < 3:
            continue
        values = column[order]
        absent = missing(values)
        repeats = np.r_[line.continues & ~differ(values[:-1], values[1:]), False] & ~absent
        flat = repeats & ~np.r_[False, repeats[:-1]]  # where a backfill, or a coarse bar, begins
        marks = [(LIKELY, flat & gappy), (POSSIBLE, flat), (POSSIBLE, absent & ~np.r_[True, absent[:-1]])]
        if repeats.mean() > 0.5:
            marks.append((POSSIBLE, np.r_[False, line.continues & ~repeats[:-1]] & ~repeats & ~absent))
        if values.dtype.kind == "f":
            slopes = np.diff(values)
            straight = (np.abs(np.diff(slopes)) < 1e-9 * np.abs(slopes[1:])) & line.continues[1:] & line.continues[:-1]
            marks.append((POSSIBLE, np.r_[False, straight, False]))  # an interpolated cell
        if (repaired := sources.exceptions(values)) is not None:
            marks += [(LIKELY, repaired & ~absent), (LIKELY, repaired & ~absent & ~gappy), (LIKELY, repaired & flat)]
        yield from (Clue(rank, line.steps[marked] + 1) for rank, marked in marks if marked.any())


class _Sources:
    """Finds the column of the table that a column of the result copies in all but a few rows."""

    def __init__(self, history: History, rows: Array) -> None:
        previous = np.empty_like(history.rows)
        previous[history.order] = np.roll(history.order, 1)
        self.sample = np.linspace(0, len(rows) - 1, 16).astype(np.intp)
        numbers = [values for values in history.columns.values() if is_number(values)]
        self.candidates = [(values, taken) for taken in (rows, previous[rows]) for values in numbers]
        self.samples = np.array([values[taken[self.sample]] for values, taken in self.candidates], dtype="float64")

    def exceptions(self, values: Array) -> Array | None:
        if not self.candidates or not is_number(values):
            return None
        agreement = (self.samples == values[self.sample]).mean(axis=1)
        source, taken = self.candidates[agreement.argmax()]
        return differ(values, source[taken]) if agreement.max() > 0.6 else None
