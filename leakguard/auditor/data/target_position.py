"""Where the targets lie in the series that the windows were cut from."""

from dataclasses import dataclass

import numpy as np

from leakguard.auditor.arrays import by_channel
from leakguard.auditor.data.overlap import Overlap, lookup, run_hashes, step_hashes
from leakguard.auditor.data.periodic import repeats
from leakguard.core.arrays import Array
from leakguard.experiment.copies import Cells, Copy, Rescaling, standardised

_MOST_SOUGHT = 24  # target channels; more are linked only if they come in the inputs' order


@dataclass(frozen=True)
class TargetPosition:
    """Target step j of target channel c is step `start + pace * j` of input channel `channels[c]`.

    Steps count from the window's first, and run on past its end.
    """

    start: int
    pace: int | None
    channels: list[int]
    scales: list[Rescaling]
    doubtful: bool = False  # about `start`: the series repeats, or the link is presumed

    def series(self, window: Array) -> Array:
        """The window's target channels, on the targets' scale."""
        values = by_channel(window)
        return np.stack([scale(values[..., c]) for c, scale in zip(self.channels, self.scales, strict=True)], axis=-1)


def find_position(window: Array, y: Array, overlap: Overlap, expected: int) -> TargetPosition | None:
    """Seek the targets, (rows, steps, channels), in their own windows and in later ones."""
    window = by_channel(window)
    length = window.shape[1]
    extended = np.concatenate([window[overlap.rows], window[overlap.later, -overlap.ahead :]], axis=1)
    found: list[tuple[Copy, Cells, Array]] = []
    for cells, targets in ((Cells(window), y), (Cells(extended), y[overlap.rows])):
        if not any(copy.step == expected for copy, _, _ in found):
            found += [(copy, cells, targets) for copy in cells.copies(targets[:, 0, 0], expected) if copy.rising]
    if not found:
        return _elsewhere(window, y)
    first, cells, targets = min(
        found, key=lambda f: (f[0].step != expected, f[0].step != length, f[0].channel, abs(f[0].step - expected))
    )
    channels = [first.channel]
    at_step = np.zeros((cells.steps, cells.channels), bool)
    at_step[first.step] = True
    for channel in range(1, y.shape[2]):
        if channel >= _MOST_SOUGHT and channels == list(range(channel)) and channel < cells.channels:
            channels.append(channel)
        elif copy := next(cells.copies(targets[:, 0, channel], first.step, at_step), None):
            channels.append(copy.channel)
    scales = [Rescaling(cells.values[:, first.step, f], targets[:, 0, c]) for c, f in enumerate(channels)]
    pace: int | None = 1
    if y.shape[1] > 1:
        own = np.zeros_like(at_step)
        own[first.step + 1 :, first.channel] = True
        second = next(cells.copies(targets[:, 1, 0], first.step + 1, own), None)
        pace = second.step - first.step if second else None
        if not second and first.step + 1 == cells.steps:  # the next step is out of sight
            pace = None if any(cells.copies(targets[:, 1, 0], first.step, at_step)) else 1
    return TargetPosition(first.step, pace, channels, scales, repeats(window[..., first.channel]))


def _elsewhere(window: Array, y: Array) -> TargetPosition | None:
    """For shuffled windows that barely overlap: are the targets a run of other windows, and never of their own?"""
    length = min(y.shape[1], window.shape[1], 8)
    keys = run_hashes(step_hashes(y[:, :length, :1]), length)[:, 0]
    for channel in range(min(window.shape[2], _MOST_SOUGHT)) if length >= 4 else ():
        owners = lookup(keys, run_hashes(step_hashes(window[..., channel]), length))
        own = owners == np.arange(len(window))[:, None]
        if not own.any() and len(np.unique(owners[owners >= 0])) >= max(3, len(window) / 5):
            return TargetPosition(window.shape[1], None, [channel], [Rescaling(y[:, 0, 0], y[:, 0, 0])])
    return None


def continues(window: Array, y: Array, step: int) -> bool:
    """Does the first target go with the window's end, and more closely than with this step or the next?"""
    if len(y) < 30:
        return False
    cells = by_channel(window)[:, [step, step + 1, -1]].reshape(len(y), -1)
    alike = np.abs(standardised(y[:, 0, :1])[:, 0] @ standardised(cells)).reshape(3, -1).max(axis=1)
    return bool(alike[2] > max(0.3, 3 / np.sqrt(len(y)), *alike[:2]))


def presumed_position(window: Array, y: Array, start: int) -> TargetPosition | None:
    """For windows that share no steps: one channel, which the first target follows closely and on the same scale."""
    values = by_channel(window)
    if values.shape[2] > 1 or y.shape[2] > 1 or len(y) < 8 or not (y.std() and values[:, start - 1].std()):
        return None
    last, first = values[:, start - 1, 0].astype(np.float64), y[:, 0, 0].astype(np.float64)
    alike = 0.7 < first.std() / last.std() < 1.4 if first.std() else False
    if not alike or abs(first.mean() - last.mean()) > 0.3 * last.std() or np.corrcoef(last, first)[0, 1] < 0.5:
        return None
    return TargetPosition(start, 1, [0], [Rescaling(last, last)], doubtful=True)
