"""One experiment: run the function on another future, and see which earlier cells moved."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from leakguard.features import rounding
from leakguard.features.align import Alignment, Lookup
from leakguard.features.cells import Array, Columns, differ, is_number, missing
from leakguard.features.codes import Codes
from leakguard.features.frames import Edit, Sheet
from leakguard.features.futures import Change, Futures
from leakguard.features.history import History
from leakguard.features.runner import Runner

# "prefix" removes the future. "skip" removes its first step, and "leap" also changes the rest.
Trial: TypeAlias = Literal["prefix", "skip", "leap"] | Change
REMOVALS = ("prefix", "skip", "leap")


class Move(NamedTuple):
    """The changed cell of a column that lies farthest before the cut."""

    row: int  # of the result
    value: Any
    distance: int
    cut: int
    trial: Trial
    faint: bool = False  # no cell changed by more than a table of another length may round it


class Outcome(NamedTuple):
    moves: dict[str, Move]
    absent: Array  # watched rows that the run did not return
    complete: bool  # every watched cell was compared


class Bench:
    def __init__(
        self, runner: Runner, history: History, base: Sheet, alignment: Alignment, futures: Futures, middle: int
    ) -> None:
        self.runner, self.history, self.base, self.alignment = runner, history, base, alignment
        self.futures, self.middle = futures, middle
        self.steps = alignment.steps
        self.watched = list(base.columns)
        self.responsive: set[str] = set()  # columns that any change of values has moved, in any row
        self.reads_elsewhere = False
        self.codes = Codes(history, base, alignment.rows)
        self._keys = alignment.keys(base, history.rows) or []
        self._lookup = Lookup(self._keys)
        self._outcomes: dict[tuple[int, Trial], Outcome | None] = {}

    def trial(self, cut: int, trial: Trial) -> Outcome | None:
        """None if the function failed, or its rows could not be told apart."""
        if (cut, trial) not in self._outcomes:
            steps, rows = self.history.steps, self.history.rows
            if trial == "prefix" or trial == "skip":
                rows, edits = rows[steps < cut if trial == "prefix" else steps != cut], []
            elif trial == "leap":
                rows, edits = rows[steps != cut], self.futures.edits("up", steps > cut)
            else:
                edits = self.futures.edits(trial, steps >= cut)
            possible = not self.alignment.fixed_length if trial in REMOVALS else bool(edits)
            self._outcomes[cut, trial] = self.observe(rows, edits, self.steps < cut, cut, trial) if possible else None
        return self._outcomes[cut, trial]

    def observe(self, rows: Array, edits: Sequence[Edit], watched: Array, cut: int, trial: Trial) -> Outcome | None:
        """Run on these rows with these edits, and compare the watched rows of the result."""
        sheet = self.runner.run(rows, edits)
        matches = self.match(sheet, rows)
        if sheet is None or matches is None:
            return None
        if trial == "prefix" and cut == self.middle:
            self.reads_elsewhere = sheet.length == self.base.length and bool(
                (self.steps[matches[matches >= 0]] >= cut).any()
            )
        elif trial not in REMOVALS:
            self._note_responses(sheet, matches)
        here = np.flatnonzero((matches >= 0) & watched[matches])
        if not self._lookup.is_unique:
            here = self._unslipped(
                sheet, here, matches, {edit.column for edit in edits if watched[self.steps >= cut].any()}
            )
        there = matches[here]
        names = self._comparable(sheet)
        moves = {}
        for name in names:
            values = sheet.columns[name][here]
            if (changed := self._changed(name, there, values, trial)).size:
                distances = self.distances(there[changed], cut)
                best = changed[distances.argmax()]
                faint = trial in REMOVALS and self._is_faint(name, there[changed], values[changed])
                moves[name] = Move(int(there[best]), values[best], int(distances.max()), cut, trial, faint)
        absent = watched.copy()
        absent[there] = False
        complete = not absent.any() and len(names) == len(self.watched)
        return Outcome(moves, np.flatnonzero(absent), complete)

    def match(self, sheet: Sheet | None, rows: Array) -> Array | None:
        """For each row of a run's result, the same row of the result on the whole table, or -1."""
        if sheet is not None and not sheet.length:
            return np.zeros(0, np.intp)
        keys = None if sheet is None else self.alignment.keys(sheet, rows)
        if keys is None:
            return None
        if all(np.array_equal(key, own[: len(key)]) for key, own in zip(keys, self._keys, strict=True)):
            return np.arange(len(keys[0]))
        return self._lookup.find(keys)

    def distances(self, rows: Array, cut: int) -> Array:
        """How many steps of its own series lie between each row of the result and the cut."""
        own = self.alignment.rows[rows]
        within = self.history.steps_before(cut)[self.history.series[own]] - self.history.position[own]
        return np.where(own >= 0, within, cut - self.steps[rows])

    def responding(self, sheet: Sheet | None) -> set[str]:
        """The columns that differ anywhere in this result, row by row from the top."""
        if sheet is None:
            return set()
        size = min(sheet.length, self.base.length)
        shared = sheet.columns.keys() & self.base.columns.keys()
        return {name for name in shared if differ(sheet.columns[name][:size], self.base.columns[name][:size]).any()}

    def _note_responses(self, sheet: Sheet, matches: Array) -> None:
        found = matches >= 0
        for name in self.base.columns.keys() - self.responsive:
            if (
                name not in sheet.columns
                or differ(sheet.columns[name][found], self.base.columns[name][matches[found]]).any()
            ):
                self.responsive.add(name)

    def _comparable(self, sheet: Sheet) -> list[str]:
        """One-hot columns come and go with their categories, and unnamed ones then change places."""
        if (
            "0" in self.base.columns
            and len(sheet.columns) != len(self.base.columns)
            and "0" not in self.history.columns
        ):
            return []
        return [name for name in self.watched if name in sheet.columns]

    def _unslipped(self, sheet: Sheet, here: Array, matches: Array, edited: Collection[str]) -> Array:
        """Rows matched by their order are the same row only if the columns that pass through agree."""
        for name in self.alignment.copies:
            if name in sheet.columns and name not in edited:
                here = here[~differ(sheet.columns[name][here], self.base.columns[name][matches[here]])]
        return here

    def _changed(self, name: str, rows: Array, values: Array, trial: Trial) -> Array:
        """Where the column moved by more than rounding explains."""
        before = self.base.columns[name][rows]
        changed = np.flatnonzero(differ(before, values))
        if not changed.size or not (is_number(before) and is_number(values)):
            return changed
        if self.codes.only_renumbered(name, before, values):
            return changed[:0]
        if trial not in ("prefix", "skip") and len(rows) > 24 and missing(values).all():
            return changed[:0]  # one value out of range has spread through a transform of the whole column
        if "f" not in (before.dtype.kind, values.dtype.kind):
            return changed
        sizes = np.abs(before[changed].astype("float64") - values[changed])
        if not (sizes <= self._ceilings[name]).any():
            return changed
        return changed.compress(~(sizes <= min(self._ceilings[name], self._floors.get(name, np.inf))))

    def _is_faint(self, name: str, rows: Array, values: Array) -> bool:
        column = self.base.columns[name]
        if column.dtype.kind != "f" or not is_number(values):
            return False
        return bool((np.abs(column[rows].astype("float64") - values) <= rounding.by_length(column)).all())

    @cached_property
    def _ceilings(self) -> dict[str, float]:
        return {name: rounding.ceiling(values) for name, values in self.base.columns.items() if is_number(values)}

    @cached_property
    def _floors(self) -> dict[str, float]:
        def earlier_cells(edits: Sequence[Edit]) -> Columns | None:
            sheet = self.runner.run(self.history.rows, edits)
            matches = self.match(sheet, self.history.rows)
            if sheet is None or matches is None:
                return None
            here = np.flatnonzero((matches >= 0) & (self.steps[matches] < self.middle))
            columns = {}
            for name in self._ceilings.keys() & sheet.columns.keys():
                columns[name] = np.full(self.base.length, np.nan)
                if is_number(sheet.columns[name]):
                    columns[name][matches[here]] = sheet.columns[name][here]
            return columns

        return rounding.floors(self.base.columns, self.futures, self.history.steps >= self.middle, earlier_cells)
