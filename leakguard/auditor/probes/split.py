"""The split probe: are the test windows interleaved with the training windows?

Values recur by chance, so a place in the series is known only by a run of values that could not.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leakguard.auditor.arrays import Array, by_channel, spread
from leakguard.auditor.data.runs import lookup, run_hashes, shape_hashes, step_hashes, surprise
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.result import Finding
from leakguard.errors import LeakguardError

_MOST_READ = 100_000_000  # values of the training windows
_SURE, _LIKELY = 12, 2  # nats beyond those at which one chance match is to be expected


class Split(NamedTuple):
    finding: Finding | None
    placed: int  # test windows that have a place of their own
    compared: int  # training windows


def probe_split(test: Windows, train: Windows, channels: list[int] | None, span: int, synthetic: bool) -> Split:
    """`span` is the number of steps that one window's targets cover."""
    ours, theirs = test.inputs[test.main].shape, train.inputs[train.main].shape
    if math.prod(ours[1:]) != math.prod(theirs[1:]):
        raise LeakguardError(f"{test.name}: the training windows have the shape {theirs}, and the test windows {ours}")

    def values(windows: Windows, rows: Array) -> Array:
        taken = by_channel(windows.take(rows)[windows.main].reshape(len(rows), *ours[1:]))
        return taken if channels is None else taken[..., channels]

    scaled_apart = ours[1] > 8 and not synthetic  # the parts, or the windows, may each have a scale of their own
    rows = spread(len(train), max(2, _MOST_READ // math.prod(theirs[1:])))
    chunks = np.array_split(rows, math.ceil(len(rows) / train.affordable(4096)))
    splits = []
    for hashes in (step_hashes, shape_hashes)[: 1 + scaled_apart]:
        own = hashes(values(test, test.sample(10_000)))
        splits.append(_compare(own, lambda rows, hashes=hashes: hashes(values(train, rows)), chunks, span))  # type: ignore[misc]
        if splits[-1].finding and splits[-1].finding.severity == "error":
            return splits[-1]
    return min(splits, key=lambda split: split.finding is None)


def _compare(own: Array, read: Callable[[Array], Array], chunks: list[Array], span: int) -> Split:
    count, steps, compared = *own.shape, sum(map(len, chunks))
    nats, chance = surprise(own), math.log(compared * min(steps, 8))
    lengths = [n for n in (1, 2, 4, 8, 16, 32, 64, 128, 256) if n < steps / 2] + [max(1, steps // 2)]
    longest = steps - max(1, steps // 6) or 1
    length = next((n for n in lengths if np.quantile(nats[:, -n:].sum(axis=1), 0.25) > chance + 2 * _SURE), longest)
    runs = run_hashes(own, length)
    telling = np.minimum(nats[:, -length:].sum(axis=1), nats[:, :length].sum(axis=1)) - chance
    if steps <= 4 and len(np.unique(own[:, -1])) > 0.98 * count:  # few steps say little, but these values never recur
        telling[:] = _SURE + 1
    ends, starts, tails = np.full(count, steps), np.zeros(count, bool), []
    for chunk in chunks:
        others = run_hashes(read(chunk), length)
        tails.append(others[:, -1])
        found = lookup(runs[:, -1], others)
        np.minimum.at(ends, found[found >= 0], others.shape[1] - 1 - np.nonzero(found >= 0)[1])
        found = lookup(runs[:, 0], others)
        starts[found[found >= 0]] = True
    every = np.concatenate(tails)
    telling[np.isin(runs[:, -1], np.r_[_recurring(every), _recurring(runs[:, -1])])] = 0  # as in a periodic series
    enclosed, sure, likely = starts & (ends < steps), telling > _SURE, telling > _LIKELY
    for placed, share in ((sure, 0.02), (likely, 0.6)):
        if (shared := int((enclosed & placed).sum())) >= max(3 if placed is sure else 10, share * placed.sum()):
            message = (
                f"{shared:,} of {int(placed.sum()):,} test windows have training windows on both sides, or are among "
                "them, so the model was trained on their targets"
            )
            help_ = "Split by time before cutting windows, without shuffling; then retrain."
            return Split(Finding("split-overlap", message, help_), int(placed.sum()), compared)
    behind = np.flatnonzero(np.isin(runs[sure], every).any(axis=0))  # where training windows end, inside test windows
    gaps = [*(runs.shape[1] - 1 - behind), *ends[sure & (ends < steps)]]
    return Split(_unpurged(span - int(min(gaps, default=span))), int(likely.sum()), compared)


def _recurring(hashes: Array) -> Array:
    values, counts = np.unique(hashes, return_counts=True)
    return np.asarray(values[counts > 1])


def _unpurged(shared: int) -> Finding | None:
    if shared <= 0:
        return None
    steps = f"{shared} step{'s' * (shared > 1)}"
    message = f"training and test windows share {steps} of targets at their boundary"
    return Finding("unpurged-split", message, f"Leave a gap of {steps} between the training and the test windows.")
