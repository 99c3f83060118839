"""Whether a change in a model's outputs is real or is rounding, decided by rerunning it."""

from collections.abc import Callable

import numpy as np

from leakguard.auditor.arrays import Batch
from leakguard.auditor.harness.runner import Runner
from leakguard.core.arrays import Array
from leakguard.experiment import rounding
from leakguard.experiment.rounding import Evidence, magnitude


def epsilon(runner: Runner, output: Array) -> float:
    return max(runner.model.epsilon, float(np.finfo(output.dtype).eps) if output.dtype.kind == "f" else 0)


def nudged(batch: Batch, other: Batch, step: float) -> Batch:
    """The batch, barely moved wherever the other differs from it."""
    rng = np.random.default_rng(0)
    return {
        name: rounding.nudged(array, other[name], step, rng) if array.dtype.kind == "f" else array
        for name, array in batch.items()
    }


def weigh(runner: Runner, before: Batch, after: Batch, output: str, view: Callable[[Array], Array]) -> Evidence:
    """How the part of an output that `view` picks differs between two batches."""
    step = runner.model.epsilon
    batches = (before, after, nudged(before, after, step), nudged(after, before, step))
    whole = [runner.run(batch)[output] for batch in batches]
    scale = max(magnitude(whole[0]), magnitude(whole[1]))
    smooth = any(before[name].dtype.kind == "f" and not np.array_equal(before[name], after[name]) for name in before)
    return rounding.compare(*map(view, whole), scale=scale, epsilon=epsilon(runner, whole[0]), smooth=smooth)


def is_real(runner: Runner, before: Batch, after: Batch, output: str, view: Callable[[Array], Array]) -> bool:
    """Decide in float64 whatever the model's own arithmetic leaves in doubt."""
    evidence = weigh(runner, before, after, output, view)
    if not evidence.change or (evidence.certain and evidence.floor):
        return evidence.certain
    twin = runner.precise(before)
    return weigh(twin, before, after, output, view).certain if twin else evidence.measurable
