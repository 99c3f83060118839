"""The influence map: how far each output step moves when each input step is changed."""

import math

import numpy as np

from leakguard.auditor.arrays import Array, Batch, pick, size, spread
from leakguard.auditor.exposure import Exposure, replacements
from leakguard.auditor.probes.evidence import distance
from leakguard.auditor.result import Influence
from leakguard.auditor.subject import Subject


def by_step(gap: Array, axis: int | None) -> Array:
    """The largest value for each window and step."""
    gap = np.moveaxis(gap, axis, 1) if axis else gap.reshape(len(gap), *(gap.shape[1:] or (1,)))
    return np.asarray(gap.reshape(*gap.shape[:2], -1).max(axis=2))


def changes(
    subject: Subject,
    exposure: Exposure,
    base: Batch,
    other: Batch,
    steps: Array,
    inputs: tuple[str, ...],
    output: str,
    axis: int | None,
) -> Array:
    """How far each output step moves from one window, for each row of `steps`: a mask of the input steps to replace.

    The rows ride the batch axis, and each is compared with the window as it was at the same place in a like batch.
    """
    rows = subject.small if subject.mixes else len(next(subject.chunks(len(steps))))
    first, parts = subject.run(pick(base, [0] * rows))[output], []
    for start in range(0, len(steps), stride := 1 if subject.mixes else rows):
        wanted = np.minimum(start + np.arange(rows) % stride, len(steps) - 1)
        second = subject.run(exposure.splice(base, other, steps[wanted], inputs))[output]
        parts.append(by_step(distance(first, second), axis)[:stride])
    return np.concatenate(parts)[: len(steps)]


def influence_map(
    subject: Subject, exposure: Exposure, pool: Batch, inputs: tuple[str, ...], output: str, axis: int | None
) -> Influence:
    key = (inputs, output, axis, tuple(exposure.assumed))
    if key not in exposure.maps:
        exposure.maps[key] = _measured(subject, exposure, pool, inputs, output, axis)
    return exposure.maps[key]


def _measured(
    subject: Subject, exposure: Exposure, pool: Batch, inputs: tuple[str, ...], output: str, axis: int | None
) -> Influence:
    length = pool[inputs[0]].shape[1]
    columns = 24 if subject.mixes or subject.cost(length) > 1e9 else 192
    starts = np.arange(0, length, -(-length // columns))
    groups = np.searchsorted(starts, np.arange(length), side="right") - 1 == np.arange(len(starts))[:, None]
    rng, maps = np.random.default_rng(0), []
    for row in (0, size(pool) // 2)[: 1 if columns < 192 else 2]:
        other = replacements(pool, row, "other", rng)
        maps.append(changes(subject, exposure, pick(pool, [row]), other, groups, inputs, output, axis).T)
    outputs = spread(len(maps[0]), 192)
    change = np.mean(maps, axis=0)[outputs]
    return Influence(change, outputs, starts, np.zeros(change.shape, bool), length)


def on_diagonal(influence: Influence, issued: Array, slack: int) -> bool:
    """Does nearly every output lean most on the inputs around its own step?"""
    live = influence.change.any(axis=1)
    reach = max(2, influence.steps // 16) + slack + int(np.diff(influence.starts).max(initial=0)) - 1
    band = (np.abs(influence.starts - issued[influence.outputs, None]) <= min(reach, influence.steps // 4))[live]
    inside, outside = (np.where(part, influence.change[live], 0).max(axis=1) for part in (band, ~band))
    if live.sum() < 3 or (inside > outside).mean() < 0.8:
        return False
    hits = band.mean(axis=1)[inside > outside]  # a few outputs of a dense layer may well peak there by chance
    by_chance = math.log(math.comb(len(band), len(hits))) + np.log(hits).sum() > math.log(1e-4)
    first = influence.change[0]  # a seasonal horizon lies on the diagonal too, but starts from the window's end
    from_end = len(first) > 4 and first[-1] > max(0.15 * first.max(), 3 * np.median(first))
    return not from_end and (not by_chance or bool((inside > 3 * outside).mean() >= 0.8))


def looks_ahead(influence: Influence, issued: Array) -> Array:
    return np.asarray(influence.starts > issued[influence.outputs, None])
