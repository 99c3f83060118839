"""Is a change in the outputs real, or is it rounding?

A real dependence grows with the change to the inputs. Rounding does not: a nudge ten thousand times smaller stirs up
as much of it. So the floor is measured on the model, by nudging the very values that were changed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leakguard.auditor.arrays import Array, Batch
from leakguard.auditor.subject import Subject

MARGIN = 32  # a real change is this many times its floor
_NUDGE = 1e-4


class Evidence(NamedTuple):
    change: float
    floor: float
    ulp: float  # one rounding step, at the size of the outputs
    scale: float
    grows: bool  # on average over the outputs, which shows even in a change of a few rounding steps

    @property
    def certain(self) -> bool:
        return self.change > MARGIN * self.floor and self.change > min(1000 * self.ulp, 0.05 * self.scale)

    @property
    def measurable(self) -> bool:
        return self.change > MARGIN * self.floor and self.change > MARGIN * self.ulp

    @property
    def suspect(self) -> bool:
        """Not shown to be rounding."""
        return self.grows or self.change > 0.05 * self.scale


def distance(first: Array, second: Array) -> Array:
    """How far apart two outputs are. What is not finite in both is no evidence."""
    if first.dtype.kind != "f" or first.dtype.itemsize < 4:
        first, second = first.astype(np.float64), second.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        gap: Array = np.asarray(np.abs(first - second))
    gap[~np.isfinite(gap)] = 0
    return gap


def magnitude(output: Array) -> float:
    return float(distance(output, np.zeros((), output.dtype)).max(initial=0))


def epsilon(subject: Subject, output: Array) -> float:
    return max(subject.model.epsilon, float(np.finfo(output.dtype).eps) if output.dtype.kind == "f" else 0)


def nudged(batch: Batch, other: Batch, step: float) -> Batch:
    """The batch, barely moved wherever the other differs from it."""
    rng, result = np.random.default_rng(0), dict(batch)
    for name, array in batch.items():
        if array.dtype.kind == "f":
            gap = np.abs(other[name].astype(np.float64) - array)
            least = 2 * max(step, float(np.finfo(array.dtype).eps)) * np.abs(array)
            nudge = np.maximum(_NUDGE * gap * rng.uniform(0.5, 1.5, array.shape), least) * (gap > 0)
            result[name] = (array + nudge * rng.choice([-1, 1], array.shape)).astype(array.dtype)
    return result


def weigh(subject: Subject, before: Batch, after: Batch, output: str, view: Callable[[Array], Array]) -> Evidence:
    """How the part of an output that `view` picks differs between two batches."""
    step = subject.model.epsilon
    batches = (before, after, nudged(before, after, step), nudged(after, before, step))
    whole = [subject.run(batch)[output] for batch in batches]
    first, second, near_first, near_second = map(view, whole)
    change, floor = distance(first, second), np.maximum(distance(first, near_first), distance(second, near_second))
    scale = max(magnitude(whole[0]), magnitude(whole[1]))
    smooth = any(before[name].dtype.kind == "f" and not np.array_equal(before[name], after[name]) for name in before)
    ulp = epsilon(subject, whole[0]) * scale
    grows = change.sum() > MARGIN * floor.sum() and (smooth or change.max(initial=0) > MARGIN * ulp)
    return Evidence(float(change.max(initial=0)), float(floor.max(initial=0)), ulp, scale, bool(grows))


def is_real(subject: Subject, before: Batch, after: Batch, output: str, view: Callable[[Array], Array]) -> bool:
    """Decide in float64 whatever the model's own arithmetic leaves in doubt."""
    evidence = weigh(subject, before, after, output, view)
    if not evidence.change or (evidence.certain and evidence.floor):
        return evidence.certain
    twin = subject.precise(before)
    return weigh(twin, before, after, output, view).certain if twin else evidence.measurable
