"""The split probe: are the test windows interleaved with the training windows?

Values recur by chance, so a place in the series is known only by a run of values that could not.
"""

import math
from typing import NamedTuple

import numpy as np

from leakguard.auditor.arrays import Array, by_channel, spread
from leakguard.auditor.data.runs import lookup, run_hashes, step_hashes, surprise
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.result import Finding
from leakguard.errors import LeakguardError

_MOST_READ = 200_000_000  # values of the training windows


class Split(NamedTuple):
    finding: Finding | None
    placed: int  # test windows that have a place of their own
    compared: int  # training windows


def probe_split(test: Windows, train: Windows, channels: list[int] | None, span: int) -> Split:
    """`span` is the number of steps that one window's targets cover."""
    ours, theirs = test.inputs[test.main].shape, train.inputs[train.main].shape
    if math.prod(ours[1:]) != math.prod(theirs[1:]):
        raise LeakguardError(f"{test.name}: the training windows have the shape {theirs}, and the test windows {ours}")

    def steps(windows: Windows, rows: Array) -> Array:
        values = by_channel(windows.take(rows)[windows.main].reshape(len(rows), *ours[1:]))
        return step_hashes(values if channels is None else values[..., channels])

    own = steps(test, test.sample(10_000))
    rows = spread(len(train), max(2, _MOST_READ // math.prod(theirs[1:])))
    nats, needed = surprise(own), math.log(len(own) * len(train) * ours[1]) + 8
    lengths = [n for n in (1, 2, 4, 8, 16, 32, 64, 128, 256) if n < ours[1] / 2] + [max(1, ours[1] // 2), ours[1]]
    length = next((n for n in lengths if np.quantile(nats[:, -n:].sum(axis=1), 0.25) > 1.5 * needed), lengths[-2])
    runs = run_hashes(own, length)
    telling = (nats[:, -length:].sum(axis=1) > needed) & (nats[:, :length].sum(axis=1) > needed)
    if ours[1] <= 4:  # few steps say little, but a value that never recurs is a place
        telling |= len(np.unique(own[:, -1])) > 0.98 * len(own)
    ends, starts = np.full(len(own), ours[1]), np.zeros(len(own), bool)
    tails = []
    for chunk in np.array_split(rows, math.ceil(len(rows) / train.affordable(4096))):
        others = run_hashes(steps(train, chunk), length)
        tails.append(others[:, -1])
        found = lookup(runs[:, -1], others)
        np.minimum.at(ends, found[found >= 0], others.shape[1] - 1 - np.nonzero(found >= 0)[1])
        found = lookup(runs[:, 0], others)
        starts[found[found >= 0]] = True
    values, counts = np.unique(np.concatenate(tails), return_counts=True)
    for recurring in (values[counts > 1], _recurring(runs[:, -1])):  # as in a periodic series
        telling &= ~np.isin(runs[:, -1], recurring)
    if 2 * len(values) < len(rows) and telling.mean() < 0.5:
        telling[:] = False
    enclosed = int((telling & starts & (ends < ours[1])).sum())
    return Split(_finding(enclosed, runs, telling, ends, values[counts == 1], span), int(telling.sum()), len(rows))


def _recurring(hashes: Array) -> Array:
    values, counts = np.unique(hashes, return_counts=True)
    return np.asarray(values[counts > 1])


def _finding(enclosed: int, runs: Array, telling: Array, ends: Array, tails: Array, span: int) -> Finding | None:
    if enclosed >= max(3, 0.02 * telling.sum()):
        message = (
            f"{enclosed:,} of {int(telling.sum()):,} test windows have training windows on both sides, or among them, "
            "so the model was trained on their targets"
        )
        return Finding(
            "split-overlap", message, "Split by time before cutting windows, without shuffling; then retrain."
        )
    behind = np.flatnonzero(
        np.isin(runs[telling], tails).any(axis=0)
    )  # where training windows end, inside test windows
    gaps = [*(runs.shape[1] - 1 - behind), *ends[telling & (ends < runs.shape[1])]]
    if gaps and (shared := span - int(min(gaps))) > 0:
        message = f"training and test windows share {shared} target step{'s' * (shared > 1)} at their boundary"
        help_ = f"Leave a gap of {shared} step{'s' * (shared > 1)} between the training and the test windows."
        return Finding("unpurged-split", message, help_)
    return None
