"""The influence map: how far each output step moves when each input step is changed."""

import math

import numpy as np

from leakguard.auditor.arrays import Array, Batch, pick, size, spread
from leakguard.auditor.exposure import Exposure, replacements
from leakguard.auditor.probes.evidence import distance
from leakguard.auditor.result import Influence
from leakguard.auditor.subject import Subject

_MOST_CELLS = 192  # along each side of a map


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
    subject: Subject, exposure: Exposure, pool: Batch, inputs: tuple[str, ...], output: str, axis: int | None,
    *, steady: bool = False,
) -> Influence:  # fmt: skip
    """The mean over a window or two. A `steady` map is one to decide by, and takes more where windows are short."""
    length = pool[inputs[0]].shape[1]
    costly = subject.mixes or subject.cost(length) > 1e9
    starts = np.arange(0, length, -(-length // (24 if costly else _MOST_CELLS)))
    groups = np.searchsorted(starts, np.arange(length), side="right") - 1 == np.arange(len(starts))[:, None]
    windows = 1 if costly else int(np.clip(400 // len(starts), 2, 16 if steady else 2))
    maps = []
    for row in (index * size(pool) // windows for index in range(windows)):
        if (key := (inputs, output, axis or 1, tuple(exposure.assumed), row, costly)) not in exposure.maps:
            other = replacements(pool, row, "other", np.random.default_rng(0))
            change = changes(subject, exposure, pick(pool, [row]), other, groups, inputs, output, axis).T
            outputs = spread(len(change), _MOST_CELLS)
            exposure.maps[key] = outputs, change[outputs]
        outputs, change = exposure.maps[key]
        maps.append(change)
    return Influence(np.mean(maps, axis=0), outputs, starts, np.zeros(change.shape, bool), length)


def on_diagonal(influence: Influence, issued: Array) -> bool:
    """Does nearly every output lean most on the inputs around its own step?"""
    live, change = influence.change.any(axis=1), _evened(influence.change)
    reach = max(2, influence.steps // 16) + int(issued[0]) + int(np.diff(influence.starts).max(initial=0)) - 1
    band = (np.abs(influence.starts - issued[influence.outputs, None]) <= min(reach, influence.steps // 4))[live]
    inside, outside = (np.where(part, change[live], 0).max(axis=1) for part in (band, ~band))
    if live.sum() < 3 or (inside > outside).mean() < 0.8:
        return False
    hits = band.mean(axis=1)[inside > outside]  # a few outputs of a dense layer may well peak there by chance
    by_chance = math.log(math.comb(len(band), len(hits))) + np.log(hits).sum() > math.log(1e-4)
    first = change[live][0]  # a seasonal horizon lies on the diagonal too, but starts from the window's end
    from_end = len(first) > 4 and first[-1] >= max(0.15 * first.max(), 3 * np.median(first), outside[0])
    return not from_end and (not by_chance or bool((inside > 3 * outside).mean() >= 0.8))


def follows_last_steps(influence: Influence, issued: Array) -> bool:
    """Over the window's last steps, does the part of the output that moves keep pace with the step that is changed?"""
    last = influence.starts >= issued[0]
    change, steps, starts = _evened(influence.change[:, last]), issued[influence.outputs], influence.starts[last]
    if last.sum() < 4 or not change.any(axis=0).all():
        return False
    centres = steps @ change**2 / (change**2).sum(axis=0)
    if np.polyfit(starts, centres, 1)[0] < 0.4 or np.corrcoef(starts, centres)[0, 1] < 0.8:
        return False
    # A horizon may repeat the last season. It corrects that from the window's end, and not from the steps just ahead.
    early = (len(change) + 1) // 2
    ahead = np.searchsorted(starts, steps[:early], side="right").clip(max=len(starts) - 1)
    return bool(max(change[:early, -1].mean(), 0.02) < 1.5 * change[np.arange(early), ahead].mean())


def _evened(change: Array) -> Array:
    """Each input step was changed by a chance amount, so each column is put on the scale of its own peak."""
    return np.asarray(change / np.maximum(change.max(axis=0), 0.05 * change.max(initial=0) or 1))


def looks_ahead(influence: Influence, issued: Array) -> Array:
    return np.asarray(influence.starts > issued[influence.outputs, None])
