"""Windows made up for a model, at a scale that moves it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leakguard.auditor.arrays import Array, Batch
from leakguard.auditor.data import roles

POOL = 16  # windows


class Blank(NamedTuple):
    """One window of one input."""

    shape: tuple[int, ...]
    tokens: int | None = None  # it holds whole numbers below this


Scale = tuple[Array | float, Array | float]  # mean and deviation
UNIT: Scale = (0.0, 1.0)
OTHER_SCALES: list[Scale] = [(0.5, 0.1), (100.0, 20.0), (1e4, 2e3), (1e6, 2e5), (1e8, 2e7), (0.0, 1e-2), (0.0, 1e-4)]


def generate(blanks: dict[str, Blank], rng: np.random.Generator, scale: Scale = UNIT) -> Batch:
    """The scale applies to the first input, which is the window."""
    batch = {}
    for name, (shape, tokens) in blanks.items():
        if roles.is_mask(name):
            batch[name] = np.full((POOL, *shape), not roles.hides(name), np.float32 if tokens is None else np.int64)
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
