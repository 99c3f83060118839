"""Is a change in the outputs real, or is it rounding?

An FFT or a matrix product rounds differently when later values change, though it reads none of them. A real dependence
grows with the change to the inputs. Rounding does not: a nudge ten thousand times smaller stirs up as much of it. So
the floor is measured on the user's code, by nudging the very values that were changed.
"""

from typing import NamedTuple

import numpy as np

from leakguard.core.arrays import Array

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


def nudged(values: Array, other: Array, epsilon: float, rng: np.random.Generator) -> Array:
    """Floats, barely moved wherever the others differ from them, but by their last digit at least."""
    gap = distance(other.astype(np.float64), values)
    least = 2 * max(epsilon, float(np.finfo(values.dtype).eps)) * np.abs(values)
    nudge = np.where(gap > 0, np.maximum(_NUDGE * gap * rng.uniform(0.5, 1.5, values.shape), least), 0)
    return np.asarray(values + nudge * rng.choice([-1, 1], values.shape), values.dtype)


def compare(*outputs: Array, scale: float, epsilon: float, smooth: bool = True) -> Evidence:
    """From the outputs before a change, after it, and for a nudge of each. Only a `smooth` change can be nudged."""
    first, second, near_first, near_second = outputs
    change, floor = distance(first, second), np.maximum(distance(first, near_first), distance(second, near_second))
    grows = change.sum() > MARGIN * floor.sum() and (smooth or change.max(initial=0) > MARGIN * epsilon * scale)
    return Evidence(float(change.max(initial=0)), float(floor.max(initial=0)), epsilon * scale, scale, bool(grows))


def ceiling(values: Array) -> float:
    """A change to this column beyond this is never put down to rounding."""
    spread, size = _spread_and_size(values)
    return max(1e-3 * spread, 1e-5 * size, 1e-12)


def by_length(values: Array) -> float:
    """A change this small, which the table's length causes and no later value does, is rounding."""
    spread, size = _spread_and_size(values)
    return min(1e-3 * (spread or size), 1e-6 * size)


def _spread_and_size(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)].astype("float64")
    return (float(finite.std()), float(np.abs(finite).max())) if finite.size else (0.0, 0.0)
