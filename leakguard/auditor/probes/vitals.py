"""Does the model answer the same twice, and does it answer to its inputs? Without both, silence proves nothing."""

import numpy as np

from leakguard import usercode
from leakguard.auditor.arrays import Batch, pick, resized, size
from leakguard.auditor.probes.evidence import distance, epsilon, magnitude
from leakguard.auditor.subject import Subject

LIVELY, ALIVE = 1.0, 0.01  # levels of `response`


def noise(subject: Subject, pool: Batch) -> float:
    """How far apart the answers to the same batch stay once every seed is held; 0 if only by rounding."""
    batch = resized(pool, subject.small)
    for attempt in range(2):
        first, second = subject.run(batch), subject.run(batch)
        gaps = {name: float(distance(first[name], second[name]).max()) for name in first}
        loud = [gap for name, gap in gaps.items() if gap > 16 * epsilon(subject, first[name]) * magnitude(first[name])]
        if not loud:
            return 0.0
        if not attempt:
            with usercode.running("seeding the model"):
                subject.model.pin()
    return max(loud)


def response(subject: Subject, pool: Batch, output: str) -> float:
    """How far other windows move the output, as a share of what is ample; -1 where it is not finite."""
    rows = np.arange(subject.small)
    first, second = (subject.run(pick(pool, (rows + shift) % size(pool)))[output] for shift in (0, 1 + size(pool) // 2))
    if np.isfinite(first).mean() < 0.5:
        return -1.0
    moved = float(distance(first, second).max())
    return moved and moved / (min(1e5 * epsilon(subject, first), 0.05) * max(magnitude(first), magnitude(second)))
