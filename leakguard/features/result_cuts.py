"""Cuts that the function's result calls for: where a column is flat, interpolated, repaired or switches."""

from collections.abc import Iterator

import numpy as np

from leakguard.core.arrays import Array, spread
from leakguard.experiment.cuts import LIKELY, POSSIBLE, SPARE, Clue, Line
from leakguard.features.align import Alignment
from leakguard.timeline.cells import differ, is_number, missing
from leakguard.timeline.frames import PlainTable
from leakguard.timeline.timeline import Timeline


def result_clues(timeline: Timeline, result: PlainTable, alignment: Alignment) -> Iterator[Clue]:
    series = np.where(alignment.rows >= 0, timeline.series[alignment.rows], -1 if timeline.groups else 0)
    order = np.lexsort((alignment.steps, series))
    line = Line(order, alignment.steps[order], np.diff(series[order]) == 0)
    rows = alignment.rows[order]
    gappy = np.any([missing(values)[rows] for values in timeline.columns.values()], axis=0)
    sources = _Sources(timeline, rows)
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
        if repeats.mean() > 0.9:
            yield from _switches(line.steps[1:][line.continues & ~repeats[:-1]])


def _switches(steps: Array) -> Iterator[Clue]:
    """A regime that is dated in hindsight switches before anything shows it, or stays through a false start."""
    for place, step in enumerate(steps[spread(len(steps), 16)]):
        yield Clue(POSSIBLE if place < 4 else SPARE, np.array([step + 1]))
        yield Clue(SPARE, np.array([step]))


class _Sources:
    """Finds the column of the table that a column of the result copies in all but a few rows."""

    def __init__(self, timeline: Timeline, rows: Array) -> None:
        previous = np.empty_like(timeline.rows)
        previous[timeline.order] = np.roll(timeline.order, 1)
        self.sample = np.linspace(0, len(rows) - 1, 16).astype(np.intp)
        numbers = [values for values in timeline.columns.values() if is_number(values)]
        self.candidates = [(values, taken) for taken in (rows, previous[rows]) for values in numbers]
        self.samples = np.array([values[taken[self.sample]] for values, taken in self.candidates], dtype="float64")

    def exceptions(self, values: Array) -> Array | None:
        if not self.candidates or not is_number(values):
            return None
        agreement = (self.samples == values[self.sample]).mean(axis=1)
        source, taken = self.candidates[agreement.argmax()]
        return differ(values, source[taken]) if agreement.max() > 0.6 else None
