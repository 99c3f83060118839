"""The split probe: do training windows lie among the test windows, or after them?

Values recur by chance, so a place in the series is known only by a run of values that could not.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leakguard.auditor.arrays import by_channel
from leakguard.auditor.data.overlap import lookup, run_hashes, shape_hashes, step_hashes, surprise
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.report import AuditReport
from leakguard.auditor.setup.prepare import Setup
from leakguard.core.arrays import Array, spread
from leakguard.core.errors import LeakguardError
from leakguard.core.finding import Finding
from leakguard.experiment.report import found

_MOST_READ = 100_000_000  # values of the training windows
_SURE, _LIKELY = 12, 2  # nats beyond those at which one chance match is to be expected
_LATER = "training windows lie after test windows, so the model was trained on their future"
_TRAIN_FIRST = "Train on the earlier period and test on the later one; then retrain."


class Split(NamedTuple):
    finding: Finding | None
    placed: int  # test windows that have a place of their own
    compared: int  # training windows
    touches: bool = False  # the training windows are seen to lead up to the test windows


def check_split(setup: Setup, report: AuditReport) -> None:
    windows, position = setup.windows, setup.sample and setup.sample.position
    if not windows or not windows.train:
        report.not_checked.append("The split into training and test windows; that needs X_train and X_test in --data.")
        return
    span = setup.alignment.steps * ((position and position.pace) or 1)
    synthetic = any(finding.name == "too-predictable" for finding in report.findings)
    split = probe_split(windows, windows.train, position.channels if position else None, span, synthetic)
    finding = split.finding if split.finding and split.finding.severity == "error" else None
    finding = finding or _later_by_clock(windows, windows.train) or split.finding
    report.findings += filter(None, [finding])
    if finding and finding.severity == "error":
        return
    if not split.placed:
        reason = "These values recur too often to tell where a window lies in its series, so the split was not checked."
        (report.not_checked if synthetic else report.undecided).append(reason + " Leave X_train out to audit the rest.")
        return
    report.checked.append(f"Split: none of {split.compared:,} training windows lies among the test windows.")
    if not split.touches:
        report.not_checked.append("Whether the training period comes first: it shares no step with the test windows.")


def _later_by_clock(test: Windows, train: Windows) -> Finding | None:
    """A channel that rises by one amount at every step of every window tells the time, even across a gap."""
    ours, theirs = (part.take(part.sample(2000))[part.main] for part in (test, train))
    ours, theirs = by_channel(ours).astype(np.float64), by_channel(theirs.reshape(-1, *ours.shape[1:]))
    for channel in range(ours.shape[2]) if ours.shape[1] > 3 else ():
        moves = np.concatenate([np.diff(part[..., channel]) for part in (ours, theirs)])
        is_clock = moves.min() > 0 and np.ptp(moves) < 0.01 * moves.min()
        if is_clock and theirs[:, 0, channel].min() > ours[:, -1, channel].max():
            return found("split-overlap", f"by channel {channel}, {_LATER}", _TRAIN_FIRST)
    return None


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
    return min(splits, key=lambda split: (split.finding is None, not split.placed))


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
    passed, strayed = np.zeros(count, bool), np.zeros(count, bool)
    for chunk in chunks:
        theirs = read(chunk)
        others = run_hashes(theirs, length)
        tails.append(others[:, -1])
        owners = lookup(runs[:, -1], others)
        window, place = np.nonzero(owners >= 0)
        owners, beyond = owners[window, place], others.shape[1] - 1 - place
        np.minimum.at(ends, owners, beyond)
        passed[owners[beyond > 0]] = True  # a training window goes on from this one's end
        strayed[owners[own[owners, beyond] != theirs[window, 0]]] = True  # but came another way: a copied stretch
        owners = lookup(runs[:, 0], others)
        starts[owners[owners >= 0]] = True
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
            return Split(found("split-overlap", message, help_), int(placed.sum()), compared)
    if (sure & passed & ~starts).any() and not (sure & strayed).any():
        return Split(found("split-overlap", _LATER, _TRAIN_FIRST), int(sure.sum()), compared)
    behind = np.flatnonzero(np.isin(runs[sure], every).any(axis=0))  # where training windows end, inside test windows
    gaps = [*(runs.shape[1] - 1 - behind), *ends[sure & (ends < steps)]]
    return Split(_unpurged(span - int(min(gaps, default=span))), int(likely.sum()), compared, bool(gaps))


def _recurring(hashes: Array) -> Array:
    values, counts = np.unique(hashes, return_counts=True)
    return np.asarray(values[counts > 1])


def _unpurged(shared: int) -> Finding | None:
    if shared <= 0:
        return None
    steps = f"{shared} step{'s' * (shared > 1)}"
    message = f"training and test windows share {steps} of targets at their boundary"
    return found("unpurged-split", message, f"Leave a gap of {steps} between the training and the test windows.")
