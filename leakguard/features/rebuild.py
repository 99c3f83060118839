"""Features that never touch the target's column and still rebuild it: its parts, its factors, a rescaled copy."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from leakguard.features.cells import Array, Columns, is_number

EXACT = 3e-3  # of the error that honest features leave; the parts of a sum may each have been rounded
MOST_ROWS = 4000
FEWEST_ROWS = 30


class Rebuild(NamedTuple):
    columns: list[str]
    how: str


class TooFewRowsError(Exception):
    """With so few complete rows, any features would fit."""


def find_rebuild(features: Columns, honest: Collection[str], target: Array) -> Rebuild | None:
    """The fewest features that give the target, other than the honest ones: its lags, and the calendar."""
    rows = np.flatnonzero(np.isfinite(target))
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, MOST_ROWS).astype(np.intp))] if rows.size else rows
    numbers = {name: values[rows].astype("float64") for name, values in features.items() if is_number(values)}
    numbers = {name: values for name, values in numbers.items() if 2 * np.isfinite(values).sum() > len(rows)}
    if numbers.keys() <= set(honest):
        return None
    y = target[rows].astype("float64")
    if found := _linear(numbers, honest, y):
        return Rebuild(found, "as a weighted sum" if len(found) > 1 else "exactly")
    if found := _monotone(numbers, honest, y):
        return Rebuild(found, "by a rescaling that keeps its order")
    positive = {name: np.log(values) for name, values in numbers.items() if np.mean(values > 0) > 0.8}
    try:
        found = _linear(positive, honest, np.log(y)) if np.mean(y > 0) > 0.8 else None
    except TooFewRowsError:
        return None
    return Rebuild(found, "as a product") if found else None


def _linear(numbers: Columns, honest: Collection[str], y: Array) -> list[str] | None:
    names = np.array(list(numbers), dtype=object)
    suspect = np.array([name not in honest for name in names], dtype=bool)
    if not suspect.any():
        return None
    table = np.column_stack([*numbers.values(), y])
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < FEWEST_ROWS + 2 * len(names):
        raise TooFewRowsError
    table = (table - table.mean(axis=0)) / np.where(table.std(axis=0) > 0, table.std(axis=0), 1)
    triangle = np.linalg.qr(table, mode="r") / np.sqrt(len(table))  # the same fits, on as many rows as columns
    x, goal = triangle[:, :-1], triangle[:, -1]

    def error(used: Array) -> float:
        return float(np.linalg.norm(goal - x[:, used] @ np.linalg.lstsq(x[:, used], goal, rcond=1e-10)[0]))

    limit = EXACT * error(~suspect)
    used = np.ones(len(names), bool)
    if limit < 1e-9 or error(used) > limit:  # an honest fit that is already exact means a synthetic target
        return None
    weights = np.abs(np.linalg.lstsq(x, goal, rcond=1e-10)[0])
    for place in np.argsort(weights):
        used[place] = not suspect[place]
        used[place] |= error(used) > limit
    return list(names[used & suspect])


def _monotone(numbers: Columns, honest: Collection[str], y: Array) -> list[str] | None:
    """The features that order the target perfectly, unless time or an honest feature does so too."""

    def orders(values: Array) -> bool:
        known = np.isfinite(values)
        order = np.argsort(values[known])
        rises = np.diff(y[known][order])
        if (rises < 0).any() and (rises > 0).any():
            return False
        is_function = not rises[np.diff(values[known][order]) == 0].any()
        return is_function and known.sum() - np.unique(y[known], return_counts=True)[1].max() >= FEWEST_ROWS / 2

    found = [name for name, values in numbers.items() if orders(values)]
    return None if orders(np.arange(len(y))) or any(name in honest for name in found) else found
