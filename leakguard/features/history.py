"""The table in time: the step and the series of each row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leakguard.errors import LeakguardError
from leakguard.features.cells import Array, as_times, missing, shown
from leakguard.features.frames import PandasTable, PolarsTable, Table
from leakguard.tables import time_text

FEWEST_STEPS = 3


class History:
    """Rows that share a time are one step. A table whose series are each in time order keeps its layout."""

    def __init__(self, table: Table, time: str | None, groups: Sequence[str], target: str | None) -> None:
        self.table, self.time, self.groups = table, time, list(groups)
        self.rows = np.arange(table.sheet.length)
        self.file_rows = self.rows
        self.notes: list[str] = []
        self._measure()
        if self.count < FEWEST_STEPS:
            raise LeakguardError(f"the table has {self.count} steps in time, and at least {FEWEST_STEPS} are needed")
        if (np.diff(self.steps[np.argsort(self.series, kind="stable")])[self.continues] < 0).any():
            self._sort()
        self.clock, self.times = self._find_clock(target)
        self.ticks = self._find_ticks()

    def _measure(self) -> None:
        self.columns = self.table.sheet.columns
        self.fields = self.table.sheet.fields
        self.series = np.zeros(len(self.rows), np.intp)
        for name in self.groups:
            codes, kinds = pd.factorize(self.fields[name], sort=True, use_na_sentinel=False)
            self.series = np.unique(self.series * len(kinds) + codes, return_inverse=True)[1]
        self.steps = np.unique(self._declared_times(self.time), return_inverse=True)[1] if self.time else self.rows
        self.count = int(self.steps.max(initial=-1)) + 1
        self.order = np.lexsort((self.steps, self.series))  # series after series, each in time
        self.continues = np.diff(self.series[self.order]) == 0  # is the next row in `order` of the same series?
        pairs, own = np.unique(self.series * self.count + self.steps, return_inverse=True)
        self._pairs = pairs
        self._starts = np.searchsorted(pairs, np.arange(self.series.max(initial=0) + 2) * self.count)
        self.position = own - self._starts[self.series]  # the step, counted within the row's series

    def _declared_times(self, name: str) -> Array:
        times = as_times(self.fields[name])
        if times is None:
            raise LeakguardError(
                f"'{name}' does not hold times that read only one way (it starts with '{self.fields[name][0]}'); "
                "write them as in 2024-01-31 23:00"
            )
        if (empty := missing(times)).any():
            raise LeakguardError(f"row {empty.argmax() + 1} has no time in '{name}'; fill or drop the row")
        return times

    def _sort(self) -> None:
        self.file_rows = np.argsort(self.steps, kind="stable")
        frame = self.table.copy(self.file_rows)
        is_polars = isinstance(self.table, PolarsTable)
        self.table = PolarsTable(frame.lazy().collect(), hasattr(frame, "collect")) if is_polars else PandasTable(frame)
        self.notes.append(f"The rows were not in time order, so the function was given them sorted by '{self.time}'.")
        self._measure()

    def _find_clock(self, target: str | None) -> tuple[str | None, Array | None]:
        """The column that tells rows apart: the declared time, or else one of times or rising whole numbers."""
        if self.time:
            if len(self._pairs) < len(self.rows) and not self.groups:
                self.notes.append("Rows with the same time count as one step. For several series, pass --group.")
            return self.time, self._declared_times(self.time)
        fields = self.columns if self.table.numbered else self.fields
        for name, values in sorted(fields.items(), key=lambda field: field[1].dtype.kind != "M"):
            is_text = values.dtype.kind == "O" and as_times(values[:1]) is not None
            times = as_times(values) if is_text else values
            if times is None or missing(times).any():
                continue
            if times.dtype.kind == "M":
                if (times[1:] <= times[:-1]).any():
                    fault = "goes back in time" if (times[1:] < times[:-1]).any() else "repeats"
                    self.notes.append(
                        f"'{name}' {fault}, yet each row was taken as the next step. If not, pass --time."
                    )
                return name, times
            if times.dtype.kind in "iu" and (np.diff(times) == 1).all() and name.casefold() != str(target).casefold():
                return name, times
        return None, None

    def _find_ticks(self) -> Array | None:
        """Each row's time in units of the usual step, if the clock mostly keeps to one."""
        if self.times is None:
            return None
        moves = np.diff(self.times[self.order])[self.continues]
        moves = np.sort(moves[moves.astype("float64") > 0])
        if not moves.size:
            return None
        self.tick = moves[len(moves) // 2]
        if np.mean(np.abs(moves / self.tick - 1) < 0.2) < 0.7:
            return None
        return np.asarray((self.times - self.times.min()) / self.tick)

    def steps_before(self, cut: int) -> Array:
        """How many steps each series has before the cut."""
        return np.searchsorted(self._pairs, np.arange(len(self._starts) - 1) * self.count + cut) - self._starts[:-1]

    def describe(self, row: int) -> str:
        """A row as the user can find it: its number below the header, its time and its series."""
        parts = [time_text(self.times[row])] if self.times is not None else []
        parts += [f"{name} {shown(self.fields[name][row])}" for name in self.groups]
        return f"row {self.file_rows[row] + 1}" + (f" ({', '.join(parts)})" if parts else "")

    def describe_step(self, step: int) -> str:
        row = int((self.steps == step).argmax())
        return time_text(self.times[row]) if self.time and self.times is not None else f"row {row + 1}"
