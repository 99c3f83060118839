"""The batch probe: change the other samples, and this sample's output must not change."""

from typing import NamedTuple

import numpy as np

from leakguard.auditor.arrays import Batch, pick, size
from leakguard.auditor.probes.evidence import distance, is_real
from leakguard.auditor.subject import Subject


class Mixing(NamedTuple):
    before: Batch
    after: Batch
    row: int
    output: str


def find_mixing(subject: Subject, pool: Batch, outputs: list[str]) -> Mixing | None:
    """Hold the last, the first and a middle sample in turn, since a recurrence along the batch spares one end."""
    rows = np.arange(subject.small)
    before = pick(pool, rows % size(pool))
    first = subject.run(before)
    for row in dict.fromkeys((subject.small - 1, 0, subject.small // 2)) if subject.small > 1 else ():
        after = pick(pool, np.where(rows == row, rows, rows + size(pool) // 2 + 1) % size(pool))
        second = subject.run(after)
        for name in outputs:
            moved = distance(first[name][row : row + 1], second[name][row : row + 1]).any()
            if moved and is_real(subject, before, after, name, lambda output, row=row: output[row : row + 1]):  # type: ignore[misc]
                return Mixing(before, after, row, name)
    return None
