"""Other futures for a table: changed values, in rows that stay where they were in time."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from leakguard.core.arrays import Array
from leakguard.experiment.futures import FEW_VALUES, Change, Range
from leakguard.timeline.cells import differ
from leakguard.timeline.frames import Edit
from leakguard.timeline.timeline import Timeline


class Futures:
    """The edits that give a table another future. `free` holds the columns that may change."""

    def __init__(self, timeline: Timeline, known: Collection[str], target: str | None, seed: int) -> None:
        self.timeline = timeline
        self.draws = np.random.default_rng(seed).random(len(timeline.rows))
        keys = {*timeline.time_columns, *timeline.groups}
        self.variables = {
            name: _Variable(values, timeline) for name, values in timeline.columns.items() if name not in keys
        }
        self.free = [
            name
            for name, variable in self.variables.items()
            if name == target or (name not in known and not variable.is_structure)
        ]

    def edits(self, change: Change, where: Array, columns: Iterable[str] | None = None) -> list[Edit]:
        """Edits that change these rows. Missing cells stay missing."""
        edits = []
        for name in self.free if columns is None else columns:
            variable = self.variables[name]
            rows = np.flatnonzero(where & (variable.codes >= 0))
            if not rows.size:
                continue
            if change == "empty":
                edits.append(Edit(name, rows))
            elif not variable.is_quantity or (change == "within" and not variable.rises):
                edits.append(Edit(name, rows, donors=variable.donors(change, rows, self.draws[rows])))
            elif change == "up" or not variable.rises:
                edits.append(Edit(name, rows, variable.numbers(change, rows, self.draws[rows])))
        return edits


class _Variable:
    def __init__(self, values: Array, timeline: Timeline) -> None:
        self.values = values
        self.codes, kinds = pd.factorize(values)
        self.examples = np.zeros(len(kinds), np.intp)  # a row for each distinct value
        self.examples[self.codes[self.codes >= 0]] = np.flatnonzero(self.codes >= 0)
        finite = kinds[np.isfinite(kinds)].astype("float64") if values.dtype.kind in "iuf" else np.zeros(0)
        self.range = Range.of(finite if finite.size else np.zeros(1))
        self.is_whole = bool(self.range.is_whole)
        is_code = self.is_whole and (len(finite) <= FEW_VALUES or np.abs(finite).max() > 2**50)
        self.is_quantity = not is_code
        rows = timeline.order[self.codes[timeline.order] >= 0]
        same_series = np.diff(timeline.series[rows]) == 0
        moved = same_series & differ(values[rows[:-1]], values[rows[1:]])
        before, after = rows[:-1][moved], rows[1:][moved]
        self.rises = self.is_quantity and bool((values[after] > values[before]).all())
        self.is_structure = values.dtype.kind == "M" or self._places_rows(before, after, timeline)

    def _places_rows(self, before: Array, after: Array, timeline: Timeline) -> bool:
        """Is it a date, an hour, a month or a fixed attribute? Changed, it would move a future row into the past."""
        if not before.size:
            return True
        if self.is_quantity and not self.is_whole:
            return False
        left, entered = self.codes[before], self.codes[after]
        offsets = timeline.series[before] * len(self.examples)
        first = np.r_[True, np.diff(offsets) != 0]
        if not self.is_quantity and pd.Index(np.r_[(offsets + left)[first], offsets + entered]).is_unique:
            return True  # no value ever comes back
        if self.values.dtype.kind in "iuf":
            _, counts = np.unique(self.values[after].astype("float64") - self.values[before], return_counts=True)
            return len(self.examples) > 2 and bool(counts.max() > 0.7 * len(before))
        successors = pd.DataFrame({"left": left, "entered": entered}).value_counts().groupby(level=0).max()
        return len(self.examples) > 2 and bool(successors.sum() > 0.9 * len(before))

    def donors(self, change: Change, rows: Array, draws: Array) -> Array:
        kinds = len(self.examples)
        if change == "up" or self.is_quantity:
            return np.asarray(self.examples[(self.codes[rows] + 1 + (draws * (kinds - 1)).astype(np.intp)) % kinds])
        return np.full(len(rows), self.examples[-1 if change == "down" else 0])

    def numbers(self, change: Change, rows: Array, draws: Array) -> Array:
        """A column that only rises still does, and one that is never negative stays so."""
        numbers = self.range.beyond(change, draws, keep_sign=True)
        if self.rises:
            numbers = self.values[rows] + self.range.span
        limits = np.finfo(self.values.dtype) if self.values.dtype.kind == "f" else np.iinfo(self.values.dtype)
        numbers = np.clip(numbers, limits.min, limits.max)
        return np.asarray(numbers.astype(self.values.dtype))
