"""Harmless causes of a change in a column when later rows are removed, though no later value matters to it."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd

from leakguard.core.arrays import Array
from leakguard.features.trials import Move, Trials
from leakguard.timeline.frames import Edit

SHORT = 256  # functions may treat a series of fewer steps as too short to work on


class HarmlessChanges:
    def __init__(self, trials: Trials, known: list[str]) -> None:
        self.trials, self.timeline, self.known = trials, trials.timeline, known

    def is_short(self, name: str, move: Move) -> bool:
        """Was the row's series cut to a stub? That excuses no backfill, whose cell repeats the one after it."""
        series = self.timeline.series[self.trials.alignment.rows]
        own = series[move.row]
        kept, whole = (self.timeline.steps_before(cut)[own] for cut in (move.cut, self.timeline.count))
        if move.trial != "prefix" or kept >= min(SHORT, whole // 2):
            return False
        later = np.flatnonzero((series == own) & (self.trials.steps > self.trials.steps[move.row]))
        if not later.size or not pd.isna(move.value):
            return True
        values = self.trials.base.columns[name]
        return bool(values[move.row] != values[later[self.trials.steps[later].argmin()]])

    def lasting(self, name: str, move: Move) -> bool:
        """Does the column read what is known ahead or the calendar, draw random numbers, or sort equal times?"""
        if name in self.trials.fitted:
            return True  # a training period that is a share of the rows moves with the table's end
        if name in self.from_known or name in self.from_chance or name in self.from_ties:
            return True
        if set(self.timeline.time_columns) & set(self.known):
            return name in self.from_clock
        is_near = move.distance <= self.timeline.steps_before(move.cut).max() // 2
        return is_near and self.timeline.ticks is not None and name in self.from_clock

    @cached_property
    def from_known(self) -> set[str]:
        return self._reading([name for name in self.known if name in self.trials.futures.variables])

    @cached_property
    def from_structure(self) -> set[str]:
        return self._reading([name for name in self.trials.futures.variables if name not in self.trials.futures.free])

    def _reading(self, columns: list[str]) -> set[str]:
        edits = self.trials.futures.edits("up", np.ones(len(self.timeline.rows), bool), columns)
        return self.trials.responding(self.trials.runner.run(self.timeline.rows, edits)) if edits else set()

    @cached_property
    def from_chance(self) -> set[str]:
        frame = self.timeline.table.copy(self.timeline.rows)
        return self.trials.responding(self.trials.runner.attempt(frame, other_seed=True))

    @cached_property
    def from_ties(self) -> set[str]:
        """The columns that depend on the order of rows with one time, which a sort changes with the table's length."""
        timeline, places = self.timeline, self.timeline.repeated
        if not places.size or not timeline.distinct:
            return set()
        rows, donors = timeline.order[np.r_[places, places - 1]], timeline.order[np.r_[places - 1, places]]
        return self._moved(self.trials.futures.free, rows, donors)

    @cached_property
    def from_clock(self) -> set[str]:
        """The columns that change when the whole table is moved to another hour, weekday and month."""
        timeline, names = self.timeline, self.timeline.time_columns
        if len(names) == 1 and timeline.times is not None:
            by = 925 * (np.ptp(timeline.times) // (timeline.count - 1) if timeline.tick is None else timeline.tick)
            with suppress(TypeError, ValueError, OverflowError):  # times held as text, or in a level of a MultiIndex
                if timeline.fields[names[0]].dtype.kind != "O":
                    frame = timeline.table.later(
                        names[0], pd.Timedelta(by).to_pytimedelta() if by.dtype.kind == "m" else by
                    )
                    return self.trials.responding(self.trials.runner.attempt(frame))
        return self._moved(
            [name for name in names if name in timeline.columns], timeline.order, np.roll(timeline.order, 925)
        )

    def _moved(self, names: list[str], rows: Array, donors: Array) -> set[str]:
        edits = [Edit(name, rows, donors=donors) for name in names]
        return self.trials.responding(self.trials.runner.run(self.timeline.rows, edits)) if edits else set()
