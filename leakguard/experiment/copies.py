"""Is one column of values a copy of some step and channel of the windows, up to a monotone rescaling?"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leakguard.core.arrays import Array

LEAST_ROWS = 12
_LEAST_FAULTS = 8  # the neighbouring steps must fail this often, or the series barely changes
_CANDIDATES = 24


class Copy(NamedTuple):
    step: int
    channel: int
    rising: bool


class Cells:
    """Windows as one column for each step and channel."""

    def __init__(self, windows: Array) -> None:
        self.values = windows.reshape(*windows.shape[:2], math.prod(windows.shape[2:]))
        self.rows, self.steps, self.channels = self.values.shape

    @cached_property
    def _standard(self) -> Array:
        return standardised(self.values.reshape(self.rows, -1))

    @cached_property
    def _ranked(self) -> Array:
        return standardised(_ranks(self.values.reshape(self.rows, -1)))

    def copies(self, column: Array, near: int, allowed: Array | None = None) -> Iterator[Copy]:
        """The cells that the column copies, those nearest to a step first. `allowed` is a mask of (steps, channels)."""
        if self.rows < LEAST_ROWS or column.min() == column.max():
            return
        column, found = column.astype(np.float64), set[int]()
        for table, probe in ((self._standard, column[:, None]), (self._ranked, _ranks(column[:, None]))):
            alike = np.abs(standardised(probe)[:, 0] @ table) * (1 if allowed is None else allowed.ravel())
            close = np.flatnonzero(alike >= max(alike.max() - 1e-3, 0.5))
            nearest = close[np.argsort(np.abs(close // self.channels - near), kind="stable")]
            found.update(nearest[:_CANDIDATES], close[np.argsort(-alike[close], kind="stable")[:4]])
        for cell in sorted(found, key=lambda cell: (abs(cell // self.channels - near), cell)):
            step, channel = divmod(int(cell), self.channels)
            rising = bool(np.corrcoef(column, self.values[:, step, channel])[0, 1] > 0)
            if self._is_copy(column if rising else -column, step, channel):
                yield Copy(step, channel, rising)

    def _is_copy(self, column: Array, step: int, channel: int) -> bool:
        """It must fit far better than the steps beside it: any step of a flat or ever rising series nearly fits."""
        cell = self.values[:, step, channel].astype(np.float64)
        beside = [self.values[:, s, channel].astype(np.float64) for s in (step - 1, step + 1) if 0 <= s < self.steps]
        beside = [other for other in beside if not np.array_equal(other, cell)]
        if not beside:
            return _off_line(cell, column) <= self.rows // 1000 and _off_line(cell[::-1], column) >= _LEAST_FAULTS
        for faults in (_off_line, _out_of_order):
            usual = min(faults(other, column) for other in beside)
            if usual >= _LEAST_FAULTS and faults(cell, column) <= 0.05 * min(usual, 0.4 * self.rows):
                return True
        return False


def standardised(table: Array) -> Array:
    """Columns whose products are their correlations."""
    centred = table - table.mean(0, dtype=np.float64)
    norms = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    centred /= np.where(norms > 0, norms, 1)
    return np.asarray(centred, np.float32)


def _ranks(table: Array) -> Array:
    """Ties go by row, as they do in any copy."""
    columns = np.ascontiguousarray(table.T)
    ranks = np.empty(columns.shape, np.float32)
    np.put_along_axis(
        ranks, np.argsort(columns, axis=1, kind="stable"), np.arange(len(table), dtype=np.float32), axis=1
    )
    return ranks.T


def tolerance(column: Array) -> float:
    return float(1e-5 * column.std() + 4e-7 * np.abs(column).max())


def line(x: Array, y: Array) -> tuple[float, float]:
    """The slope and offset that take x to y in most rows."""
    order = np.argsort(x, kind="stable")
    half = len(x) // 2
    low, high = order[:half], order[::-1][:half]
    apart = x[high] > x[low]
    slope = float(np.median((y[high] - y[low])[apart] / (x[high] - x[low])[apart])) if apart.any() else 0.0
    return slope, float(np.median(y - slope * x))


def _off_line(x: Array, y: Array) -> int:
    slope, offset = line(x, y)
    wrong = np.abs(slope * x + offset - y) > tolerance(y) + abs(slope) * tolerance(x)
    return int(wrong.sum()) if slope else len(x)


def _out_of_order(x: Array, y: Array) -> int:
    """Ties in x are shuffled, or a series that rises with time would look ordered."""
    order = np.lexsort((np.random.default_rng(0).random(len(x)), x))
    return int((np.diff(y[order]) < -tolerance(y)).sum())


class Rescaling:
    """From an input channel's scale to the targets'."""

    def __init__(self, x: Array, y: Array) -> None:
        x, y = x.astype(np.float64), y.astype(np.float64)
        self.line = line(x, y) if _off_line(x, y) <= len(x) // 20 else None
        self.x, first = np.unique(x, return_index=True)
        self.y = y[first]

    def __call__(self, values: Array) -> Array:
        if self.line:
            return np.asarray(self.line[0] * values.astype(np.float64) + self.line[1])
        return np.asarray(np.interp(values, self.x, self.y))
