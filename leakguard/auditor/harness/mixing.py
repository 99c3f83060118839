"""Finds whether one window's output changes with the other windows of its batch."""

from typing import NamedTuple

import numpy as np

from leakguard.auditor.arrays import Batch, pick, size
from leakguard.auditor.harness.evidence import is_real
from leakguard.auditor.harness.runner import Runner
from leakguard.experiment.rounding import distance


class Mixing(NamedTuple):
    before: Batch
    after: Batch
    row: int
    output: str


def find_mixing(runner: Runner, pool: Batch, outputs: list[str]) -> Mixing | None:
    """Hold the last, the first and a middle sample in turn, since a recurrence along the batch spares one end."""
    rows = np.arange(runner.small)
    before = pick(pool, rows % size(pool))
    first = runner.run(before)
    for row in dict.fromkeys((runner.small - 1, 0, runner.small // 2)) if runner.small > 1 else ():
        after = pick(pool, np.where(rows == row, rows, rows + size(pool) // 2 + 1) % size(pool))
        second = runner.run(after)
        for name in outputs:
            moved = distance(first[name][row : row + 1], second[name][row : row + 1]).any()
            if moved and is_real(runner, before, after, name, lambda output, row=row: output[row : row + 1]):  # type: ignore[misc]
                return Mixing(before, after, row, name)
    return None
