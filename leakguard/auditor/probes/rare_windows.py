"""Windows and cuts at which the data does something rare. A model may read ahead only there, as a gap filler does."""

from typing import NamedTuple

import numpy as np

from leakguard.auditor.arrays import Batch, by_channel, pick, resized, size
from leakguard.auditor.data import generated
from leakguard.auditor.data.overlap import overlap
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.harness.timing import Timing
from leakguard.auditor.setup.prepare import Setup
from leakguard.core.arrays import Array, spread
from leakguard.experiment import cuts

_EFFORT = 1e9  # multiplications for cuts that no clue calls for
_CLUED_EFFORT = 1e11  # and for those that one does
_MOST_CUTS = 2048


class RareCuts(NamedTuple):
    windows: Batch
    rows: Array  # for each cut, its window
    cuts: Array  # the last step that is kept


def rare_cuts(setup: Setup, timing: Timing) -> list[RareCuts]:
    """In the user's windows, and in some that have events planted in them. The seed plays no part."""
    if setup.runner.mixes or timing.steps < 3:
        return []
    cost = setup.runner.cost(timing.steps)
    found = [_planted(setup.pools[0], timing, 1 if cost > _EFFORT else 4)]
    if setup.windows:
        found.append(_in_data(setup, _covering(setup.windows, timing), timing, cost))
    return [part for part in found if part.rows.size]


def _planted(pool: Batch, timing: Timing, each: int) -> RareCuts:
    step, floats = timing.steps // 2, [name for name in timing.inputs if pool[name].dtype.kind == "f"]
    step = max(step, min(int(timing.issued[timing.first]), timing.steps - 2))
    windows = resized(pool, generated.EVENTS) | {name: generated.with_events(pool[name], step) for name in floats}
    rows, kept = np.divmod(np.arange(generated.EVENTS * each * bool(floats)), each)
    return RareCuts(windows, rows, np.minimum(step + np.array([0, 2, -1, 1])[kept], timing.steps - 2))


def _covering(windows: Windows, timing: Timing) -> Batch:
    """Few windows that hold nearly every step of the series between them."""
    first = windows.take(np.arange(windows.affordable(256)))[timing.inputs[0]]
    stride = overlap(first).stride if len(first) > 2 else None
    hop = max(1, (timing.steps - _earliest(timing)) // (4 * stride)) if stride else 1
    return windows.take(windows.sample(len(windows) // hop + 1))


def _earliest(timing: Timing) -> int:
    """The first step whose output counts."""
    return int(np.clip(timing.issued[timing.first], 0, timing.steps - 2))


def _in_data(setup: Setup, windows: Batch, timing: Timing, cost: float) -> RareCuts:
    """The windows' steps are numbered end to end, without each last one, which has no future."""
    start, count = _earliest(timing), size(windows)
    length = timing.steps - 1 - start
    places = np.arange(count * length)
    line = cuts.Line(places, places, places[1:] % length > 0)
    clues = [
        clue
        for name in timing.inputs
        for channel in np.flatnonzero(setup.unknowns.open[name])
        for clue in cuts.rare_places(by_channel(windows[name])[:, start:-1, channel].ravel().astype(np.float64), line)
    ]
    clued = cuts.choose(clues, (), len(places), int(np.clip(_CLUED_EFFORT / cost, 8, _MOST_CUTS)))
    others = spread(len(places), min(int(_EFFORT / cost), _MOST_CUTS))
    rows, kept = np.divmod(np.union1d(np.array(clued, int) - 1, others), length)
    used, rows = np.unique(rows, return_inverse=True)
    return RareCuts(pick(windows, used), rows, start + kept)
