"""Features that depend on a value of the target that is not yet known when the forecast is issued."""

import numpy as np

from leakguard.features.bench import Bench, Move
from leakguard.features.cells import Array
from leakguard.features.cuts import gap_ends, late_starts
from leakguard.features.futures import Change
from leakguard.features.history import History

EXTRA_CUTS = 8


class TargetProbe:
    """Change the target from a step on. The features of that step, and of the next `horizon - 1`, must not move."""

    def __init__(self, bench: Bench, target: str, horizon: int) -> None:
        self.bench, self.history, self.target, self.horizon = bench, bench.history, target, horizon
        self.leaks: dict[str, Move] = {}
        self.compared = False
        self._unbroken = _unbroken_stretches(self.history, horizon)

    def run(self, cuts: list[int]) -> None:
        """Besides one ordinary step, try those where a missing lag tends to be filled from the row itself."""
        history = self.history
        later = self._unbroken[self._unbroken >= self.bench.middle]
        ordinary = int(later[0] if later.size else self._unbroken[-1] if self._unbroken.size else self.bench.middle)
        self._try(ordinary, "up") or self._try(ordinary, "within")
        self._try(ordinary, "down")
        ends, lengths = gap_ends(history, history.columns[self.target])
        after_gaps = ends[np.argsort(lengths)[[0, -1]]] if ends.size else ends
        clues = [0, *after_gaps, *late_starts(history)[:1], *(cut - 1 for cut in cuts[1:])]
        for cut in list(dict.fromkeys(int(clue) for clue in clues if clue < history.count))[:EXTRA_CUTS]:
            self._try(cut, "up")
        if history.groups and self.horizon > 1:
            self._try(ordinary, "up", int(history.series[(history.steps == ordinary).argmax()]))

    def _try(self, cut: int, change: Change, series: int | None = None) -> bool:
        """With `series`, only that one changes and the horizon counts its own steps."""
        history, bench = self.history, self.bench
        where, watched = history.steps >= cut, bench.steps < cut + self.horizon
        rows = bench.alignment.rows
        if series is not None:
            where = where & (history.series == series)
            near = bench.distances(np.arange(len(rows)), cut) > -self.horizon
            watched = (rows >= 0) & (history.series[rows] == series) & near
        watched &= (rows >= 0) | (bench.steps < cut)  # a row that the function added lies after its step
        if self._unbroken.size and history.ticks is not None and self.horizon > 1:
            watched &= history.ticks[rows] - history.ticks[where].min() < self.horizon - 0.5  # a lag by the clock
        edits = bench.futures.edits(change, where, [self.target])
        outcome = bench.observe(history.rows, edits, watched, cut, change) if edits else None
        if outcome is None:
            return False
        self.compared = True
        for name, move in outcome.moves.items():
            if name != self.target and (name not in self.leaks or move.distance > self.leaks[name].distance):
                self.leaks[name] = move
        return True


def _unbroken_stretches(history: History, horizon: int) -> Array:
    """The steps from which the clock runs a whole horizon without a gap."""
    if history.ticks is None or horizon >= history.count:
        return np.zeros(0, np.intp)
    ticks = np.zeros(history.count)
    ticks[history.steps] = history.ticks
    return np.flatnonzero(np.abs(ticks[horizon:] - ticks[:-horizon] - horizon) < 0.5)
