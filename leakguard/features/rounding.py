"""How far rounding alone moves a column, measured on the function itself.

An FFT or a matrix product rounds differently when later rows change, though it reads none of them.
"""

from collections.abc import Callable, Sequence

import numpy as np

from leakguard.features.cells import Array, Columns
from leakguard.features.frames import Edit
from leakguard.features.futures import Futures

MARGIN = 100


def ceiling(values: Array) -> float:
    """A change beyond this is never put down to rounding."""
    spread, size = _spread_and_size(values)
    return max(1e-3 * spread, 1e-5 * size, 1e-12)


def by_length(values: Array) -> float:
    """A change this small, which the table's length causes and no later value does, is rounding."""
    spread, size = _spread_and_size(values)
    return min(1e-3 * (spread or size), 1e-6 * size)


def _spread_and_size(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)].astype("float64")
    return (float(finite.std()), float(np.abs(finite).max())) if finite.size else (0.0, 0.0)


def floors(
    base: Columns, futures: Futures, later: Array, earlier_cells: Callable[[Sequence[Edit]], Columns | None]
) -> dict[str, float]:
    """The change that each column may show without reading anything.

    Two measures: what the last digit of the inputs does to it; and, where a tiny change of the future moves earlier
    rows about as far as a huge one does, that distance. A real leak grows with the change, however faint it is.
    """
    raised = futures.edits("up", later)
    plain = earlier_cells(raised)
    if plain is None:
        raised, plain = [], base
    last_digit = _shaken(raised, futures, np.ones_like(later), None, earlier_cells)
    tiny = _shaken(raised, futures, later, 1e-6, earlier_cells)
    result = {}
    for name in plain.keys() & base.keys():
        if base[name].dtype.kind not in "biuf":
            continue
        huge, erratic = _farthest(plain[name], base[name]), _farthest(plain[name], tiny.get(name))
        precision = np.finfo(base[name].dtype if base[name].dtype.kind == "f" else "float64").eps
        own_digit = float(precision) * _farthest(base[name], np.zeros(1)) / 10
        noise = max(own_digit, _farthest(plain[name], last_digit.get(name)), erratic if huge < MARGIN * erratic else 0)
        result[name] = MARGIN * noise
    return result


def _shaken(
    edits: Sequence[Edit],
    futures: Futures,
    where: Array,
    size: float | None,
    run: Callable[[Sequence[Edit]], Columns | None],
) -> Columns:
    """The result with the quantities in these rows moved by a fraction of themselves, or by their last digit."""
    given = {edit.column: edit for edit in edits}
    for name in futures.free:
        variable = futures.variables[name]
        if variable.is_quantity:
            numbers = variable.values.astype("float64")
            if name in given:
                numbers[given[name].rows] = given[name].numbers
            is_float = variable.values.dtype.kind == "f"
            fraction = size or 2 * float(np.finfo(variable.values.dtype if is_float else "float64").eps)
            numbers[where] *= 1 + fraction * (2 * futures.draws[where] - 1)
            rows = np.flatnonzero(variable.codes >= 0)
            numbers = numbers[rows].astype(variable.values.dtype if is_float else "float64")
            given[name] = Edit(name, rows, numbers, as_float=variable.is_whole and variable.values.dtype != "float32")
    return run(list(given.values())) or {}


def _farthest(one: Array, other: Array | None) -> float:
    distances = np.zeros(0) if other is None else np.abs(one.astype("float64") - other)
    return float(distances[np.isfinite(distances)].max(initial=0))
