"""Innocent reasons for a column to change when later rows are removed, though no later value matters to it."""

from functools import cached_property

import numpy as np
import pandas as pd

from leakguard.features.bench import Bench, Move

SHORT = 256  # functions may treat a series of fewer steps as too short to work on


class Excuses:
    def __init__(self, bench: Bench, known: list[str]) -> None:
        self.bench, self.history, self.known = bench, bench.history, known

    def is_short(self, name: str, move: Move) -> bool:
        """Was the row's series cut to a stub? That excuses no backfill, whose cell repeats the one after it."""
        series = self.history.series[self.bench.alignment.rows]
        own = series[move.row]
        kept, whole = (self.history.steps_before(cut)[own] for cut in (move.cut, self.history.count))
        if move.trial != "prefix" or kept >= min(SHORT, whole // 2):
            return False
        later = np.flatnonzero((series == own) & (self.bench.steps > self.bench.steps[move.row]))
        if not later.size or not pd.isna(move.value):
            return True
        values = self.bench.base.columns[name]
        return bool(values[move.row] != values[later[self.bench.steps[later].argmin()]])

    def lasting(self, name: str, move: Move) -> bool:
        """Does the column read what is known ahead, draw random numbers, or read the calendar a few steps on?"""
        if name in self.from_known or name in self.from_chance:
            return True
        if self.history.clock in self.known:
            return name in self.from_clock
        if not self.history.time and self.history.times is not None and self.history.times.dtype.kind != "M":
            return False  # numbers that rise by one tell rows apart, yet may be the measurement itself
        is_near = move.distance <= self.history.steps_before(move.cut).max() // 2
        return is_near and self.history.ticks is not None and name in self.from_clock

    @cached_property
    def from_known(self) -> set[str]:
        return self._reading([name for name in self.known if name in self.bench.futures.variables])

    @cached_property
    def from_structure(self) -> set[str]:
        return self._reading([name for name in self.bench.futures.variables if name not in self.bench.futures.free])

    def _reading(self, columns: list[str]) -> set[str]:
        edits = self.bench.futures.edits("up", np.ones(len(self.history.rows), bool), columns)
        return self.bench.responding(self.bench.runner.run(self.history.rows, edits)) if edits else set()

    @cached_property
    def from_chance(self) -> set[str]:
        frame = self.history.table.copy(self.history.rows)
        return self.bench.responding(self.bench.runner.attempt(frame, other_seed=True))

    @cached_property
    def from_clock(self) -> set[str]:
        """The columns that change when the whole table is moved to another hour, weekday and month."""
        clock, times = self.history.clock, self.history.times
        if clock is None or times is None:
            return set()
        by = 925 * (times.max() - times.min()) // (self.history.count - 1)
        if self.history.ticks is not None:
            by = 925 * self.history.tick
        try:
            frame = self.history.table.later(clock, pd.Timedelta(by).to_pytimedelta() if by.dtype.kind == "m" else by)
        except (TypeError, ValueError, OverflowError):  # times held as text, or in a level of a MultiIndex
            return set()
        return self.bench.responding(self.bench.runner.attempt(frame))
