"""Windows made up for a model, at a scale that moves it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leakguard.auditor.arrays import Batch
from leakguard.auditor.data import input_roles
from leakguard.core.arrays import Array

POOL = 16  # windows
EVENTS = 8


class Blank(NamedTuple):
    """One window of one input."""

    shape: tuple[int, ...]
    tokens: int | None = None  # it holds whole numbers below this


Scale = tuple[Array | float, Array | float]  # mean and deviation
UNIT: Scale = (0.0, 1.0)
OTHER_SCALES: list[Scale] = [(0.5, 0.1), (100.0, 20.0), (1e4, 2e3), (1e6, 2e5), (1e8, 2e7), (0.0, 1e-2), (0.0, 1e-4)]


def generate(blanks: dict[str, Blank], rng: np.random.Generator, scale: Scale = UNIT) -> Batch:
    """The scale applies to the first input, which is the window."""
    batch: Batch = {}
    for name, (shape, tokens) in blanks.items():
        if batch and input_roles.is_mask(name):
            batch[name] = np.full(
                (POOL, *shape), not input_roles.hides(name), np.float32 if tokens is None else np.int64
            )
        elif tokens:
            batch[name] = rng.integers(int(tokens > 3), tokens, (POOL, *shape))  # 0 is often padding
        else:
            mean, deviation = UNIT if batch else scale
            batch[name] = (mean + deviation * rng.standard_normal((POOL, *shape), np.float32)).astype(np.float32)
    return batch


def own_scales(statistics: list[tuple[Array, Array]], shape: tuple[int, ...]) -> Iterator[Scale]:
    """The model's own normalisation statistics, where they fit the window."""
    for mean, deviation in statistics:
        fits = all(part.shape in ((), shape[-1:]) and np.isfinite(part).all() for part in (mean, deviation))
        if fits and (deviation > 0).any() and (np.abs(mean).max() > 3 or np.abs(np.log(deviation.max())) > 1):
            yield mean, deviation


def blanks_of(batch: Batch) -> dict[str, Blank]:
    return {
        name: Blank(array.shape[1:], None if array.dtype.kind == "f" else int(array.max()) + 1)
        for name, array in batch.items()
    }


def with_events(windows: Array, step: int) -> Array:
    """Each window gets one of the things that cleaning code looks for, at this step: zeros, spikes, a stall, a jump."""
    mean, deviation = windows.mean(axis=(0, 1), dtype=np.float64), windows.std(axis=(0, 1), dtype=np.float64)
    events: list[tuple[slice, Array | float]] = [(np.s_[step : step + length], 0.0) for length in (1, 3)]
    events += [(np.s_[step : step + 1], mean + size * deviation) for size in (-20, -6, 6, 20)]
    result = windows[np.arange(EVENTS) % len(windows)]
    for window, (steps, value) in zip(result, events, strict=False):
        window[steps] = value
    result[-2, step : step + 3] = result[-2, step - 1]
    result[-1, step:] += (6 * deviation).astype(windows.dtype)
    return result
