"""How windows overlap, found by hashing runs of their values."""

from typing import NamedTuple

import numpy as np

from leakguard.auditor.arrays import by_channel
from leakguard.core.arrays import Array

_ODD = np.uint64(0x9E3779B97F4A7C15)
_INVERSE = np.uint64(pow(int(_ODD), -1, 2**64))


def step_hashes(windows: Array) -> Array:
    """One number for each step of each window."""
    bits = (by_channel(windows).astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)
    mixed: Array = (bits + np.arange(1, bits.shape[2] + 1, dtype=np.uint64) * _ODD) * _ODD
    mixed ^= mixed >> np.uint64(29)
    return np.asarray((mixed * _ODD).sum(axis=2, dtype=np.uint64))


def run_hashes(steps: Array, length: int) -> Array:
    """One number for each run of this many steps."""
    powers = np.cumprod(np.full(steps.shape[1], _ODD))
    sums = np.cumsum(np.pad(steps * powers, ((0, 0), (1, 0))), axis=1)
    return np.asarray(
        (sums[:, length:] - sums[:, :-length]) * np.cumprod(np.full(steps.shape[1] - length + 1, _INVERSE))
    )


def lookup(keys: Array, hashes: Array) -> Array:
    """For each hash, the index of the one key that equals it, or -1. A key that recurs tells no place."""
    values, first, counts = np.unique(keys, return_index=True, return_counts=True)
    at = np.minimum(np.searchsorted(values, hashes), len(values) - 1)
    return np.where((values[at] == hashes) & (counts[at] == 1), first[at], -1)


def shape_hashes(windows: Array) -> Array:
    """Like `step_hashes`, but the same however each window is shifted and scaled. The first two steps are lost."""
    moves = np.diff(by_channel(windows).astype(np.float64), axis=1)
    with np.errstate(all="ignore"):
        return step_hashes(
            np.nan_to_num(np.round(8 * np.arcsinh(moves[:, 1:] / moves[:, :-1]) + 0.137), posinf=1e3, neginf=-1e3)
        )


def surprise(steps: Array) -> Array:
    """For each step, how unlikely it is to recur by chance, in nats: as a value, or as a sequel to the step before."""

    def counts(hashes: Array) -> Array:
        _, inverse, counted = np.unique(hashes, return_inverse=True, return_counts=True)
        return np.asarray(counted[inverse].reshape(hashes.shape))

    single = counts(steps)
    nats = -np.log(single / steps.size)
    sequel = -np.log(counts(steps[:, :-1] * _ODD + steps[:, 1:]) / single[:, :-1])
    moves = steps[:, 1:] != steps[:, :-1]
    values, pairs = (len(np.unique(part[moves])) for part in (steps[:, 1:], steps[:, :-1] * _ODD + steps[:, 1:]))
    never_return = values >= 20 and pairs < 1.02 * values  # real numbers, however long each is held
    nats[:, 1:] = np.maximum(np.maximum(nats[:, 1:], sequel), 12 * never_return) * moves
    return np.asarray(nats)


class Overlap(NamedTuple):
    stride: int | None  # where each window starts this many steps after the one before it
    rows: Array  # windows for which a later one is known
    later: Array
    ahead: int  # by how many steps
    distinct: float  # steps of series for each window


def overlap(windows: Array) -> Overlap:
    """Find how the windows follow one another, in order or shuffled. Failing that, take them to lie end to end."""
    steps = step_hashes(windows)
    count, length = steps.shape
    few = np.arange(0, count - 1, max(1, count // 64))
    few = few[(steps[few, 1:] != steps[few, :-1]).any(axis=1)]
    for stride in range(1, length) if few.size else ():
        equal = (steps[few, stride:] == steps[few + 1, :-stride]).all(axis=1)
        if equal.mean() > 0.7 and (stride <= length // 2 or len(np.unique(steps[few, -1])) > len(few) // 2):
            hop = max(1, min(length // 2 // stride, count // 4))
            rows = np.flatnonzero((steps[:-hop, hop * stride :] == steps[hop:, : -hop * stride]).all(axis=1))
            return Overlap(stride, rows, rows + hop, hop * stride, stride)
    runs = run_hashes(steps, max(1, length // 2))
    owners = lookup(runs[:, -1], runs[:, :-1])  # whose last run is this?
    matches = (owners >= 0).sum(axis=0)
    if matches.size and matches.max() >= 8:
        place = int(np.flatnonzero(matches >= min(200, matches.max() / 2))[0])
        later = np.flatnonzero(owners[:, place] >= 0)
        spacing = min(length, len(matches) * count / matches.sum())
        return Overlap(None, owners[later, place], later, len(matches) - place, float(spacing))
    return Overlap(length, np.arange(count - 1), np.arange(1, count), length, length)
