"""Series that repeat exactly, or hardly change, and so foretell themselves without any leak."""

import numpy as np

from leakguard.auditor.data.overlap import run_hashes, step_hashes
from leakguard.core.arrays import Array
from leakguard.experiment.copies import tolerance


def lively(past: Array) -> bool:
    """A series that hardly ever changes is easy to predict for that reason alone."""
    return past.shape[1] < 2 or bool(np.mean(np.diff(past) != 0) > 0.1)


def recalled(past: Array, column: Array) -> bool:
    """Do most windows recur, each time with the same target? Then the series is periodic, beyond any fit's reach."""
    steps = step_hashes(np.round(past / (1e-5 * float(past.std()) or 1)))
    runs = run_hashes(steps, past.shape[1])[:, 0]
    _, first, groups, counts = np.unique(runs, return_index=True, return_inverse=True, return_counts=True)
    same = np.abs(column - column[first][groups].astype(np.float64)) <= 1e-4 * column.std()
    shorter = run_hashes(steps, max(1, past.shape[1] - 1))
    closed = np.isin(shorter[:, -1], shorter[:, 0]).all()  # a cycle, and not the same windows given twice
    return bool(closed and (counts > 1).mean() > 0.5 and len(first) > 8 and past.shape[1] >= 8 and same.mean() > 0.97)


def repeats(series: Array) -> bool:
    """Do these windows, (rows, steps), come from an exactly periodic series?"""
    series = series.astype(np.float64)
    slack, few = 10 * tolerance(series), series[:: max(1, len(series) // 8)]
    for period in range(1, series.shape[1]):
        for sign in (1, -1):
            gaps = (part[:, period:] - sign * part[:, :-period] for part in (few, series))
            if all(np.ptp(gap) <= slack for gap in gaps):
                return True
    starts = np.unique((series[:, :8] / (slack or 1)).round(), axis=0)
    return (
        len(starts) <= series.shape[1] and 3 * len(starts) <= len(series) and bool((np.diff(series) != 0).mean() > 0.5)
    )
