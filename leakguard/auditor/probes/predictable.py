"""How well a column of targets can be told from stretches of series."""

import numpy as np

from leakguard.auditor.arrays import Array
from leakguard.auditor.data.copies import Cells
from leakguard.auditor.data.runs import run_hashes, step_hashes

LEAST_FITTED = 60  # windows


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


class LinearFit:
    """Held-out errors of linear fits to one column. A few rows may be wrong, as those at a series' ends are."""

    def __init__(self, column: Array, window: Cells | None) -> None:
        tail = window.values[:, -8:].reshape(len(column), -1)[:, -64:] if window else column[:, None]
        distinct = np.unique(np.c_[tail, column], axis=0, return_index=True)[1]  # a repeated window would be recalled
        self.rows = np.random.default_rng(0).permutation(distinct if len(distinct) >= LEAST_FITTED else len(column))
        self.column = column[self.rows].astype(np.float64)
        self.spread = float(self.column.std())
        self.weights: list[float] = []

    def error(self, series: list[Array], stretch: int) -> float:
        parts = [part[self.rows, -stretch:] for part in series]
        table = np.concatenate([*parts, np.zeros((len(self.rows), 0))], axis=1, dtype=np.float64)
        table -= table.mean(axis=0)
        table /= np.where((deviation := table.std(axis=0)) > 0, deviation, 1)
        table = np.c_[table, np.ones(len(table))]
        split = 3 * len(table) // 4
        learn, answers = table[:split], self.column[:split] - self.column.mean()
        gram, moments = learn.T @ learn + 1e-13 * split * np.eye(table.shape[1]), learn.T @ answers
        weights = np.linalg.solve(gram, moments)
        worst = np.argsort(np.abs(learn @ weights - answers))[-1 - split // 50 :]
        weights = np.linalg.solve(
            gram - learn[worst].T @ learn[worst] + 1e-12 * split * np.eye(len(gram)),
            moments - learn[worst].T @ answers[worst],
        )
        ends = np.cumsum([part.shape[1] for part in parts], dtype=int)
        self.weights = [float(np.abs(part).max()) for part in np.split(weights, ends)[:-1]]
        misses = np.sort(np.abs(table[split:] @ weights - self.column[split:] + self.column.mean()))
        return float(np.sqrt(np.mean(misses[: -1 - len(misses) // 50] ** 2)))
