"""A CSV or Parquet table, cut into windows."""

import os
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from leakguard import tables, usercode
from leakguard.auditor.arrays import Array
from leakguard.auditor.data.windows import Rows, Windows
from leakguard.auditor.options import Options
from leakguard.errors import LeakguardError

_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0|column0+")  # row numbers, as pandas saves them


def is_table(options: Options) -> bool:
    if isinstance(options.data, str | os.PathLike):
        name = str(options.data).lower()
        arrays = name.endswith((".npz", ".npy")) or usercode.is_reference(name)
        return name.endswith(tables.SUFFIXES) or (bool(options.target) and not arrays)
    return hasattr(options.data, "columns") and bool(options.target)


@dataclass(frozen=True)
class Slices:
    """The same steps of every window, cut from the series on demand."""

    series: Array
    steps: Array
    count: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.count, len(self.steps), self.series.shape[1])

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.series.dtype

    def __getitem__(self, rows: Array, /) -> Array:
        return np.asarray(self.series[rows[:, None] + self.steps])


class Series:
    """A table's rows in time order."""

    def __init__(self, options: Options) -> None:
        data = options.data
        self.table = table = (
            tables.from_frame(data) if hasattr(data, "columns") else tables.read_table(options.path(data))
        )
        if not options.target:
            raise LeakguardError(f"{table.name} is a table: name the column to forecast with --target COLUMN")
        self.target, self.notes, self.step_seconds = table.find(options.target), list[str](), options.freq
        kinds = {column: table.kind(column) for column in table.columns}
        time = table.find(options.time) if options.time else next((c for c in kinds if kinds[c] == "time"), None)
        self.order = self._in_time_order(time)
        named = [table.find(column) for column in options.columns]
        numeric = [
            column for column in kinds if kinds[column] == "number" and column != time and not _INDEX.fullmatch(column)
        ]
        self.choices = [named] if named else [[self.target], numeric][: 1 + (len(numeric) > 1)]

    def _in_time_order(self, column: str | None) -> Array:
        if column is None:
            self.notes.append("No column holds times, so each row is one step, in file order; --time names one.")
            return np.arange(len(self.table))
        times = self.table.times(column)
        line = tables.timeline(times)
        self.notes += [f"'{column}' has {note}." for note in line.notes]
        if line.duplicates.size or line.gaps.size:
            self.notes.append("Each row still counts as one step.")
        if line.unsorted.size:
            self.notes.append("The rows were sorted by time.")
        if isinstance(line.step, np.timedelta64) and 2 * line.duplicates.size < len(times):
            self.step_seconds = self.step_seconds or float(line.step / np.timedelta64(1, "s"))
        return np.argsort(times, kind="stable")

    def values(self, columns: list[str]) -> tuple[Array, list[str]]:
        """These columns and then the target, without incomplete rows at either end."""
        names = [*columns, self.target]
        values = np.stack([self.table.numbers(column)[self.order] for column in names], axis=1)
        complete = np.flatnonzero(np.isfinite(values).all(axis=1))
        start, stop = (complete[0], complete[-1] + 1) if complete.size else (0, len(values))
        if (holes := np.argwhere(~np.isfinite(values[start:stop]))).size:
            row, column = holes[0]
            raise LeakguardError(
                f"{self.table.name}: row {self.order[start + row] + 1} of '{names[column]}' is empty or NaN; "
                "fill the missing values as you do in training"
            )
        dropped = len(values) - (stop - start)
        return values[start:stop], [f"Incomplete rows at the table's ends were left out: {dropped:,}."] * bool(dropped)

    def windows(self, name: str, values: Array, columns: list[str], steps: int, due: Array | None = None) -> Windows:
        """One window for each row at which one can start. `due` holds the steps of its targets."""
        count = len(values) - (steps if due is None else int(due.max()))
        if count < 1:
            raise LeakguardError(
                f"{self.table.name} has {len(values):,} rows, too few for a window of {steps} steps and its targets"
            )
        inputs: dict[str, Rows] = {name: Slices(values[:, :-1], np.arange(steps), count)}
        y = None if due is None else Slices(values[:, -1:], due, count)
        return Windows(self.table.name, inputs, y, None, tuple(columns), self.step_seconds, list(self.notes))
