"""Measures whether a model gives the same output twice, and whether its inputs move it."""

import numpy as np

from leakguard.auditor.arrays import Batch, pick, resized, size
from leakguard.auditor.harness.evidence import epsilon
from leakguard.auditor.harness.runner import Runner
from leakguard.experiment import user_code
from leakguard.experiment.rounding import distance, magnitude

LIVELY, ALIVE = 1.0, 0.01  # levels of `response`


def noise(runner: Runner, pool: Batch) -> float:
    """How far apart the answers to the same batch stay once every seed is held; 0 if only by rounding."""
    batch = resized(pool, runner.small)
    for attempt in range(2):
        first, second = runner.run(batch), runner.run(batch)
        gaps = {name: float(distance(first[name], second[name]).max()) for name in first}
        loud = [gap for name, gap in gaps.items() if gap > 16 * epsilon(runner, first[name]) * magnitude(first[name])]
        if not loud:
            return 0.0
        if not attempt:
            with user_code.running("seeding the model"):
                runner.model.pin()
    return max(loud)


def response(runner: Runner, pool: Batch, output: str) -> float:
    """How far other windows move the output, as a share of what is ample; -1 where it is not finite."""
    rows = np.arange(runner.small)
    first, second = (runner.run(pick(pool, (rows + shift) % size(pool)))[output] for shift in (0, 1 + size(pool) // 2))
    if np.isfinite(first).mean() < 0.5:
        return -1.0
    moved = float(distance(first, second).max())
    return moved and moved / (min(1e5 * epsilon(runner, first), 0.05) * max(magnitude(first), magnitude(second)))
