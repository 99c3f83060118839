"""How far rounding alone moves each column of a function's result."""

from collections.abc import Callable, Sequence

import numpy as np

from leakguard.core.arrays import Array
from leakguard.experiment import rounding
from leakguard.experiment.table_futures import Futures
from leakguard.timeline.cells import Columns, is_number
from leakguard.timeline.frames import Edit

Rerun = Callable[[Sequence[Edit]], Columns | None]  # gives the cells before the cut, and NaN for the others


def floors(base: Columns, futures: Futures, later: Array, rerun: Rerun) -> dict[str, float]:
    """The change that each column may show without reading anything.

    It is what the inputs' last digit does to it, or what a nudge of the future does, if a huge change does no more.
    """
    raised = futures.edits("up", later)
    changed = rerun(raised)
    if changed is None:
        raised, changed = [], base
    near, last_digit = (rerun(_nudged(raised, futures, everywhere)) or {} for everywhere in (False, True))
    result = {}
    for name, values in changed.items():
        if is_number(column := base[name]):
            epsilon = float(np.finfo(column.dtype if column.dtype.kind == "f" else "float64").eps)
            outputs = (column, values, column, near.get(name, values))
            evidence = rounding.compare(*outputs, scale=rounding.magnitude(column), epsilon=epsilon)
            erratic = evidence.floor * (evidence.change < rounding.MARGIN * evidence.floor)
            digit = float(rounding.distance(values, last_digit.get(name, values)).max(initial=0))
            result[name] = rounding.MARGIN * max(evidence.ulp / 3, digit, erratic)
    return result


def _nudged(edits: Sequence[Edit], futures: Futures, everywhere: bool) -> list[Edit]:
    """These edits, with the numbers that they change barely moved; or with every number moved by its last digit."""
    given, rng = {edit.column: edit for edit in edits}, np.random.default_rng(0)
    for name in futures.free:
        variable = futures.variables[name]
        if variable.is_quantity:
            numbers = variable.values.astype(variable.values.dtype if variable.values.dtype.kind == "f" else "float64")
            if name in given:
                numbers[given[name].rows] = given[name].numbers
            numbers = rounding.nudged(numbers, np.nextafter(numbers, 0) if everywhere else variable.values, 0, rng)
            rows = np.flatnonzero(variable.codes >= 0)
            given[name] = Edit(name, rows, numbers[rows], as_float=variable.is_whole and numbers.dtype != "float32")
    return list(given.values())
