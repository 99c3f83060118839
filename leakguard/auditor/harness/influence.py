"""The influence map: how far each output step moves when each input step is changed."""

import math

import numpy as np

from leakguard.auditor.arrays import Batch, pick, size
from leakguard.auditor.harness.runner import Runner
from leakguard.auditor.harness.unknown_inputs import UnknownInputs, replacements
from leakguard.auditor.report import Influence
from leakguard.core.arrays import Array, spread
from leakguard.core.errors import LeakguardError
from leakguard.experiment.rounding import distance

_MOST_CELLS = 192  # along each side of a map


def by_step(gap: Array, axis: int | None) -> Array:
    """The largest value for each window and step."""
    gap = np.moveaxis(gap, axis, 1) if axis else gap.reshape(len(gap), *(gap.shape[1:] or (1,)))
    return np.asarray(gap.reshape(*gap.shape[:2], -1).max(axis=2))


def changes(
    runner: Runner,
    unknowns: UnknownInputs,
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
    rows = runner.small if runner.mixes else len(next(runner.chunks(len(steps))))
    first, parts = runner.run(pick(base, [0] * rows))[output], []
    for start in range(0, len(steps), stride := 1 if runner.mixes else rows):
        wanted = np.minimum(start + np.arange(rows) % stride, len(steps) - 1)
        second = runner.run(unknowns.splice(base, other, steps[wanted], inputs))[output]
        parts.append(by_step(distance(first, second), axis)[:stride])
    return np.concatenate(parts)[: len(steps)]


def influence_map(
    runner: Runner, unknowns: UnknownInputs, pool: Batch, inputs: tuple[str, ...], output: str, axis: int | None,
    *, steady: bool = False,
) -> Influence:  # fmt: skip
    """The mean over a window or two. A `steady` map is one to decide by, and takes more where windows are short."""
    length = pool[inputs[0]].shape[1]
    costly = runner.mixes or runner.cost(length) > 1e9
    starts = np.arange(0, length, -(-length // (24 if costly else _MOST_CELLS)))
    groups = np.searchsorted(starts, np.arange(length), side="right") - 1 == np.arange(len(starts))[:, None]
    windows = 1 if costly else int(np.clip(400 // len(starts), 2, 16 if steady else 2))
    maps = []
    for row in (index * size(pool) // windows for index in range(windows)):
        if (key := (inputs, output, axis or 1, tuple(unknowns.assumed), row, costly)) not in unknowns.maps:
            other = replacements(pool, row, "within", np.random.default_rng(0))
            change = changes(runner, unknowns, pick(pool, [row]), other, groups, inputs, output, axis).T
            outputs = spread(len(change), _MOST_CELLS)
            unknowns.maps[key] = outputs, change[outputs]
        outputs, change = unknowns.maps[key]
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


def slides(runner: Runner, pool: Batch, inputs: tuple[str, ...], output: str, axis: int) -> bool:
    """When the window moves back a step, do the outputs move along with it?

    A good horizon forecast does that too, so the steps are shuffled first, which leaves nothing to foresee.
    """
    rng, steps = np.random.default_rng(0), pool[inputs[0]].shape[1]
    order = np.array([rng.permutation(steps) for _ in range(64)])

    def shuffled(rows: Array, places: Array) -> Array:
        batch = pick(pool, rows % size(pool))
        batch |= {name: batch[name][np.arange(len(rows))[:, None], places[rows]] for name in inputs}
        return runner.run(batch)[output]

    answers = []
    for places in (order, np.roll(order, 1, axis=1)):
        try:
            made = np.concatenate([shuffled(rows, places) for rows in runner.chunks(len(order))])
        except LeakguardError:
            return False  # it needs its steps in order
        answers.append(np.moveaxis(made - made.mean(axis=0, dtype=np.float64), axis, 1))
    now, earlier = answers[0][:, :-1], answers[1]
    along, still = (distance(now, part).mean() for part in (earlier[:, 1:], earlier[:, :-1]))
    return bool(along < 0.7 * min(still, np.abs(now).mean()))


def reads_just_ahead(influence: Influence, issued: Array) -> bool:
    """Do early outputs lean on the steps just after their own? A horizon that repeats a season leans on the last."""
    change = _evened(influence.change)[: (len(influence.change) + 1) // 2]
    ahead = np.searchsorted(influence.starts, issued[influence.outputs[: len(change)]], side="right")
    near = change[np.arange(len(change)), ahead.clip(max=len(influence.starts) - 1)]
    return bool(change[:, -1].mean() < 2 * near.mean())


def _evened(change: Array) -> Array:
    """Each input step was changed by a chance amount, so each column is put on the scale of its own peak."""
    return np.asarray(change / np.maximum(change.max(axis=0), 0.05 * change.max(initial=0) or 1))


def looks_ahead(influence: Influence, issued: Array) -> Array:
    return np.asarray(influence.starts > issued[influence.outputs, None])
