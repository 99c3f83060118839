"""The cuts that a table calls for: an ordinary one, and those at its gaps, late starts and odd values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from leakguard.core.arrays import Array
from leakguard.experiment.cuts import LIKELY, POSSIBLE, Clue, Line, rare_places
from leakguard.timeline.cells import is_number, missing
from leakguard.timeline.timeline import Timeline


def middle(timeline: Timeline, steps: Array, seed: int) -> int:
    """A cut among these steps with a long past and a long future, and, if there is one, a full row on either side."""
    complete = np.ones(timeline.count, bool)
    for values in timeline.columns.values():
        if (absent := missing(values)).mean() < 0.2:
            complete[timeline.steps[absent]] = False
    steps = steps if steps.size else timeline.steps
    start = int(np.quantile(steps, np.random.default_rng(seed).uniform(0.5, 0.6)))
    fit = np.flatnonzero(complete[:-1] & complete[1:]) + 1
    fit = fit[(fit >= start) & (fit < start + np.ptp(steps) // 5)]
    return int(fit[0]) if fit.size else min(max(start, 1), timeline.count - 1)


def gap_ends(timeline: Timeline, values: Array) -> tuple[Array, Array]:
    return _table_line(timeline).runs(missing(values)[timeline.order])


def late_starts(timeline: Timeline) -> Array:
    starts = timeline.steps[timeline.order][np.r_[True, ~timeline.continues]]
    return np.asarray(starts[starts > 0])


def _table_line(timeline: Timeline) -> Line:
    return Line(timeline.order, timeline.steps[timeline.order], timeline.continues)


def table_clues(timeline: Timeline) -> Iterator[Clue]:
    line = _table_line(timeline)
    yield Clue(LIKELY, late_starts(timeline) + 1)
    if timeline.ticks is not None:
        jumps = np.where(line.continues, np.diff(timeline.ticks[line.order]), 0)
        for found in (jumps > 1.5, jumps >= max(jumps.max(), 1.5)):
            yield Clue(LIKELY, line.steps[1:][found][-1:])
    if (times := timeline.local_times) is not None and times.dtype.kind == "M":
        for unit in ("Y", "M"):  # where a period's total is joined an instant too early
            periods = times[line.order].astype(f"datetime64[{unit}]")
            yield Clue(POSSIBLE, line.steps[1:][line.continues & (periods[1:] != periods[:-1])])
    for name, column in timeline.columns.items():
        if name not in (*timeline.time_columns, *timeline.groups):
            numbers = column if is_number(column) else np.where(missing(column), np.nan, pd.factorize(column)[0])
            yield from rare_places(numbers[line.order].astype("float64"), line, is_quantity=is_number(column))
